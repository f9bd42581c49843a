#include "grounding/egp/encoders/object_crop.h"

#include "core/memory.h"
#include "data/images/set_builder.h"
#include "io/images/components.h"

#define LEVELS 256
#define MIN_HUE_CONTRAST 24.0f /* levels */
#define FULL_COVER 0.35f       /* of the image's greatest contrast */
#define OBJECT_AREA 0.35f      /* of a crop */

typedef struct {
    int height, width, channels, size;
    const uint8_t *pixels;
    float *cover;           /* [size], 0 to 1 */
    float *backdrop, *sums; /* [channels] */
    ns_foreground *foreground;
} scene;

/* The value at this share of the way through the counted ones, in rising order. */
static int quantile(const int32_t *counts, int64_t total, double share)
{
    int level = 0;
    for (int64_t below = counts[0]; (double)below <= share * (double)total && level < LEVELS - 1;)
        below += counts[++level];
    return level;
}

static void find_backdrop(const scene *s)
{
    ns_image image = {s->width, s->height, s->channels, .pixels = (uint8_t *)s->pixels};
    for (int c = 0; c < s->channels; c++)
        s->backdrop[c] = (float)ns_border_median(&image, c, true);
}

/* Each pixel's distance from the backdrop, or from the nearest multiple of it. Returns the
 * greatest. */
static float measure_contrast(const scene *s, bool in_hue)
{
    float square = 1e-6f, most = 0;
    for (int c = 0; c < s->channels; c++)
        square += s->backdrop[c] * s->backdrop[c];
    for (int64_t at = 0; at < s->size; at++) {
        float distance = 0, along = 0;
        for (int c = 0; c < s->channels; c++) {
            float gap = (float)s->pixels[at * s->channels + c] - s->backdrop[c];
            distance += gap * gap;
            along += gap * s->backdrop[c];
        }
        distance -= in_hue ? along * along / square : 0;
        s->cover[at] = sqrtf(NS_MAX(distance, 0));
        most = NS_MAX(most, s->cover[at]);
    }
    return most;
}

static void find_object(const scene *s)
{
    find_backdrop(s);
    float most = measure_contrast(s, true);
    if (most < MIN_HUE_CONTRAST)
        most = measure_contrast(s, false);
    /* The lowest third of the ramp is cut off, as noise. */
    float slope = 1.5f / (FULL_COVER * NS_MAX(most, 1));
    for (int at = 0; at < s->size; at++) {
        s->cover[at] = ns_clamp(s->cover[at] * slope - 0.5f, 0, 1);
        s->foreground->mask[at] = s->cover[at] > 0;
    }
    ns_component largest = {0}, next;
    while (ns_next_component(s->foreground, &next)) {
        ns_component smaller = next.area > largest.area ? largest : next;
        largest = next.area > largest.area ? next : largest;
        for (int32_t at = 0; at < smaller.area; at++)
            s->cover[smaller.pixels[at]] = 0;
    }
}

static void draw_sorted(const scene *s, bool whole, uint8_t *out)
{
    for (int c = 0; c < s->channels; c++) {
        int32_t counts[LEVELS] = {0}, total = 0;
        for (int64_t at = 0; at < s->size; at++) {
            int counted = whole || s->cover[at] == 1;
            counts[s->pixels[at * s->channels + c]] += counted;
            total += counted;
        }
        for (int i = 0; i < NS_QUANTILES; i++)
            out[i * s->channels + c] = (uint8_t)quantile(counts, total, (i + 0.5) / NS_QUANTILES);
    }
}

static void draw_whole_grey(const scene *s, uint8_t *out)
{
    for (int64_t at = 0; at < s->size; at++) {
        int sum = s->channels / 2;
        for (int c = 0; c < s->channels; c++)
            sum += s->pixels[at * s->channels + c];
        out[at] = (uint8_t)(sum / s->channels);
    }
}

/* Adds weight · cover, times the colour if that is wanted, at a point between the pixels. */
static void add_sample(const scene *s, float y, float x, float weight, bool coloured, float *sums)
{
    int top = (int)(y + 1) - 1, left = (int)(x + 1) - 1;
    for (int corner = 0; corner < 4 && y > -1 && x > -1; corner++) {
        int64_t line = top + corner / 2, place = left + corner % 2, at = line * s->width + place;
        if (line < 0 || line >= s->height || place < 0 || place >= s->width || s->cover[at] == 0)
            continue;
        float share =
            weight * s->cover[at] * (1 - fabsf(y - (float)line)) * (1 - fabsf(x - (float)place));
        for (int c = 0; c < (coloured ? s->channels : 1); c++)
            sums[c] += share * (coloured ? (float)s->pixels[at * s->channels + c] : LEVELS - 1);
    }
}

/* Centres the object's mass and gives it a fixed area. A pixel is the mean of taps² samples. */
static void draw_object(const scene *s, int side, bool coloured, uint8_t *out)
{
    double area = 1e-6, down = 0, across = 0;
    for (int y = 0, at = 0; y < s->height; y++) {
        for (int x = 0; x < s->width; x++, at++) {
            area += s->cover[at];
            down += (double)s->cover[at] * y;
            across += (double)s->cover[at] * x;
        }
    }
    float extent = sqrtf((float)area / OBJECT_AREA), *sums = s->sums;
    int taps = NS_MAX(1, (int)lroundf(extent / (float)side)), channels = coloured ? s->channels : 1;
    float step = extent / (float)(side * taps), reach = (extent - step) / 2;
    float top = (float)(down / area) - reach, left = (float)(across / area) - reach;
    for (int at = 0; at < side * side; at++) {
        memset(sums, 0, (size_t)channels * sizeof *sums);
        for (int tap = 0; tap < taps * taps; tap++) {
            int y = at / side * taps + tap / taps, x = at % side * taps + tap % taps;
            add_sample(s, top + step * (float)y, left + step * (float)x, 1 / (float)(taps * taps),
                       coloured, sums);
        }
        for (int c = 0; c < channels; c++)
            *out++ = (uint8_t)(sums[c] + 0.5f);
    }
}

static void draw(const scene *s, ns_crop_style style, int side, uint8_t *out)
{
    if (side > 0)
        find_object(s);
    if (style == NS_CROP_SORTED)
        draw_sorted(s, side == 0, out);
    else if (side > 0)
        draw_object(s, side, style == NS_CROP_COLOURED, out);
    else if (style == NS_CROP_GREY)
        draw_whole_grey(s, out);
    else
        memcpy(out, s->pixels, (size_t)s->size * s->channels);
}

ns_image_set ns_object_crop_shape(const ns_image_set *images, ns_crop_style style, int side)
{
    bool sorted = style == NS_CROP_SORTED;
    return (ns_image_set){.count = images->count,
                          .height = sorted ? 1
                                    : side ? side
                                           : images->height,
                          .width = sorted ? NS_QUANTILES
                                   : side ? side
                                          : images->width,
                          .channels = style == NS_CROP_GREY ? 1 : images->channels};
}

typedef struct {
    const ns_image_set *images;
    ns_crop_style style;
    int side, threads;
} cropping;

static void crop_some(const void *self, int64_t first, int64_t count, uint8_t *out)
{
    const cropping *c = self;
    const ns_image_set *images = c->images;
    ns_image_set drawn = ns_object_crop_shape(images, c->style, c->side);
#pragma omp parallel num_threads(c->threads)
    {
        int size = images->height * images->width;
        ns_foreground foreground = ns_foreground_new(images->width, images->height);
        scene s = {images->height,
                   images->width,
                   images->channels,
                   size,
                   .cover = NS_NEW(float, size),
                   .backdrop = NS_NEW(float, images->channels),
                   .sums = NS_NEW(float, images->channels),
                   .foreground = &foreground};
#pragma omp for
        for (int64_t i = 0; i < count; i++) {
            uint8_t *pixels = ns_pixels_of(images, first + i);
            s.pixels = pixels;
            draw(&s, c->style, c->side, out + i * ns_bytes_per_image(&drawn));
            free(pixels);
        }
        free(s.cover);
        free(s.backdrop);
        free(s.sums);
        ns_foreground_free(&foreground);
    }
}

ns_image_set ns_crop_object(const ns_context *context, const ns_image_set *images,
                            ns_crop_style style, int side)
{
    ns_image_set drawn = ns_object_crop_shape(images, style, side);
    return ns_build_images(context->host, &drawn, crop_some,
                           &(cropping){images, style, side, context->backend->threads});
}
