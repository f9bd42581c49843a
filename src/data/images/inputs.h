/* New examples to apply a model to, read a chunk at a time and without the cache. Not collective.
 */
#ifndef NS_DATA_IMAGES_INPUTS_H
#define NS_DATA_IMAGES_INPUTS_H

#include "data/images/dataset.h"
#include "logic/knowledge.h"

typedef struct ns_inputs ns_inputs;

/* All of it belongs to the inputs, and is valid until the next call. */
typedef struct {
    int64_t examples; /* 0 after the last chunk */
    /* [examples] the `example` cell; without one, the image as written */
    const char **ids;
    /* [examples] 1 for a lone object; otherwise a number that the knowledge allows */
    int32_t *objects;
    int32_t *image_of; /* [examples][vocabulary.objects]; NS_PADDING past an example's objects */
    /* [examples][ns_label_columns] the first filled cell of each label column, or ""; unchecked */
    const char **label_cells;
    ns_image_set images;      /* one an object, in order */
    ns_image_origin *origins; /* [images] */
    bool has_rows;            /* some input, of any chunk, is a row of a .npy file */
} ns_input_chunk;

typedef struct {
    ns_image_set shape; /* the height, width, channels and features that the model was trained on */
    ns_sample_levels levels;
    bool skips_bad_images; /* and the examples that show them; each is logged */
    int threads;
} ns_input_settings;

/* Each path is a manifest (.csv, .tsv or .txt), in which only `image` is required; a Pascal VOC
 * file (.xml); an image; a .npy file, each of whose rows is a lone object; or a folder, which is
 * searched in the order of names. Checks the manifests, and that the files exist. The knowledge
 * must outlive the inputs. *inputs is NULL on failure. */
ns_status ns_inputs_open(ns_inputs **inputs, const char *const *paths, int count,
                         const ns_knowledge *knowledge, const ns_input_settings *settings,
                         ns_error *err);

/* Up to 4,096, and 64 MB. */
int32_t ns_images_per_chunk(const ns_image_set *shape);

/* Decodes the next examples: up to so many images, but at least one example. */
ns_status ns_inputs_next(ns_inputs *inputs, ns_input_chunk *chunk, ns_error *err);

/* Accepts NULL. */
void ns_inputs_free(ns_inputs *inputs);

#endif
