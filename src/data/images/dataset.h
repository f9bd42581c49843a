/* Examples for grounding: a few images each, and a label. Every rank can read all of it. */
#ifndef NS_DATA_IMAGES_DATASET_H
#define NS_DATA_IMAGES_DATASET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "data/images/image_set.h"
#include "data/split_id.h"
#include "io/images/levels.h"

/* For a concept whose value is not known. */
#define NS_UNKNOWN (-1)

/* Where a manifest's image came from. */
typedef struct {
    char *image;    /* the cell as written, which data.concept_labels can repeat */
    int32_t box[4]; /* x1, y1, x2, y2; all 0 for the whole image */
    int32_t row;    /* of a .npy matrix, from the column `row`; or NS_UNKNOWN */
} ns_image_origin;

/* Where a manifest's example came from. */
typedef struct {
    char *id, *label; /* as written */
    int32_t row;      /* of that label, as messages name it */
} ns_example_origin;

/* Why examples are left out. */
typedef enum {
    NS_UNSATISFIABLE,
    NS_NONCONFORMING,
    NS_BAD_IMAGE,
    NS_WITHOUT_OBJECTS,
    NS_SPANS_SPLITS,
    NS_VALIDATION_LABELS, /* counts images whose concept labels training does not get */
    NS_OVERLAPPING,
    NS_COPIED_IMAGES, /* counts images of an IDX file, from which examples are drawn */
    NS_DROP_CAUSES
} ns_drop_cause;

/* All that training may see of a split. A split that a task lacks has no examples. */
typedef struct {
    int64_t examples;
    int32_t *image_of;     /* [examples][objects]; NS_PADDING for an object that an example lacks */
    int32_t *labels;       /* [examples][label_size] */
    ns_image_set images;   /* each once, however many examples show it */
    ns_image_set features; /* a pretrained backbone's output for each of them; none without one */
    char *file;            /* where they came from */
    /* [images] their numbers in that file, from 0: a manifest's first data row that shows each,
     * or NS_UNKNOWN for an image that only data.concept_labels names */
    int32_t *place;
    int64_t places;           /* the images or data rows in that file */
    ns_image_origin *origins; /* [images]; NULL unless from a manifest */
    /* [examples], and [dropped[NS_UNSATISFIABLE]]; likewise */
    ns_example_origin *example_origins, *unsatisfiable;
    int32_t *given;    /* [images][concepts] from data.concept_labels, or NS_UNKNOWN; may be NULL */
    int32_t *withheld; /* likewise: those that only measure the model (withheld.h) */
    uint64_t *contents; /* [images] as in data/content.h */
    int64_t dropped[NS_DROP_CAUSES];
    int64_t seen; /* held-out examples that data.overlap keeps though training has their images */
    bool is_outline; /* only its sizes and labels are real (outline.h) */
} ns_split;

/* The config keys that name the splits' manifests. */
extern const char *const ns_manifest_keys[NS_SPLITS];

typedef struct {
    ns_split splits[NS_SPLITS];
    /* [images][concepts] true concepts or NS_UNKNOWN, for scoring only; NULL if there are none */
    int32_t *truth[NS_SPLITS];
    ns_sample_levels levels; /* that made 8 bits of 16 */
    uint64_t source;         /* as in ns_data_digest */
    int32_t symbols;         /* as ns_find_symbols counts them */
} ns_dataset;

void ns_split_free(ns_split *split);
void ns_dataset_free(ns_dataset *dataset);

#endif
