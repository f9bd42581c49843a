#include "neurorule/eval/ranking.h"

#include <math.h>

#include "core/memory.h"

/* The best k triplets so far, as a heap with the worst at its root. */
typedef struct {
    ns_ranked_triplet *heap;
    int count, k;
} top_k;

static bool ranks_before(const ns_ranked_triplet *a, const ns_ranked_triplet *b)
{
    if (a->score != b->score)
        return a->score > b->score;
    if (a->subject != b->subject)
        return a->subject < b->subject;
    return a->object != b->object ? a->object < b->object : a->predicate < b->predicate;
}

static void replace_root(ns_ranked_triplet *heap, int count, ns_ranked_triplet triplet)
{
    int at = 0;
    while (at < count / 2) {
        int child = 2 * at + 1;
        if (child + 1 < count && ranks_before(&heap[child], &heap[child + 1]))
            child++;
        if (!ranks_before(&triplet, &heap[child]))
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = triplet;
}

/* Lower scores cannot enter. */
static double threshold(const top_k *list)
{
    return list->count < list->k ? 0 : list->heap[0].score;
}

static void push(top_k *list, ns_ranked_triplet triplet)
{
    if (list->count < list->k) {
        int at = list->count++;
        for (; at > 0 && ranks_before(&list->heap[(at - 1) / 2], &triplet); at = (at - 1) / 2)
            list->heap[at] = list->heap[(at - 1) / 2];
        list->heap[at] = triplet;
    } else if (ranks_before(&triplet, &list->heap[0])) {
        replace_root(list->heap, list->count, triplet);
    }
}

static int sort_best_first(top_k *list)
{
    for (int last = list->count - 1; last > 0; last--) {
        ns_ranked_triplet worst = list->heap[0];
        replace_root(list->heap, last, list->heap[last]);
        list->heap[last] = worst;
    }
    return list->count;
}

/* Passes over NaN. */
static float largest(const float *values, int count)
{
    float top = -INFINITY;
#pragma omp simd reduction(max : top)
    for (int i = 0; i < count; i++)
        top = values[i] > top ? values[i] : top;
    return top;
}

static double pair_score(const ns_entities *entities, int subject, int object)
{
    return (double)entities->list[subject].score * entities->list[object].score;
}

static int rank_pairs(const ns_entities *entities, const ns_scene_pairs *kept,
                      const float *probabilities, int predicates, int k, ns_ranked_triplet *top)
{
    top_k list = {top, 0, k};
    for (int s = 0; s < entities->count; s++) {
        for (int at = ns_first_row(kept, s); at < ns_first_row(kept, s + 1); at++) {
            int o = ns_object_in(kept, s, at);
            const float *row = probabilities + (int64_t)at * predicates;
            float best = s == o ? -1 : largest(row, predicates);
            double score = pair_score(entities, s, o) * best;
            if (best >= 0 && score >= threshold(&list)) {
                int p = 0;
                while (row[p] != best)
                    p++;
                push(&list, (ns_ranked_triplet){s, o, p, score});
            }
        }
    }
    return sort_best_first(&list);
}

/* A pair that k others precede has k triplets before any of its own. */
int ns_lift_graph_constraint(const ns_entities *entities, const ns_scene_pairs *kept,
                             const float *probabilities, int predicates,
                             const ns_ranked_triplet *pairs, int pair_count, int k,
                             ns_ranked_triplet *top)
{
    top_k list = {top, 0, k};
    /* Each pair's best goes first, which raises the threshold early. */
    for (int i = 0; i < pair_count; i++)
        push(&list, pairs[i]);
    for (int i = 0; i < pair_count && pairs[i].score >= threshold(&list); i++) {
        int s = pairs[i].subject, o = pairs[i].object;
        const float *row = probabilities + (int64_t)ns_row_of(kept, s, o) * predicates;
        double weight = pair_score(entities, s, o);
        for (int p = 0; p < predicates; p++) {
            if (weight * row[p] >= threshold(&list) && row[p] >= 0 && p != pairs[i].predicate)
                push(&list, (ns_ranked_triplet){s, o, p, weight * row[p]});
        }
    }
    return sort_best_first(&list);
}

int ns_rank_triplets(const ns_entities *entities, const ns_scene_pairs *kept,
                     const float *probabilities, int predicates, bool graph_constraint, int k,
                     ns_ranked_triplet *top)
{
    if (k <= 0)
        return 0;
    int count = rank_pairs(entities, kept, probabilities, predicates, k, top);
    if (graph_constraint)
        return count;
    ns_ranked_triplet *pairs = ns_duplicate(top, count, sizeof *top);
    count =
        ns_lift_graph_constraint(entities, kept, probabilities, predicates, pairs, count, k, top);
    free(pairs);
    return count;
}
