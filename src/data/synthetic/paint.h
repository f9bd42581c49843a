/* Small tools for drawing generated images. Colours run from 0 to 1. */
#ifndef NS_DATA_SYNTHETIC_PAINT_H
#define NS_DATA_SYNTHETIC_PAINT_H

#include <math.h>

#include "core/memory.h"
#include "core/random.h"
#include "io/images/image.h"
#include "kernels/kernel.h"

#define NS_TURN 6.2831853f

static inline ns_image ns_rgb_image(int width, int height)
{
    return (ns_image){width, height, 3, 1, .pixels = NS_NEW(uint8_t, (int64_t)width * height * 3)};
}

static inline uint8_t *ns_rgb_at(const ns_image *image, int x, int y)
{
    return image->pixels + ((int64_t)y * image->width + x) * 3;
}

static inline float ns_between(ns_random *random, float low, float high)
{
    return low + (high - low) * ns_random_unit(random);
}

static inline uint8_t ns_byte(float x)
{
    return (uint8_t)(ns_clamp(x, 0, 1) * 255 + 0.5f);
}

/* Lays a colour over a pixel, of which it covers this share. */
static inline void ns_blend(uint8_t pixel[3], const float colour[3], float cover)
{
    for (int c = 0; c < 3; c++)
        pixel[c] = ns_byte(cover * NS_MIN(colour[c], 1) + (1 - cover) / 255 * (float)pixel[c]);
}

/* White noise on −1..1. */
static inline float ns_grain(uint64_t key, int x, int y)
{
    uint32_t bits = ns_random_bits(key, (uint32_t)y * 65537U + (uint32_t)x);
    return (float)(int32_t)bits * 0x1p-31f;
}

/* The same, interpolated between whole coordinates, which are above −1024. */
static inline float ns_mottle(uint64_t key, float x, float y)
{
    int left = (int)(x + 1024), top = (int)(y + 1024);
    float u = x + 1024 - (float)left, v = y + 1024 - (float)top;
    return (1 - v) * ((1 - u) * ns_grain(key, left, top) + u * ns_grain(key, left + 1, top)) +
           v * ((1 - u) * ns_grain(key, left, top + 1) + u * ns_grain(key, left + 1, top + 1));
}

/* The square of this side around (x, y), moved and cut to lie within the box `within`. */
static inline void ns_square_box(float x, float y, float side, const int32_t within[4],
                                 int32_t box[4])
{
    for (int axis = 0; axis < 2; axis++) {
        int32_t length = NS_MIN((int32_t)lroundf(side), within[axis + 2] - within[axis]);
        int32_t first = (int32_t)lroundf((axis ? y : x) - (float)length / 2);
        box[axis] = NS_MAX(within[axis], NS_MIN(first, within[axis + 2] - length));
        box[axis + 2] = box[axis] + length;
    }
}

#endif
