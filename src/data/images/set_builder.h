/* Makes a set of images for all ranks. A large one goes into a temporary file in TMPDIR, which the
 * first rank of each host writes, and which loses its name once all have opened it. */
#ifndef NS_DATA_IMAGES_SET_BUILDER_H
#define NS_DATA_IMAGES_SET_BUILDER_H

#include "comm/comm.h"
#include "data/images/image_set.h"

typedef struct {
    ns_image_set images;
    bool writes; /* this rank must be given every image */
} ns_set_builder;

/* Collective. */
ns_set_builder ns_set_builder_open(ns_comm *host, const ns_image_set *shape);

/* Does nothing on a rank that does not write. */
void ns_set_builder_put(ns_set_builder *builder, int64_t first, int64_t count, const void *pixels);

/* Collective. The caller frees the set. */
ns_image_set ns_set_builder_finish(ns_set_builder *builder, ns_comm *host);

/* Writes images first..first + count − 1 into `pixels`. */
typedef void ns_image_maker(const void *self, int64_t first, int64_t count, uint8_t *pixels);

/* Collective. All of that, with the ranks sharing the work in rounds of bounded size. */
ns_image_set ns_build_images(ns_comm *host, const ns_image_set *shape, ns_image_maker *make,
                             const void *self);

#endif
