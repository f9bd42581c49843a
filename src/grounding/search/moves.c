#include "grounding/search/moves.h"

#include <stdlib.h>
#include <string.h>

#include "cluster/kmeans.h"
#include "core/memory.h"
#include "grounding/egp/naming/map_search.h"

#define NAMING_GROUPS 100
#define NAMING_BUDGET 100000
#define MERGES_TRIED 3

static int size_of(const ns_search_sample *s, int concept)
{
    return s->knowledge->vocabulary.sizes[concept];
}

/* [rows][dims], with the whitening undone by this power: 1 for the features' own distances. */
static float *unwhiten(const ns_search_sample *s, float power)
{
    int64_t dims = s->features.dims;
    float *x = NS_NEW(float, s->rows *dims), *scales = NS_NEW(float, dims);
    for (int d = 0; d < dims; d++)
        scales[d] = powf(s->features.spreads[d] / s->features.spreads[0], power);
    for (int64_t row = 0; row < s->rows; row++) {
        for (int d = 0; d < dims; d++)
            x[row * dims + d] = s->x[row * s->inputs + d] * scales[d];
    }
    free(scales);
    return x;
}

/* Fills counts[size] and returns centres[size][dims], of a concept's values in x[rows][dims]. */
static float *find_centres(const ns_search_sample *s, const float *x, const int16_t *reading,
                           int concept, float *counts)
{
    int64_t dims = s->features.dims, size = size_of(s, concept);
    float *centres = NS_NEW(float, size *dims);
    memset(counts, 0, (size_t)size * sizeof *counts);
    for (int64_t row = 0; row < s->rows; row++) {
        int64_t value = reading[row * s->concepts + concept];
        counts[value]++;
        for (int d = 0; d < dims; d++)
            centres[value * dims + d] += x[row * dims + d];
    }
    for (int64_t at = 0; at < size * dims; at++)
        centres[at] /= fmaxf(counts[at / dims], 1);
    return centres;
}

static void subtract_centres(const ns_search_sample *s, const int16_t *reading, int concept,
                             float *x)
{
    int64_t dims = s->features.dims;
    float counts[NS_MAX_SYMBOLS], *centres = find_centres(s, x, reading, concept, counts);
    for (int64_t row = 0; row < s->rows; row++) {
        for (int d = 0; d < dims; d++)
            x[row * dims + d] -= centres[reading[row * s->concepts + concept] * dims + d];
    }
    free(centres);
}

static void cluster(const ns_search_sample *s, const float *x, int concept, ns_random *random,
                    int16_t *reading)
{
    int32_t *cluster_of = NS_NEW(int32_t, s->rows);
    ns_kmeans(x, s->rows, s->features.dims, size_of(s, concept), random, cluster_of);
    for (int64_t row = 0; row < s->rows; row++)
        reading[row * s->concepts + concept] = (int16_t)cluster_of[row];
    free(cluster_of);
}

/* Between the features' own distances and half whitened ones, so that starts differ. */
static float *draw_metric(const ns_search_sample *s, ns_random *random)
{
    return unwhiten(s, 1 - 0.5f * ns_random_unit(random));
}

void ns_start_from_clusters(const ns_search_sample *sample, ns_random *random, int16_t *reading)
{
    float *x = draw_metric(sample, random);
    int32_t order[NS_MAX_SOURCES];
    ns_permutation(order, sample->concepts, ns_random_next(random));
    for (int i = 0; i < sample->concepts; i++) {
        if (i > 0)
            subtract_centres(sample, reading, order[i - 1], x);
        cluster(sample, x, order[i], random, reading);
    }
    free(x);
}

void ns_start_from_labelled(const ns_search_sample *sample, int16_t *reading)
{
    const ns_labelled *labelled = &sample->labelled;
    for (int64_t at = 0; at < (int64_t)sample->rows * sample->concepts; at++) {
        const float *x = sample->x + at / sample->concepts * sample->inputs;
        float least = INFINITY;
        reading[at] = NS_UNKNOWN;
        for (int64_t i = 0; i < labelled->count; i++) {
            int32_t value = labelled->values[i * sample->concepts + at % sample->concepts];
            float distance =
                ns_squared_distance(x, labelled->x + i * sample->inputs, sample->inputs);
            if (value != NS_UNKNOWN && distance < least) {
                least = distance;
                reading[at] = (int16_t)value;
            }
        }
    }
}

static ns_evidence gather_evidence(const ns_search_sample *s, const int16_t *reading)
{
    const ns_diagram *d = &s->knowledge->diagram;
    ns_evidence evidence = ns_evidence_new(s->knowledge, s->knowledge->vocabulary.sizes);
    int32_t *row = NS_NEW(int32_t, d->slots + d->label_size);
    for (int64_t i = 0; i < s->examples; i++) {
        int present = (s->first_row[i + 1] - s->first_row[i]) * s->concepts;
        const int16_t *own = reading + (int64_t)s->first_row[i] * s->concepts;
        for (int slot = 0; slot < d->slots; slot++)
            row[slot] =
                slot < present ? ns_value_first(s, slot % s->concepts) + own[slot] : NS_PADDING;
        memcpy(row + d->slots, s->labels + i * d->label_size, (size_t)d->label_size * sizeof *row);
        ns_evidence_add(&evidence, row, 1);
    }
    free(row);
    return evidence;
}

static int by_falling_count(const void *a, const void *b, void *counts)
{
    int32_t first = *(const int32_t *)a, second = *(const int32_t *)b;
    int64_t gap = ((const int64_t *)counts)[second] - ((const int64_t *)counts)[first];
    return gap != 0 ? (gap > 0) - (gap < 0) : first - second;
}

/* The rare groups are mostly misread images, which would only slow the search. */
static ns_evidence keep_common(const ns_evidence *all)
{
    ns_evidence common = ns_evidence_new(all->knowledge, all->knowledge->vocabulary.sizes);
    int32_t *order = NS_NEW(int32_t, all->groups);
    for (int32_t group = 0; group < all->groups; group++)
        order[group] = group;
    qsort_r(order, (size_t)all->groups, sizeof *order, by_falling_count, all->counts);
    for (int i = 0; i < NS_MIN(all->groups, NAMING_GROUPS); i++)
        ns_evidence_add(&common, ns_evidence_row(all, order[i]), all->counts[order[i]]);
    free(order);
    return common;
}

static bool is_identity(const ns_search_sample *s, const ns_evidence *e, const int32_t *map)
{
    bool same = true;
    for (int source = 0; source < e->sources; source++)
        same &= map[source] == source - ns_value_first(s, e->concept_of[source]);
    return same;
}

void ns_move_rename(const ns_search_sample *sample, int place, bool must_change, ns_random *random,
                    int16_t *reading)
{
    ns_evidence all = gather_evidence(sample, reading), common = keep_common(&all);
    ns_best_maps best = ns_search_maps(&common, NAMING_BUDGET, ns_random_next(random));
    const int32_t *map = best.maps[0].symbol_of;
    for (int i = 0; i < best.count && place >= 0; i++) {
        if (must_change && is_identity(sample, &common, best.maps[i].symbol_of))
            continue;
        map = best.maps[i].symbol_of;
        place--;
    }
    for (int64_t at = 0; at < (int64_t)sample->rows * sample->concepts; at++)
        reading[at] =
            (int16_t)map[ns_value_first(sample, (int)(at % sample->concepts)) + reading[at]];
    ns_evidence_free(&all);
    ns_evidence_free(&common);
}

typedef struct {
    int spare, keeper;
    float cost;
} merge;

/* One of the few merges that add least to the squared error within the values (Ward, 1963). */
static merge choose_merge(const ns_search_sample *s, const int16_t *reading, int concept,
                          ns_random *random)
{
    int64_t dims = s->features.dims;
    float counts[NS_MAX_SYMBOLS], *x = unwhiten(s, 0);
    float *centres = find_centres(s, x, reading, concept, counts);
    merge cheapest[MERGES_TRIED + 1];
    int found = 0;
    for (int spare = 0; spare < size_of(s, concept); spare++) {
        merge own = {spare, spare, INFINITY};
        for (int keeper = 0; keeper < size_of(s, concept); keeper++) {
            float cost =
                counts[spare] * counts[keeper] / (counts[spare] + counts[keeper] + 1) *
                ns_squared_distance(centres + spare * dims, centres + keeper * dims, (int)dims);
            if (keeper != spare && counts[keeper] >= counts[spare] && cost < own.cost)
                own = (merge){spare, keeper, cost};
        }
        if (own.keeper == spare)
            continue;
        int at = found;
        for (; at > 0 && cheapest[at - 1].cost > own.cost; at--)
            cheapest[at] = cheapest[at - 1];
        cheapest[at] = own;
        found = NS_MIN(found + 1, MERGES_TRIED);
    }
    free(centres);
    free(x);
    /* The least of two draws favours the cheapest. */
    int first = ns_random_below(random, NS_MAX(found, 1)),
        second = ns_random_below(random, NS_MAX(found, 1));
    return found > 0 ? cheapest[NS_MIN(first, second)] : (merge){0, 1, 0};
}

/* A shortcut reads two things as one value where they occur under different labels. So this splits
 * x[count][dims] along the direction from the rows with one label to the others, at their mean. */
static void split_by_label(const float *x, int count, int64_t dims, const int32_t *label_of,
                           ns_random *random, int32_t *half_of)
{
    int32_t label = label_of[ns_random_below(random, count)];
    float *mean = NS_NEW(float, dims), *direction = NS_NEW(float, dims);
    for (int64_t at = 0; at < count * dims; at++)
        mean[at % dims] += x[at] / (float)count;
    for (int64_t i = 0; i < count; i++) {
        for (int d = 0; label_of[i] == label && d < dims; d++)
            direction[d] += x[i * dims + d] - mean[d];
    }
    float middle = ns_dot(mean, direction, (int)dims);
    for (int64_t i = 0; i < count; i++)
        half_of[i] = ns_dot(x + i * dims, direction, (int)dims) < middle;
    free(mean);
    free(direction);
}

/* Gives the value `spare` to one half of the rows of `common`: by label or by features. */
static void split(const ns_search_sample *s, int concept, int common, int spare, ns_random *random,
                  int16_t *reading)
{
    int64_t dims = s->features.dims;
    bool by_label = ns_random_below(random, 2);
    float *x = by_label ? unwhiten(s, 0) : draw_metric(s, random);
    for (int c = 0; c < s->concepts; c++) {
        if (c != concept)
            subtract_centres(s, reading, c, x);
    }
    int32_t *rows = NS_NEW(int32_t, 3 * (int64_t)s->rows), count = 0;
    int32_t *label_of = rows + s->rows, *half_of = label_of + s->rows;
    for (int32_t row = 0, example = 0; row < s->rows; row++) {
        example += row == s->first_row[example + 1];
        if (reading[(int64_t)row * s->concepts + concept] != common)
            continue;
        memmove(x + count * dims, x + row * dims, (size_t)dims * sizeof *x);
        label_of[count] = s->circuit_of[example];
        rows[count++] = row;
    }
    if (by_label)
        split_by_label(x, count, dims, label_of, random, half_of);
    else
        ns_kmeans(x, count, (int)dims, 2, random, half_of);
    for (int i = 0; i < count; i++)
        reading[(int64_t)rows[i] * s->concepts + concept] = (int16_t)(half_of[i] ? spare : common);
    free(rows);
    free(x);
}

void ns_move_merge_and_split(const ns_search_sample *sample, ns_random *random, int16_t *reading)
{
    int concept = ns_random_below(random, sample->concepts);
    merge chosen = choose_merge(sample, reading, concept, random);
    for (int64_t at = concept; at < (int64_t)sample->rows * sample->concepts;
         at += sample->concepts)
        reading[at] = (int16_t)(reading[at] == chosen.spare ? chosen.keeper : reading[at]);
    /* A random row's value, so a common one is split more often. */
    int common =
        reading[(int64_t)ns_random_below(random, sample->rows) * sample->concepts + concept];
    split(sample, concept, common, chosen.spare, random, reading);
}

void ns_move_exchange(const ns_search_sample *sample, ns_random *random, int16_t *reading)
{
    int32_t order[NS_MAX_SOURCES];
    ns_permutation(order, sample->concepts, ns_random_next(random));
    int one = order[0], at = 1;
    while (at < sample->concepts && size_of(sample, order[at]) != size_of(sample, one))
        at++;
    if (at < sample->concepts && ns_random_below(random, 2)) {
        for (int16_t *row = reading; row < reading + (int64_t)sample->rows * sample->concepts;
             row += sample->concepts) {
            int16_t held = row[one];
            row[one] = row[order[at]];
            row[order[at]] = held;
        }
        return;
    }
    float *x = draw_metric(sample, random);
    for (int i = 1; i < sample->concepts; i++)
        subtract_centres(sample, reading, order[i], x);
    cluster(sample, x, one, random, reading);
    free(x);
}
