#include "grounding/verdict/transfer.h"

#include "cluster/orthonormal.h"
#include "core/memory.h"

#define MIN_IMAGES 10
#define MIN_AGREEMENT 0.9

/* The training rows of one concept: those that the labels show, then the hidden ones. */
typedef struct {
    const ns_observations *o;
    int concept, size;
    int64_t shown, count;
    int32_t *rows, *values;
    double of_value[NS_MAX_SYMBOLS]; /* among the shown */
} slots;

static slots gather(const ns_observations *o, const ns_sensitivity *sensitivity, int concept)
{
    slots s = {o, concept, o->knowledge->vocabulary.sizes[concept],
               .rows = NS_NEW(int32_t, o->train.rows), NS_NEW(int32_t, o->train.rows)};
    for (int kind = NS_SLOT_SHOWN; kind <= NS_SLOT_HIDDEN; kind++) {
        s.shown = s.count;
        for (int64_t row = 0; row < o->train.rows; row++) {
            if (sensitivity->slots[row * o->concepts + concept] != kind)
                continue;
            s.values[s.count] = o->train.values[row * o->concepts + concept];
            s.of_value[s.values[s.count]] += kind == NS_SLOT_SHOWN;
            s.rows[s.count++] = (int32_t)row;
        }
    }
    return s;
}

/* scores[count][size]: how often the shown slots of its cluster have each value. */
static void score_by_clusters(const slots *s, double *scores)
{
    const ns_observations *o = s->o;
    double *votes = NS_NEW(double, (int64_t)NS_MAX_SOURCES * s->size);
    for (int64_t i = 0; i < s->count; i++) {
        double *own =
            votes + (int64_t)o->clusters[(int64_t)s->rows[i] * o->concepts + s->concept] * s->size;
        if (i < s->shown)
            own[s->values[i]]++;
        else
            memcpy(scores + i * s->size, own, (size_t)s->size * sizeof *own);
    }
    free(votes);
}

/* Minus the squared distance to each value's mean, in features whitened on the first `fitted`. */
static void score_by_probe(const slots *s, int64_t fitted, double *scores)
{
    const ns_observations *o = s->o;
    int64_t dims = NS_MIN(o->dims, s->shown / MIN_IMAGES), rank = 0;
    double *columns = NS_NEW(double, (dims + 1) * s->count);
    for (int64_t component = -1; component < dims; component++) {
        double *x = columns + rank * s->count, means[NS_MAX_SYMBOLS] = {0};
        for (int64_t i = 0; i < s->count; i++)
            x[i] = component < 0 ? 1 : o->features[(int64_t)s->rows[i] * o->dims + component];
        if (!ns_orthonormalise(columns, rank, fitted, s->count,
                               1e-9 * ns_inner_product(x, x, s->count)))
            continue;
        rank++;
        for (int64_t i = 0; i < s->shown; i++)
            means[s->values[i]] += x[i] / s->of_value[s->values[i]];
        for (int64_t at = s->shown * s->size; at < s->count * s->size; at++)
            scores[at] -= pow(x[at / s->size] - means[at % s->size], 2);
    }
    free(columns);
}

static void transfer(ns_sensitivity *sensitivity, const slots *s, int64_t fitted, bool *transferred)
{
    double *scores = NS_NEW(double, s->count * s->size);
    double hidden[NS_MAX_SYMBOLS] = {0}, agreeing[NS_MAX_SYMBOLS] = {0};
    if (s->o->bound)
        score_by_clusters(s, scores);
    else
        score_by_probe(s, fitted, scores);
    for (int64_t i = s->shown; i < s->count; i++) {
        const double *own = scores + i * s->size;
        bool best = true;
        for (int v = 0; v < s->size; v++)
            best &= v == s->values[i] || own[v] < own[s->values[i]];
        hidden[s->values[i]]++;
        agreeing[s->values[i]] += best;
    }
    free(scores);
    for (int v = 0; v < s->size; v++) {
        int value = ns_value_at(s->o, s->concept, v);
        if (!sensitivity->blind[value] || agreeing[v] < MIN_AGREEMENT * hidden[v])
            continue;
        transferred[value] = true;
        sensitivity->blind[value] = false;
        memset(sensitivity->blind_to[value], 0, sizeof *sensitivity->blind_to);
    }
}

void ns_transfer_to_hidden(ns_sensitivity *sensitivity, const ns_observations *o, const bool *used,
                           bool *transferred)
{
    for (int c = 0; c < o->concepts; c++) {
        slots s = gather(o, sensitivity, c);
        bool all_shown = s.count > s.shown;
        for (int v = 0; v < s.size; v++)
            all_shown &= used[ns_value_at(o, c, v)] && s.of_value[v] >= MIN_IMAGES;
        /* Whitening on the shown slots discounts other concepts that vary among them, and whitening
         * on all discounts those that do not. */
        for (int all = 0; all < 2 && all_shown; all++)
            transfer(sensitivity, &s, all ? s.count : s.shown, transferred);
        free(s.rows);
        free(s.values);
    }
}
