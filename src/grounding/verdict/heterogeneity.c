#include "grounding/verdict/heterogeneity.h"

#include "cluster/orthonormal.h"
#include "core/memory.h"

#define IMAGES_PER_COMPONENT 10
#define PAIRED_COMPONENTS 16
/* Of Pillai's trace above its mean under chance: in itself, beside that mean, and in deviations. */
#define MIN_EXCESS 0.1
#define MIN_RATIO 0.3
#define MIN_DEVIATIONS 5

typedef enum { BY_LABEL, BY_PLACE, BY_PARTNER } comparison;

/* The images read as the value. An object's other concepts change its features too, so groups are
 * compared only within a stratum, whose rows have one joint reading. */
typedef struct {
    int count, strata, groups;
    int32_t *rows, *partners, *stratum_of, *group_of;
} design;

static uint64_t add_reading(uint64_t key, const ns_observations *o, int64_t row)
{
    return ns_hash(key, o->train.values + row * o->concepts, (size_t)o->concepts * sizeof(int32_t));
}

static design gather(const ns_observations *o, int value, comparison by)
{
    const ns_readings *train = &o->train;
    int concept = ns_concept_of(o, value);
    int64_t size = o->knowledge->diagram.label_size;
    design d = {.rows = NS_NEW(int32_t, 4 * (int64_t)train->rows)};
    d.partners = d.rows + train->rows;
    d.stratum_of = d.partners + train->rows;
    d.group_of = d.stratum_of + train->rows;
    ns_interner strata = {0}, groups = {0};
    bool *first = ns_first_showings(train);
    for (int64_t row = 0; row < train->rows; row++) {
        int64_t example = row / train->objects, place = row % train->objects;
        int64_t partner = place + 1 < train->objects && train->image_of[row + 1] != NS_PADDING
                              ? row + 1
                              : row - place;
        if (!first[row] || !train->explained[example] ||
            ns_read_as(o, train, row, concept) != value || (by == BY_PARTNER && partner == row))
            continue;
        uint64_t stratum = add_reading(0, o, row);
        uint64_t group = by == BY_PLACE ? ns_subkey(stratum, (uint64_t)place)
                                        : ns_hash(stratum, train->labels + example * size,
                                                  size * sizeof(int32_t));
        if (by == BY_PARTNER)
            stratum = add_reading(stratum, o, partner);
        d.stratum_of[d.count] = ns_intern(&strata, &(int64_t){(int64_t)stratum}, 1);
        d.group_of[d.count] = ns_intern(&groups, &(int64_t){(int64_t)group}, 1);
        d.partners[d.count] = (int32_t)partner;
        d.rows[d.count++] = (int32_t)row;
    }
    d.strata = strata.count;
    d.groups = groups.count;
    free(first);
    ns_interner_free(&strata);
    ns_interner_free(&groups);
    return d;
}

/* Subtracts from x[count] the mean of each one's class, and returns Σ of the means' squares. */
static double centre(double *x, int count, const int32_t *class_of, int classes)
{
    double *sums = NS_NEW(double, 2 * classes), *sizes = sums + classes, squares = 0;
    for (int i = 0; i < count; i++) {
        sums[class_of[i]] += x[i];
        sizes[class_of[i]]++;
    }
    for (int i = 0; i < count; i++) {
        double mean = sums[class_of[i]] / sizes[class_of[i]];
        x[i] -= mean;
        squares += mean * mean;
    }
    free(sums);
    return squares;
}

/* [*rank][count]: the features of these rows, centred in the strata and whitened. */
static double *whiten(const ns_observations *o, const design *d, const int32_t *rows, int most,
                      int64_t *rank)
{
    int64_t count = d->count,
            dims = NS_MIN(NS_MIN(o->dims, most), (d->count - d->strata) / IMAGES_PER_COMPONENT);
    double *columns = NS_NEW(double, dims *count);
    *rank = 0;
    for (int64_t component = 0; component < dims; component++) {
        double *x = columns + *rank * count;
        for (int64_t i = 0; i < count; i++)
            x[i] = o->features[(int64_t)rows[i] * o->dims + component];
        double scale = ns_inner_product(x, x, count);
        centre(x, d->count, d->stratum_of, d->strata);
        *rank += ns_orthonormalise(columns, *rank, count, count, 1e-9 * scale);
    }
    return columns;
}

/* Pillai's trace is the sum of the squared canonical correlations of p components with h others.
 * With n degrees of freedom, chance gives it the mean p h / n and about the variance 2 p h / n². */
static bool is_large(double trace, int64_t terms, const design *d, double deviations)
{
    double freedom = d->count - d->strata, mean = (double)terms / freedom;
    return terms > 0 && trace - mean >= fmax(fmax(MIN_EXCESS, MIN_RATIO * mean),
                                             deviations * sqrt(2 * mean / freedom));
}

static bool differ_by_group(const ns_observations *o, int value, comparison by)
{
    design d = gather(o, value, by);
    int64_t rank;
    double *columns = whiten(o, &d, d.rows, d.groups > d.strata ? o->dims : 0, &rank), trace = 0;
    for (int64_t i = 0; i < rank; i++)
        trace += centre(columns + i * d.count, d.count, d.group_of, d.groups);
    bool differ = is_large(trace, rank * (d.groups - d.strata), &d, MIN_DEVIATIONS);
    free(columns);
    free(d.rows);
    return differ;
}

/* Two objects may be each other's partners, and then count twice. */
static bool follow_partner(const ns_observations *o, int value)
{
    design d = gather(o, value, BY_PARTNER);
    int64_t ranks[2];
    double *own = whiten(o, &d, d.rows, PAIRED_COMPONENTS, &ranks[0]);
    double *other = whiten(o, &d, d.partners, PAIRED_COMPONENTS, &ranks[1]), trace = 0;
    for (int64_t at = 0; at < ranks[0] * ranks[1]; at++)
        trace += pow(ns_inner_product(own + at / ranks[1] * d.count,
                                      other + at % ranks[1] * d.count, d.count),
                     2);
    bool follows = is_large(trace, ranks[0] * ranks[1], &d, 2 * MIN_DEVIATIONS);
    free(own);
    free(other);
    free(d.rows);
    return follows;
}

bool ns_features_depend_on_label(const ns_observations *o, int value)
{
    return differ_by_group(o, value, BY_LABEL);
}

bool ns_features_depend_on_example(const ns_observations *o, int value)
{
    return differ_by_group(o, value, BY_PLACE) || follow_partner(o, value);
}
