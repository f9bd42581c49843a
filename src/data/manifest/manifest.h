/* One manifest: a CSV with a row for each object, grouped into examples. */
#ifndef NS_DATA_MANIFEST_MANIFEST_H
#define NS_DATA_MANIFEST_MANIFEST_H

#include "data/manifest/image_csv.h"
#include "data/manifest/image_index.h"

typedef struct {
    int32_t example, image;
    int32_t cell; /* its `image`, among the index's cells */
    int32_t row;  /* as messages name it */
} ns_object;

/* Examples are numbered as they first appear. */
typedef struct {
    const char *path;
    const ns_knowledge *knowledge;
    ns_image_index *image_index;
    int32_t count, examples;
    ns_object *objects;   /* [count] the data rows */
    int32_t *label_cells; /* [count][ns_label_columns] among the index's cells, or NS_UNKNOWN */
    ns_text_map ids;      /* empty without the column `example`; each row is then an example */
    /* Example e has the objects members[begin[e]..begin[e + 1]), in order. */
    int32_t *begin, *members;
    int32_t without_objects; /* XML files that make no example */
    const char **files; /* [examples] if each has an XML file, whose lines are its rows; or NULL */
} ns_manifest;

/* Adds the images to the image index, and their true concepts to `truth`. Without `truth` it reads
 * new inputs, which need no label and may be lone objects. The path, knowledge and image index must
 * outlive it. Free it on failure too. */
ns_status ns_manifest_read(ns_manifest *manifest, const char *path, const ns_knowledge *knowledge,
                           ns_image_index *image_index, ns_concept_table *truth, ns_error *err);
void ns_manifest_free(ns_manifest *manifest);

/* For readers of other formats: add every object, then finish. labels[ns_label_columns] are its
 * cells. The message of a failed addition gives the cause alone. */
ns_status ns_manifest_add(ns_manifest *m, int32_t example, ns_image_region region,
                          const char *image, int32_t row, const char *const *labels, ns_error *err);
ns_status ns_manifest_finish(ns_manifest *manifest, bool may_be_lone, ns_error *err);

/* Puts that row of the example before the message, and returns NS_BAD_INPUT. */
ns_status ns_manifest_blame(const ns_manifest *manifest, int32_t example, int32_t row,
                            ns_error *err);

static inline int ns_manifest_size(const ns_manifest *manifest, int32_t example)
{
    return manifest->begin[example + 1] - manifest->begin[example];
}

static inline const ns_object *ns_manifest_object(const ns_manifest *manifest, int32_t example,
                                                  int object)
{
    return &manifest->objects[manifest->members[manifest->begin[example] + object]];
}

/* Its `example` cell, or else its `image`. Valid until the image index grows. */
const char *ns_manifest_id(const ns_manifest *manifest, int32_t example);

/* The first filled cell of a label column, or "". *row becomes its row, or the example's first. */
const char *ns_manifest_label_cell(const ns_manifest *manifest, int32_t example, int column,
                                   int32_t *row);

/* Reads the example's label. All of its rows that give a column must agree. */
ns_status ns_manifest_label(const ns_manifest *manifest, int32_t example, int32_t *label,
                            ns_error *err);

#endif
