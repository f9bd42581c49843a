/* Parting objects from a plain background: the border's colour, and connected components. */
#ifndef NS_IO_IMAGES_COMPONENTS_H
#define NS_IO_IMAGES_COMPONENTS_H

#include "io/images/image.h"

/* The median of one channel over the outermost pixels. Of two middle values, the lower or the
 * upper. */
int ns_border_median(const ns_image *image, int channel, bool upper);

/* Fill in the mask, then take its components. That clears it for the next image. */
typedef struct {
    int width, height;
    uint8_t *mask;  /* [height][width]: 1 for foreground, else 0 */
    int32_t *queue; /* [height · width] the pixels of the components so far */
    int32_t scanned, queued;
} ns_foreground;

ns_foreground ns_foreground_new(int width, int height);
void ns_foreground_free(ns_foreground *foreground);

typedef struct {
    int32_t area;
    int32_t box[4];        /* x1, y1, x2, y2 */
    const int32_t *pixels; /* [area] y · width + x; valid until the next image's first component */
} ns_component;

/* The 4-connected components in the order of their first pixels, by flood fill. False after the
 * last. */
bool ns_next_component(ns_foreground *foreground, ns_component *component);

#endif
