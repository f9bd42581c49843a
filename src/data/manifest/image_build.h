/* Decodes a selection's images on all ranks, into files that rank 0 writes. */
#ifndef NS_DATA_MANIFEST_IMAGE_BUILD_H
#define NS_DATA_MANIFEST_IMAGE_BUILD_H

#include "data/manifest/image_plan.h"

typedef struct {
    unsigned splits;      /* a bit for each that is to be written */
    char *const *paths;   /* [NS_SPLITS] */
    const uint64_t *keys; /* [NS_SPLITS] */
    ns_image_set shape;
    bool grey_if_training_is; /* in spite of the shape's 3 channels */
} ns_image_build_request;

/* Collective. Each source file is decoded once, whichever splits show it. A failure leaves no
 * partial file. */
ns_status ns_images_build(const ns_image_plan *plan, const ns_image_build_request *request,
                          ns_error *err);

#endif
