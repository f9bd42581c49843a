#include "data/content.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "core/random.h"

/* Two vectors with less information may well be equal by chance. */
#define RECOGNISABLE_BITS 10
#define MAX_CODE_VALUES 16

static uint64_t named(uint64_t hash)
{
    return hash == NS_ANONYMOUS ? hash + 1 : hash;
}

static bool is_grey(const uint8_t *row, int64_t pixels, size_t sample)
{
    for (const uint8_t *at = row; at < row + pixels * 3 * sample; at += 3 * sample) {
        for (size_t byte = 0; byte < sample; byte++) {
            if (at[byte] != at[sample + byte] || at[byte] != at[2 * sample + byte])
                return false;
        }
    }
    return true;
}

/* A sum of words mixed with their places, which the processor can work on side by side. Stored runs
 * depend on it. */
static uint64_t hash_row(uint64_t y, const uint8_t *row, size_t size)
{
    uint64_t sum = 0, place = ns_mix64(y << 32 | size), word;
    if (size < sizeof word)
        return ns_hash(place, row, size);
    for (size_t at = 0; at < size; at += sizeof word, place += 0x9e3779b97f4a7c15) {
        memcpy(&word, row + NS_MIN(at, size - sizeof word), sizeof word);
        sum += ns_mix64(word ^ place);
    }
    return sum;
}

/* 8 bits widened to 16 have each byte twice. */
static bool is_widened(const ns_image *image, const int32_t box[4])
{
    int64_t channels = image->channels;
    for (int64_t y = box[1]; y < box[3]; y++) {
        const uint16_t *row = image->deep + y * image->width * channels;
        for (int64_t at = box[0] * channels; at < box[2] * channels; at++) {
            if (row[at] % 257 != 0)
                return false;
        }
    }
    return true;
}

/* A grey row has the same hash in one channel as in three. */
uint64_t ns_image_content(const ns_image *image, const int32_t box[4])
{
    bool deep = image->deep && !is_widened(image, box);
    size_t sample = deep ? 2 : 1, pixel = sample * (size_t)image->channels;
    const uint8_t *samples = deep ? (const uint8_t *)image->deep : image->pixels;
    const uint8_t *first = samples + ((size_t)box[1] * image->width + box[0]) * pixel;
    size_t width = (size_t)(box[2] - box[0]);
    uint8_t *grey = image->channels == 3 ? ns_alloc((int64_t)width, sample) : NULL;
    uint64_t hash = 0;
    bool plain = true;
    for (int y = 0; y < box[3] - box[1]; y++) {
        const uint8_t *row = first + (size_t)y * image->width * pixel;
        plain = plain && memcmp(row, first, pixel) == 0 &&
                memcmp(row, row + pixel, (width - 1) * pixel) == 0;
        bool narrows = grey && is_grey(row, (int64_t)width, sample);
        for (size_t at = 0; narrows && at < width * sample; at++)
            grey[at] = row[at / sample * pixel + at % sample];
        hash += hash_row((uint64_t)y, narrows ? grey : row, width * (narrows ? sample : pixel));
    }
    free(grey);
    return plain ? NS_ANONYMOUS : named(hash);
}

/* A code has few values, which are whole or recur, in an order of few bits: n times their entropy.
 */
static bool is_code(const float *vector, int64_t length)
{
    float values[MAX_CODE_VALUES];
    double counts[MAX_CODE_VALUES] = {0}, bits = 0;
    int distinct = 0;
    bool whole = true;
    for (int64_t at = 0; at < length; at++) {
        int kind = 0;
        while (kind < distinct && values[kind] != vector[at])
            kind++;
        if (kind == MAX_CODE_VALUES)
            return false;
        values[kind] = vector[at];
        counts[kind]++;
        distinct = NS_MAX(distinct, kind + 1);
        whole &= vector[at] == floorf(vector[at]);
    }
    for (int kind = 0; kind < distinct; kind++)
        bits += counts[kind] * log2((double)length / counts[kind]);
    return bits < RECOGNISABLE_BITS && (whole || length >= 2 * (int64_t)distinct);
}

uint64_t ns_vector_content(const float *vector, int64_t length)
{
    return is_code(vector, length) ? NS_ANONYMOUS
                                   : named(ns_hash(1, vector, (size_t)length * sizeof *vector));
}

uint64_t *ns_image_set_contents(const ns_image_set *images)
{
    uint64_t *contents = NS_NEW(uint64_t, images->count);
    for (int64_t at = 0; at < images->count; at++) {
        ns_image image = {images->width, images->height, images->channels,
                          .pixels = ns_pixels_of(images, at)};
        contents[at] = ns_image_content(&image, (int32_t[]){0, 0, image.width, image.height});
        free(image.pixels);
    }
    return contents;
}
