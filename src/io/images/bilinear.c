#include "io/images/bilinear.h"

#include <math.h>

#include "core/memory.h"

#define WEIGHT_BITS 22

/* The source pixels that make one target pixel. */
typedef struct {
    int first, count;
    int32_t *weights; /* in fixed point; they sum to about 1 */
} taps;

static double triangle(int source, double centre, double radius)
{
    return fmax(0, 1 - fabs((source - centre + 0.5) * (1 / radius)));
}

static void place_taps(taps *t, double centre, double radius, int length)
{
    t->first = NS_MAX(0, (int)(centre - radius + 0.5));
    t->count = NS_MIN(length, (int)(centre + radius + 0.5)) - t->first;
    double total = 0;
    for (int tap = 0; tap < t->count; tap++)
        total += triangle(t->first + tap, centre, radius);
    for (int tap = 0; tap < t->count; tap++)
        t->weights[tap] =
            (int32_t)(0.5 + triangle(t->first + tap, centre, radius) / total * (1 << WEIGHT_BITS));
}

/* [lines][to][run] from bytes[lines][from][run]. The caller frees it. */
static uint8_t *resize_axis(const uint8_t *bytes, int64_t lines, int from, int to, int64_t run)
{
    uint8_t *resized = NS_NEW(uint8_t, lines * to * run);
    double scale = (double)from / to, radius = fmax(1, scale);
    taps t = {.weights = NS_NEW(int32_t, 2 * (int64_t)ceil(radius) + 1)};
    for (int target = 0; target < to; target++) {
        place_taps(&t, (target + 0.5) * scale, radius, from);
        for (int64_t line = 0; line < lines; line++) {
            const uint8_t *source = bytes + (line * from + t.first) * run;
            uint8_t *out = resized + (line * to + target) * run;
            for (int64_t at = 0; at < run; at++) {
                int64_t sum = 1 << (WEIGHT_BITS - 1);
                for (int tap = 0; tap < t.count; tap++)
                    sum += (int64_t)t.weights[tap] * source[tap * run + at];
                out[at] = (uint8_t)NS_MIN(sum >> WEIGHT_BITS, UINT8_MAX);
            }
        }
    }
    free(t.weights);
    return resized;
}

/* Pixels are rounded to bytes between the axes, so their order shows. It is Pillow 13's. */
ns_image ns_image_bilinear(const ns_image *from, int width, int height)
{
    int64_t channels = from->channels;
    ns_image to = {width, height, from->channels, .orientation = 1};
    uint8_t *half_done;
    if (from->height - height > NS_MAX(0, 2 * (from->width - width))) {
        half_done = resize_axis(from->pixels, 1, from->height, height, from->width * channels);
        to.pixels = resize_axis(half_done, height, from->width, width, channels);
    } else {
        half_done = resize_axis(from->pixels, from->height, from->width, width, channels);
        to.pixels = resize_axis(half_done, 1, from->height, height, width * channels);
    }
    free(half_done);
    return to;
}
