/* Hashes by which an image is known again, whatever its name and file format. */
#ifndef NS_DATA_CONTENT_H
#define NS_DATA_CONTENT_H

#include "data/digest.h"
#include "io/images/image.h"

/* Of the box x1, y1, x2, y2, which lies inside, before any levels are applied. NS_ANONYMOUS if it
 * has one colour. */
uint64_t ns_image_content(const ns_image *image, const int32_t box[4]);

/* NS_ANONYMOUS for a code such as one-hot, whose repeats are no copies. */
uint64_t ns_vector_content(const float *vector, int64_t length);

/* [images] of those in memory. The caller frees them. */
uint64_t *ns_image_set_contents(const ns_image_set *images);

#endif
