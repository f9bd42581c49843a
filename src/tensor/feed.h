/* Brings images onto the tape. */
#ifndef NS_TENSOR_FEED_H
#define NS_TENSOR_FEED_H

#include "data/images/dataset.h"
#include "tensor/ops.h"

/* Images, and which of them each example shows. They stay on the device if they take at most half
 * of its free memory, and 2 GB if they are in a file, which the CPU never copies. Otherwise each
 * batch's are uploaded. */
typedef struct {
    ns_image_set images;          /* host */
    const uint8_t *device_pixels; /* NULL if they do not fit */
    const int32_t *image_of,
        *device_image_of; /* [examples][objects]; NULL if example i is image i */
    int objects;
    bool ragged; /* some examples lack objects */
    int shift;   /* each load moves an image at random by up to so many pixels each way */
} ns_feed;

/* Both borrow the host arrays, and take from a device arena. */
ns_feed ns_feed_of_images(const ns_image_set *images, ns_arena *device_memory);
ns_feed ns_feed_of_split(const ns_split *split, int objects, ns_arena *device_memory);

/* Other examples of the same images. */
ns_feed ns_feed_regrouped(ns_feed feed, const int32_t *image_of, int64_t examples, int objects,
                          ns_arena *device_memory);

/* The objects that an example has; 0 for NS_PADDING. */
int ns_feed_objects(const ns_feed *feed, int64_t example);

typedef struct {
    /* [rows · objects][height][width][channels], 0 to 1. A ragged feed leaves out the absent. */
    ns_tensor *pixels;
    ns_row_map places;     /* spreads its rows to rows · objects */
    const int32_t *images; /* device, [rows · objects]; NS_PADDING where there is none */
    const int32_t *owners; /* the same for each row of the pixels */
} ns_instances;

/* Loads examples[rows], given on both sides, and keys the tape's dropout by them. */
ns_instances ns_feed_load(ns_tape *tape, const ns_feed *feed, const int32_t *examples,
                          const int32_t *host_examples, int rows);

/* Keys the tape's dropout for tensors with a row for each of these examples. */
void ns_feed_key_examples(ns_tape *tape, const int32_t *examples, int rows);

/* Loads host images first..first + count − 1 as `rows` rows, for a pass without dropout. */
ns_tensor *ns_feed_stream(ns_tape *tape, const ns_image_set *images, int64_t first, int count,
                          int rows);

#endif
