#include "grounding/search/hog.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"

/* Larger images are shrunk first, so that gradients follow outlines and not texture. */
#define MAX_SIDE 48

typedef struct {
    int height, width, channels;
    float *pixels;
} thumbnail;

static thumbnail shrink(const ns_image_set *images, int64_t image)
{
    int64_t channels = images->channels;
    int step_y = (int)ns_ceil_div(images->height, MAX_SIDE);
    int step_x = (int)ns_ceil_div(images->width, MAX_SIDE);
    thumbnail small = {images->height / step_y, images->width / step_x, images->channels, NULL};
    small.pixels = NS_NEW(float, channels *small.height *small.width);
    uint8_t *pixels = ns_pixels_of(images, image);
    float scale = 1.0f / (255.0f * (float)(step_y * step_x));
    for (int64_t y = 0; y < (int64_t)small.height * step_y; y++) {
        const uint8_t *from = pixels + y * images->width * channels;
        float *to = small.pixels + y / step_y * small.width * channels;
        for (int x = 0; x < small.width; x++, to += channels) {
            for (int64_t at = 0; at < step_x; at++) {
                for (int c = 0; c < channels; c++)
                    to[c] += scale * (float)*from++;
            }
        }
    }
    free(pixels);
    return small;
}

/* A pixel is shared between the two cells whose centres it lies between. */
typedef struct {
    int cells[2];
    float shares[2];
} spread;

static spread spread_of(int at, int size)
{
    float place = ((float)at + 0.5f) / (float)size * NS_HOG_GRID + 0.5f;
    int next = (int)place;
    float beyond = place - (float)next;
    return (spread){{NS_MAX(next - 1, 0), NS_MIN(next, NS_HOG_GRID - 1)}, {1 - beyond, beyond}};
}

/* That of the channel in which it is steepest. Returns its length. */
static float gradient(const thumbnail *m, int y, int x, float *angle)
{
    const float *at = m->pixels + ((int64_t)y * m->width + x) * m->channels;
    int64_t line = (int64_t)m->width * m->channels;
    const float *up = y > 0 ? at - line : at, *down = y + 1 < m->height ? at + line : at;
    const float *left = x > 0 ? at - m->channels : at;
    const float *right = x + 1 < m->width ? at + m->channels : at;
    float most = 0, dx = 0, dy = 0;
    for (int c = 0; c < m->channels; c++) {
        float across = right[c] - left[c], along = down[c] - up[c];
        if (across * across + along * along > most) {
            most = across * across + along * along;
            dx = across;
            dy = along;
        }
    }
    *angle = most > 0 ? atan2f(dy, dx) : 0;
    return sqrtf(most);
}

static void add_pixel(const thumbnail *m, int y, int x, spread rows, spread columns,
                      float *features)
{
    float angle, length = gradient(m, y, x, &angle);
    float place = (angle / (2 * (float)M_PI) + 1) * NS_HOG_BINS, beyond = place - floorf(place);
    int bin = (int)place % NS_HOG_BINS, next = (bin + 1) % NS_HOG_BINS;
    const float *colour = m->pixels + ((int64_t)y * m->width + x) * m->channels;
    for (int corner = 0; corner < 4; corner++) {
        int64_t cell = rows.cells[corner / 2] * NS_HOG_GRID + columns.cells[corner % 2];
        float share = rows.shares[corner / 2] * columns.shares[corner % 2];
        features[cell * NS_HOG_BINS + bin] += share * length * (1 - beyond);
        features[cell * NS_HOG_BINS + next] += share * length * beyond;
        for (int c = 0; c < m->channels; c++)
            features[NS_HOG_GRADIENTS + cell * m->channels + c] += share * colour[c];
    }
}

void ns_hog(const ns_image_set *images, int64_t image, float *features)
{
    thumbnail small = shrink(images, image);
    memset(features, 0, (size_t)ns_hog_size(images) * sizeof *features);
    spread columns[MAX_SIDE];
    for (int x = 0; x < small.width; x++)
        columns[x] = spread_of(x, small.width);
    for (int y = 0; y < small.height; y++) {
        spread rows = spread_of(y, small.height);
        for (int x = 0; x < small.width; x++)
            add_pixel(&small, y, x, rows, columns[x], features);
    }
    /* Roots of shares: distances between them are Hellinger's, and ignore the contrast. */
    float total = 1e-6f;
    for (int at = 0; at < NS_HOG_GRADIENTS; at++)
        total += features[at];
    for (int at = 0; at < NS_HOG_GRADIENTS; at++)
        features[at] = sqrtf(features[at] / total);
    free(small.pixels);
}
