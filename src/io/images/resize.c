#include "io/images/resize.h"

#include <string.h>

#include "core/memory.h"

/* The source pixels first..last that make one target pixel. Those between the two ends weigh
 * `inner`. Weights are whole numbers, so every machine gets the same pixels. */
typedef struct {
    int first, last;
    int64_t head, inner, tail, total;
} span;

static span span_of(int64_t target, int64_t from, int64_t to)
{
    if (from >= to) {
        /* In units of 1/to source pixels. */
        int64_t begin = target * from, end = begin + from, first = begin / to,
                last = (end - 1) / to;
        return (span){(int)first, (int)last, (first + 1) * to - begin, to, end - last * to, from};
    }
    /* The target's centre, in units of 1/(2·to) from the first source pixel's centre. */
    int64_t centre = NS_MAX(0, (2 * target + 1) * from - to), first = centre / (2 * to);
    int64_t past = first + 1 < from ? centre % (2 * to) : 0;
    return (span){(int)first, (int)first + (past > 0), 2 * to - past, 0, past, 2 * to};
}

static int64_t weight_of(const span *s, int source)
{
    return source == s->first ? s->head : source == s->last ? s->tail : s->inner;
}

static void store(const uint8_t *pixel, int channels, uint8_t *to, int to_channels)
{
    if (channels > to_channels)
        *to = ns_luma(pixel);
    for (int c = 0; channels <= to_channels && c < to_channels; c++)
        to[c] = pixel[channels == 1 ? 0 : c];
}

void ns_image_resize(const ns_image *from, const int32_t box[4], const ns_image *to)
{
    int channels = from->channels, width = box[2] - box[0], height = box[3] - box[1];
    int64_t stride = (int64_t)from->width * channels, values = (int64_t)width * channels;
    const uint8_t *corner = from->pixels + box[1] * stride + (int64_t)box[0] * channels;
    if (width == to->width && height == to->height && channels == to->channels) {
        for (int y = 0; y < height; y++)
            memcpy(to->pixels + y * values, corner + y * stride, (size_t)values);
        return;
    }
    span *columns = NS_NEW(span, to->width);
    for (int x = 0; x < to->width; x++)
        columns[x] = span_of(x, width, to->width);
    uint32_t *sums = NS_NEW(uint32_t, values); /* at most 255 times a side, which is below 2^24 */
    uint8_t *out = to->pixels;
    for (int y = 0; y < to->height; y++) {
        span rows = span_of(y, height, to->height);
        memset(sums, 0, (size_t)values * sizeof *sums);
        for (int source = rows.first; source <= rows.last; source++) {
            uint32_t weight = (uint32_t)weight_of(&rows, source);
            for (int64_t at = 0; at < values; at++)
                sums[at] += weight * corner[source * stride + at];
        }
        for (int x = 0; x < to->width; x++, out += to->channels) {
            int64_t total = rows.total * columns[x].total;
            uint8_t pixel[3] = {0};
            for (int c = 0; c < channels; c++) {
                int64_t sum = total / 2;
                for (int source = columns[x].first; source <= columns[x].last; source++)
                    sum += weight_of(&columns[x], source) * sums[source * channels + c];
                pixel[c] = (uint8_t)(sum / total);
            }
            store(pixel, channels, out, to->channels);
        }
    }
    free(sums);
    free(columns);
}
