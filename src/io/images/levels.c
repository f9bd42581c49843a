#include "io/images/levels.h"

#include "core/memory.h"

#define FULL UINT16_MAX
#define FAR 8 /* times the span of the rest */

/* The sample with `rank` others below it, found by its high byte and then by its low one. */
static int32_t sample_of_rank(const uint16_t *samples, int64_t count, const int64_t by_high[256],
                              int64_t rank)
{
    int high = 0, low = 0;
    while (rank >= by_high[high])
        rank -= by_high[high++];
    int64_t by_low[256] = {0};
    for (int64_t at = 0; at < count; at++) {
        if (samples[at] >> 8 == high)
            by_low[samples[at] & 255]++;
    }
    while (rank >= by_low[low])
        rank -= by_low[low++];
    return high << 8 | low;
}

/* Padding, markers and missing data are 0 or FULL, and far from all that was measured. Narrows the
 * ranks first..last to the rest. */
static void pass_over_fills(const ns_image *image, int64_t count, const int64_t by_high[256],
                            int64_t black, int64_t white, int64_t ranks[2])
{
    if (black + white == 0 || 4 * (count - black - white) < count)
        return;
    int32_t least = sample_of_rank(image->deep, count, by_high, black);
    int32_t most = sample_of_rank(image->deep, count, by_high, count - 1 - white);
    if (most > least && least > FAR * (most - least))
        ranks[0] = NS_MAX(ranks[0], black);
    if (most > least && FULL - most > FAR * (most - least))
        ranks[1] = NS_MIN(ranks[1], count - 1 - white);
}

ns_sample_range ns_image_range(const ns_image *image)
{
    if (!image->deep)
        return (ns_sample_range){.most = -1};
    int64_t count = (int64_t)image->width * image->height * image->channels;
    int64_t by_high[256] = {0}, white = 0, black = 0;
    for (int64_t at = 0; at < count; at++) {
        by_high[image->deep[at] >> 8]++;
        white += image->deep[at] == FULL;
        black += image->deep[at] == 0;
    }
    /* The white behind a transparent part is no measurement, and has the last ranks. */
    int64_t measured = image->shows_white && white < count ? count - white : count;
    int64_t spared = NS_MAX(1, measured / image->channels / 1000) * image->channels;
    spared = 2 * spared < measured ? spared : 0;
    int64_t ranks[] = {spared, measured - 1 - spared};
    pass_over_fills(image, count, by_high, black, white, ranks);
    return (ns_sample_range){sample_of_rank(image->deep, count, by_high, 0),
                             sample_of_rank(image->deep, count, by_high, ranks[0]),
                             sample_of_rank(image->deep, count, by_high, ranks[1]),
                             sample_of_rank(image->deep, count, by_high, measured - 1)};
}

ns_status ns_check_high_bits(ns_sample_range range, const char *path, ns_error *err)
{
    if (range.most <= range.least || (range.most > FULL / 2 && range.high - range.low > FULL / 4))
        return NS_OK;
    return ns_fail(
        err, NS_BAD_INPUT,
        "%s: uses only part of its 16 bits, from %d to %d, but the training pictures have 8 bits; "
        "data.levels = [black, white] says which samples stand for their 0 and 255",
        path, range.least, range.most);
}

/* The bright end of a data set. The dark end is the same of FULL - sample. */
typedef struct {
    int32_t *highs; /* of the deep images, falling */
    int64_t count;
    int32_t most;
} end;

static int falling(const void *a, const void *b)
{
    return *(const int32_t *)b - *(const int32_t *)a;
}

static end end_of(const ns_sample_range *ranges, int64_t count, bool dark)
{
    end e = {.highs = NS_NEW(int32_t, count)};
    for (const ns_sample_range *r = ranges; r < ranges + count; r++) {
        if (r->most < 0)
            continue;
        e.highs[e.count++] = dark ? FULL - r->low : r->high;
        e.most = NS_MAX(e.most, dark ? FULL - r->least : r->most);
    }
    qsort(e.highs, (size_t)e.count, sizeof *e.highs, falling);
    return e;
}

/* What the images reach but for a twentieth of them, or for a fifth if those are saturated. */
static int32_t usual_high(const end *e)
{
    int64_t spared = e->count < 4 ? 0 : ns_ceil_div(e->count, 20);
    while (spared < e->count / 5 && e->highs[spared] == FULL)
        spared++;
    return e->highs[spared];
}

/* Takes in the images within `span` of the usual ones, and all samples if they lie within half of
 * that. Otherwise leaves room, so that what is clipped still stands out. */
static int32_t limit_of(const end *e, int32_t span)
{
    int32_t reach = usual_high(e) + span;
    const int32_t *high = e->highs;
    while (*high > reach)
        high++;
    return e->most <= NS_MAX(reach - span / 2, *high + span / 8) ? e->most : *high + span / 8;
}

static ns_sample_levels levels_between(const end *dark, const end *bright)
{
    /* Where most images are flat, the others or the few odd pixels are all that there is. */
    int32_t span = usual_high(bright) + usual_high(dark) - FULL;
    span = span > 0 ? span : bright->highs[0] + dark->highs[0] - FULL;
    span = span > 0 ? span : FULL;
    ns_sample_levels levels = {FULL - limit_of(dark, span), limit_of(bright, span)};
    int32_t used = levels.white - levels.black;
    return used > 0 && used <= FULL / 2 ? levels : (ns_sample_levels){0, FULL};
}

ns_sample_levels ns_levels_from(const ns_sample_range *ranges, int64_t count)
{
    end dark = end_of(ranges, count, true), bright = end_of(ranges, count, false);
    ns_sample_levels levels =
        bright.count > 0 ? levels_between(&dark, &bright) : (ns_sample_levels){0, 0};
    free(dark.highs);
    free(bright.highs);
    return levels;
}

void ns_image_apply_levels(ns_image *image, ns_sample_levels levels)
{
    if (!image->deep || levels.white <= levels.black)
        return;
    int64_t count = (int64_t)image->width * image->height * image->channels;
    uint32_t span = (uint32_t)(levels.white - levels.black);
    for (int64_t at = 0; at < count; at++) {
        uint32_t level = (uint32_t)NS_MAX(0, image->deep[at] - levels.black) * 256 / span;
        image->pixels[at] = (uint8_t)NS_MIN(level, 255);
    }
}
