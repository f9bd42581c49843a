#include "vision/mask2former/panoptic.h"

#include "core/memory.h"
#include "data/scenes/box_matching.h"

#define OVERLAP_THRESHOLD 0.8

static int by_falling_score(const void *first, const void *second)
{
    const ns_entity *a = first, *b = second;
    return a->score != b->score ? (a->score < b->score) - (a->score > b->score)
                                : a->segment - b->segment;
}

/* The caller frees the list. With `must_lead`, the class must beat "no object". */
static ns_entity *confident_queries(const ns_query_outputs *outputs, float threshold,
                                    bool must_lead, int *count)
{
    ns_entity *list = NS_NEW(ns_entity, outputs->queries);
    *count = 0;
    for (int query = 0; query < outputs->queries; query++) {
        const float *logits = outputs->class_logits + query * (outputs->classes + 1);
        int best = 0;
        for (int c = 1; c < outputs->classes; c++)
            best = logits[c] > logits[best] ? c : best;
        float odds = 0;
        for (int c = 0; c <= outputs->classes; c++)
            odds += expf(logits[c] - logits[best]);
        if (1 / odds > threshold && (!must_lead || logits[best] >= logits[outputs->classes]))
            list[(*count)++] =
                (ns_entity){{INFINITY, INFINITY, 0, 0}, best, 1 / odds, query + 1, .match = -1};
    }
    qsort(list, (size_t)*count, sizeof *list, by_falling_score);
    return list;
}

/* Resizes a query's logits one line at a time. */
typedef struct {
    const ns_query_outputs *outputs;
    ns_extent size;
    ns_span *columns;
    float *blend, *line;
} resizer;

static resizer resizer_new(const ns_query_outputs *outputs, ns_extent size)
{
    resizer s = {outputs, size, NS_NEW(ns_span, size.width), NS_NEW(float, outputs->size.width),
                 NS_NEW(float, size.width)};
    for (int x = 0; x < size.width; x++)
        s.columns[x] = ns_source_span(x, size.width, outputs->size.width);
    return s;
}

static void resizer_free(resizer *s)
{
    free(s->columns);
    free(s->blend);
    free(s->line);
}

static const float *line_of(const resizer *s, const ns_entity *entity, int y)
{
    ns_extent from = s->outputs->size;
    const float *logits =
        s->outputs->mask_logits + (int64_t)(entity->segment - 1) * from.height * from.width;
    ns_span down = ns_source_span(y, s->size.height, from.height);
    for (int x = 0; x < from.width; x++)
        s->blend[x] = down.weights[0] * logits[down.at[0] * from.width + x] +
                      down.weights[1] * logits[down.at[1] * from.width + x];
    for (int x = 0; x < s->size.width; x++) {
        const ns_span *across = &s->columns[x];
        s->line[x] = across->weights[0] * s->blend[across->at[0]] +
                     across->weights[1] * s->blend[across->at[1]];
    }
    return s->line;
}

static void extend_box(float box[4], float left, float top, float right, float bottom)
{
    box[0] = NS_MIN(box[0], left);
    box[1] = NS_MIN(box[1], top);
    box[2] = NS_MAX(box[2], right);
    box[3] = NS_MAX(box[3], bottom);
}

typedef struct {
    int64_t own, won; /* pixels with a probability of at least 0.5, and those that it wins */
    int32_t segment;  /* that it ends up in, or 0 */
} query_area;

/* winners[x] = 1 + the query of highest score × probability, or 0 if the latter is below 0.5. */
static void assign_pixels(const resizer *s, ns_entity *list, query_area *areas, int count, int y,
                          float *best, int32_t *winners)
{
    int width = s->size.width;
    for (int x = 0; x < width; x++)
        best[x] = -1;
    for (int i = 0; i < count; i++) {
        const float *logits = line_of(s, &list[i], y);
        int own = 0;
        for (int x = 0; x < width; x++) {
            float weighted = list[i].score / (1 + ns_fast_exp(-logits[x]));
            int inside = logits[x] >= 0, better = weighted > best[x];
            own += inside;
            winners[x] = better ? (2 * inside - 1) * (i + 1) : winners[x];
            best[x] = better ? weighted : best[x];
        }
        areas[i].own += own;
    }
    for (int x = 0; x < width; x++) {
        if (winners[x] != 0)
            areas[abs(winners[x]) - 1].won++;
        winners[x] = NS_MAX(winners[x], 0);
        if (winners[x] > 0)
            extend_box(list[winners[x] - 1].box, (float)x, (float)y, (float)x + 1, (float)y + 1);
    }
}

/* Returns the segment that the entity joins, or 0 if there is no room. */
static int32_t add_segment(ns_detected_entities *detected, const ns_entity *entity,
                           ns_postprocess_args args)
{
    for (ns_entity *other = detected->list; other < detected->list + detected->count; other++) {
        if (entity->category >= args.things && other->category == entity->category) {
            extend_box(other->box, entity->box[0], entity->box[1], entity->box[2], entity->box[3]);
            return other->segment;
        }
    }
    if (detected->count == args.max_entities)
        return 0;
    detected->list[detected->count++] = *entity;
    return entity->segment;
}

void ns_find_segments(const ns_query_outputs *outputs, ns_postprocess_args args,
                      ns_detected_entities *detected, int32_t *segments)
{
    int count;
    int64_t pixels = (int64_t)args.size.height * args.size.width;
    ns_entity *list = confident_queries(outputs, args.threshold, true, &count);
    query_area *areas = NS_NEW(query_area, count);
    float *best = NS_NEW(float, args.size.width);
    resizer s = resizer_new(outputs, args.size);
    memset(segments, 0, (size_t)pixels * sizeof *segments);
    for (int y = 0; y < args.size.height; y++)
        assign_pixels(&s, list, areas, count, y, best, segments + (int64_t)y * args.size.width);
    detected->count = 0;
    for (int i = 0; i < count; i++) {
        if (list[i].box[2] > 0 && (double)areas[i].won >= OVERLAP_THRESHOLD * (double)areas[i].own)
            areas[i].segment = add_segment(detected, &list[i], args);
    }
    for (int64_t at = 0; at < pixels; at++)
        segments[at] = segments[at] > 0 ? areas[segments[at] - 1].segment : 0;
    resizer_free(&s);
    free(best);
    free(areas);
    free(list);
}

void ns_find_boxes(const ns_query_outputs *outputs, ns_postprocess_args args,
                   ns_detected_entities *detected)
{
    int count;
    ns_entity *list = confident_queries(outputs, args.threshold, false, &count);
    resizer s = resizer_new(outputs, args.size);
    detected->count = 0;
    for (ns_entity *entity = list; entity < list + count && detected->count < args.max_entities;
         entity++) {
        for (int y = 0; y < args.size.height; y++) {
            const float *logits = line_of(&s, entity, y);
            int left = 0, right = args.size.width;
            while (left < right && logits[left] < 0)
                left++;
            while (left < right && logits[right - 1] < 0)
                right--;
            if (left < right)
                extend_box(entity->box, (float)left, (float)y, (float)right, (float)y + 1);
        }
        bool kept = entity->box[2] > 0;
        for (const ns_entity *other = detected->list; other < detected->list + detected->count;
             other++)
            kept &= other->category != entity->category ||
                    ns_box_match(other->box, entity->box) <= 0.5f;
        if (kept)
            detected->list[detected->count++] = *entity;
    }
    resizer_free(&s);
    free(list);
}
