#include "io/images/image.h"

#include <string.h>

#include "core/memory.h"

#define NEARLY_WHITE 224

static int64_t sample_count(const ns_image *image)
{
    return (int64_t)image->width * image->height * image->channels;
}

static void allocate(ns_image *image, bool deep)
{
    int64_t count = sample_count(image), even = count + count % 2;
    image->pixels = NS_NEW(uint8_t, deep ? even + 2 * count : count);
    image->deep = deep ? (uint16_t *)(image->pixels + even) : NULL;
}

/* White, or black under a drawing that is all white and would vanish. `pixels` have alpha, and
 * their high bytes lie `step` apart. */
static int background_of(const uint8_t *pixels, int64_t count, int64_t channels, int64_t step)
{
    bool all_white = true, any_ink = false;
    for (int64_t at = 0; at < count && all_white; at++) {
        const uint8_t *pixel = pixels + at * (channels + 1) * step;
        int alpha = pixel[channels * step];
        any_ink |= alpha > 0;
        for (int c = 0; c < channels; c++)
            all_white &= alpha == 0 || pixel[c * step] >= NEARLY_WHITE;
    }
    return all_white && any_ink ? 0 : 255;
}

static int64_t blend(int64_t value, int64_t alpha, int64_t background, int64_t full)
{
    return (value * alpha + background * (full - alpha) + full / 2) / full;
}

static void make_opaque(ns_image *image)
{
    int channels = image->channels;
    int64_t count = (int64_t)image->width * image->height;
    int background = background_of(image->pixels, count, channels, 1);
    for (int64_t at = 0; at < count; at++) {
        const uint8_t *pixel = image->pixels + at * (channels + 1);
        int alpha = pixel[channels];
        for (int c = 0; c < channels; c++)
            image->pixels[at * channels + c] = (uint8_t)blend(pixel[c], alpha, background, 255);
    }
}

static void make_deep_opaque(ns_image *image, const uint16_t *samples)
{
    int channels = image->channels;
    int64_t count = (int64_t)image->width * image->height;
    int64_t background = background_of((const uint8_t *)samples + 1, count, channels, 2);
    for (int64_t at = 0; at < count; at++) {
        const uint16_t *pixel = samples + at * (channels + 1);
        int alpha = pixel[channels];
        image->shows_white |= alpha == 0 && background > 0;
        for (int c = 0; c < channels; c++) {
            /* The high byte is what the same image gives at 8 bits. */
            int64_t high = blend(pixel[c] >> 8, alpha >> 8, background, 255) << 8;
            int64_t exact = blend(pixel[c], alpha, 257 * background, UINT16_MAX);
            image->deep[at * channels + c] = (uint16_t)NS_MIN(NS_MAX(exact, high), high + 255);
        }
    }
}

void ns_image_take_samples(ns_image *image, bool alpha, bool deep)
{
    if (!deep) {
        if (alpha)
            make_opaque(image);
        return;
    }
    uint16_t *samples = (uint16_t *)image->pixels;
    allocate(image, true);
    if (alpha)
        make_deep_opaque(image, samples);
    else
        memcpy(image->deep, samples, (size_t)sample_count(image) * sizeof *samples);
    for (int64_t at = 0, count = sample_count(image); at < count; at++)
        image->pixels[at] = (uint8_t)(image->deep[at] >> 8);
    free(samples);
}

/* Orientations 5 to 8 swap the axes; then some of the stored axes run backwards. */
void ns_image_turn_upright(ns_image *image)
{
    ns_image stored = *image;
    int turn = stored.orientation, channels = stored.channels;
    bool swapped = turn >= 5, x_back = turn == 2 || turn == 3 || turn == 7 || turn == 8;
    bool y_back = turn == 3 || turn == 4 || turn == 6 || turn == 7;
    image->orientation = 1;
    image->width = swapped ? stored.height : stored.width;
    image->height = swapped ? stored.width : stored.height;
    if (turn == 1 || !stored.pixels)
        return;
    allocate(image, stored.deep);
    int64_t to = 0;
    for (int y = 0; y < image->height; y++) {
        for (int x = 0; x < image->width; x++) {
            int64_t column = swapped ? y : x, row = swapped ? x : y;
            column = x_back ? stored.width - 1 - column : column;
            row = y_back ? stored.height - 1 - row : row;
            int64_t from = (row * stored.width + column) * channels;
            for (int c = 0; c < channels; c++, to++) {
                image->pixels[to] = stored.pixels[from + c];
                if (stored.deep)
                    image->deep[to] = stored.deep[from + c];
            }
        }
    }
    free(stored.pixels);
}
