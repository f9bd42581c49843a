#include "grounding/verdict/surrogate.h"

#include "cluster/kmeans.h"
#include "core/memory.h"

#define NEIGHBOURS 7
#define ANCHORS 2500

/* The nearest training rows of other images and examples; NS_PADDING where there are too few. */
static void find_nearest(const ns_observations *o, int row, int32_t *nearest)
{
    float distances[NEIGHBOURS];
    for (int i = 0; i < NEIGHBOURS; i++) {
        distances[i] = INFINITY;
        nearest[i] = NS_PADDING;
    }
    int objects = o->train.objects;
    int32_t own = ns_image_at(o, row);
    for (int other = 0, tried = 0; own != NS_PADDING && other < o->train.rows && tried < ANCHORS;
         other++) {
        if (o->train.image_of[other] == NS_PADDING || o->train.image_of[other] == own ||
            other / objects == row / objects)
            continue;
        tried++;
        float distance = ns_squared_distance(o->features + (int64_t)row * o->dims,
                                             o->features + (int64_t)other * o->dims, o->dims);
        int at = NEIGHBOURS - 1;
        if (distance >= distances[at])
            continue;
        for (; at > 0 && distances[at - 1] > distance; at--) {
            distances[at] = distances[at - 1];
            nearest[at] = nearest[at - 1];
        }
        distances[at] = distance;
        nearest[at] = other;
    }
}

/* The first of the used values with most votes. */
static int32_t majority(const int *votes, const bool *used, int size)
{
    int32_t best = NS_UNKNOWN;
    for (int32_t v = 0; v < size; v++)
        best = used[v] && (best == NS_UNKNOWN || votes[v] > votes[best]) ? v : best;
    return best;
}

/* One concept of all rows. */
typedef struct {
    int32_t *values;
    bool *clear; /* all neighbours agree */
    /* The share of training rows that the model reads otherwise: of all, and by clearness. */
    double disagreement;
    float errors[2];
} guess;

static void compare_with_model(guess *g, const ns_observations *o, int concept)
{
    double wrong[2] = {0}, count[2] = {0};
    for (int64_t row = 0; row < o->train.rows; row++) {
        if (o->train.image_of[row] == NS_PADDING)
            continue;
        count[g->clear[row]]++;
        wrong[g->clear[row]] += g->values[row] != o->train.values[row * o->concepts + concept];
    }
    for (int clear = 0; clear < 2; clear++)
        g->errors[clear] = (float)((wrong[clear] + 0.5) / (count[clear] + 1));
    g->disagreement = (wrong[0] + wrong[1]) / (count[0] + count[1]);
}

static void guess_free(guess *g)
{
    free(g->values);
    free(g->clear);
}

static guess by_neighbours(const ns_observations *o, const int32_t *nearest, const bool *used,
                           int concept)
{
    int64_t rows = o->train.rows + o->labelled.rows;
    guess g = {NS_NEW(int32_t, rows), .clear = NS_NEW(bool, rows)};
    for (int64_t row = 0; row < rows; row++) {
        int votes[NS_MAX_SYMBOLS] = {0};
        for (const int32_t *other = nearest + row * NEIGHBOURS;
             other < nearest + (row + 1) * NEIGHBOURS && *other != NS_PADDING; other++)
            votes[o->train.values[(int64_t)*other * o->concepts + concept]]++;
        g.values[row] = majority(votes, used, o->knowledge->vocabulary.sizes[concept]);
        g.clear[row] = votes[g.values[row]] == NEIGHBOURS;
    }
    compare_with_model(&g, o, concept);
    return g;
}

/* A cluster stands for the value that the model most often reads in it. */
static guess by_clusters(const ns_observations *o, const bool *used, int concept, guess neighbours)
{
    int64_t rows = o->train.rows + o->labelled.rows;
    int(*votes)[NS_MAX_SYMBOLS] = ns_alloc(NS_MAX_SOURCES, sizeof *votes);
    for (int64_t at = concept; at < (int64_t)o->train.rows * o->concepts; at += o->concepts)
        votes[o->clusters[at]][o->train.values[at]] +=
            o->train.image_of[at / o->concepts] != NS_PADDING;
    guess g = {NS_NEW(int32_t, rows), .clear = NS_NEW(bool, rows)};
    for (int64_t row = 0; row < rows; row++) {
        g.values[row] = majority(votes[o->clusters[row * o->concepts + concept]], used,
                                 o->knowledge->vocabulary.sizes[concept]);
        g.clear[row] = neighbours.clear[row] && neighbours.values[row] == g.values[row];
    }
    free(votes);
    compare_with_model(&g, o, concept);
    return g;
}

ns_surrogate ns_surrogate_fit(const ns_observations *o, const bool *used)
{
    int64_t rows = o->train.rows + o->labelled.rows;
    ns_surrogate s = {NS_NEW(int32_t, rows * o->concepts), NS_NEW(float, rows * o->concepts), 1,
                      o->clusters ? 1 : -INFINITY};
    int32_t *nearest = NS_NEW(int32_t, rows * NEIGHBOURS);
#pragma omp parallel for num_threads(o->threads)
    for (int64_t row = 0; row < rows; row++)
        find_nearest(o, (int)row, nearest + row * NEIGHBOURS);
    for (int c = 0; c < o->concepts; c++) {
        const bool *own = used + ns_value_at(o, c, 0);
        guess best = by_neighbours(o, nearest, own, c);
        if (o->clusters) {
            guess other = by_clusters(o, own, c, best);
            s.cluster_agreement = fmin(s.cluster_agreement, 1 - other.disagreement);
            bool better = other.disagreement <= best.disagreement;
            guess_free(better ? &best : &other);
            best = better ? other : best;
        }
        for (int64_t row = 0; row < rows; row++) {
            s.values[row * o->concepts + c] = best.values[row];
            s.errors[row * o->concepts + c] = best.errors[best.clear[row]];
        }
        s.agreement = fmin(s.agreement, 1 - best.disagreement);
        guess_free(&best);
    }
    free(nearest);
    return s;
}

void ns_surrogate_free(ns_surrogate *surrogate)
{
    free(surrogate->values);
    free(surrogate->errors);
    *surrogate = (ns_surrogate){0};
}
