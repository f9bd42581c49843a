/* Random changes to images. */
#ifndef NS_KERNELS_NN_AUGMENT_H
#define NS_KERNELS_NN_AUGMENT_H

#include "kernels/kernel.h"

/* Each image draws its own, uniformly. {0} changes nothing. */
typedef struct {
    float min_turn, max_turn; /* degrees, either way */
    int shift;                /* whole pixels, up to so many each way */
    float zoom;               /* the size changes by a factor within 1 ± zoom */
    float noise;              /* the deviation of Gaussian noise on every value */
} ns_augmentation;

/* Pixel p, counted from the centre, is read at (cos, −sin; sin, cos) p + (down, across). */
typedef struct {
    float cosine, sine, down, across;
    uint64_t noise_key;
} ns_warp;

/* Grid: images × 1. */
typedef struct {
    ns_augmentation ranges;
    const uint64_t *keys; /* one an image */
    uint64_t purpose;
    ns_warp *warps;
} ns_draw_warps_args;

NS_KERNEL(draw_warps)
{
    const ns_augmentation *r = &a->ranges;
    ns_random random = {ns_subkey(a->keys[i], a->purpose), 0};
    float degrees = r->min_turn + (r->max_turn - r->min_turn) * ns_random_unit(&random);
    float turn = degrees * (ns_random_below(&random, 2) ? 0.01745329f : -0.01745329f);
    float size = 1.0f + r->zoom * (2.0f * ns_random_unit(&random) - 1.0f);
    ns_warp *warp = &a->warps[i];
    warp->cosine = cosf(turn) / size;
    warp->sine = sinf(turn) / size;
    warp->down = (float)(ns_random_below(&random, 2 * r->shift + 1) - r->shift);
    warp->across = (float)(ns_random_below(&random, 2 * r->shift + 1) - r->shift);
    warp->noise_key = ns_random_next(&random);
}

/* Grid: (images · height) × (width · channels). Bilinear, and the border continues outwards. */
typedef struct {
    const float *x;
    const ns_warp *warps;
    int height, width, channels;
    float noise;
    float *y;
} ns_warp_images_args;

NS_KERNEL(warp_images)
{
    int image = (int)row / a->height, line = (int)row % a->height;
    int place = column / a->channels, length = a->width * a->channels;
    const ns_warp *warp = &a->warps[image];
    float bottom = (float)(a->height - 1), right = (float)(a->width - 1);
    float v = (float)line - bottom / 2, u = (float)place - right / 2;
    float from_y = ns_clamp(warp->cosine * v - warp->sine * u + warp->down + bottom / 2, 0, bottom);
    float from_x = ns_clamp(warp->sine * v + warp->cosine * u + warp->across + right / 2, 0, right);
    int top = (int)from_y, left = (int)from_x;
    int next_line = top < a->height - 1 ? length : 0, next = left < a->width - 1 ? a->channels : 0;
    const float *near = a->x + ((int64_t)image * a->height + top) * length +
                        (column + (left - place) * a->channels);
    float lean = from_x - (float)left, upper = near[0] + lean * (near[next] - near[0]);
    float lower = near[next_line] + lean * (near[next_line + next] - near[next_line]);
    a->y[i] = upper + (from_y - (float)top) * (lower - upper) +
              a->noise * ns_keyed_normal(warp->noise_key, (uint32_t)(line * length + column));
}

#endif
