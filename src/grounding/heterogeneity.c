#include "grounding/heterogeneity.h"

#include "cluster/orthonormal.h"
#include "core/memory.h"

#define PICTURES_A_COMPONENT 10
/* Of Pillai's trace above its mean under chance: in itself, and in deviations. */
#define LEAST_EXCESS 0.1
#define LEAST_DEVIATIONS 5

/* The rows read as the value. An object's other concepts change its looks too, so labels are
 * compared only within a stratum, which is a joint reading. */
typedef struct {
    int count, strata, groups;
    int32_t *rows, *stratum_of, *group_of;
} design;

static design gather(const ns_observations *o, int value)
{
    const ns_readings *train = &o->train;
    int concept = ns_concept_of(o, value);
    int64_t size = o->knowledge->diagram.label_size;
    design d = {.rows = NS_NEW(int32_t, train->rows),
                NS_NEW(int32_t, train->rows),
                NS_NEW(int32_t, train->rows)};
    ns_interner strata = {0}, groups = {0};
    for (int64_t row = 0; row < train->rows; row++) {
        int64_t example = row / train->objects;
        if (train->picture_of[row] == NS_PADDING || !train->explained[example] ||
            ns_read_as(o, train, row, concept) != value)
            continue;
        uint64_t joint =
            ns_hash(0, train->values + row * o->concepts, (size_t)o->concepts * sizeof(int32_t));
        uint64_t group = ns_hash(joint, train->labels + example * size, size * sizeof(int32_t));
        d.stratum_of[d.count] = ns_intern(&strata, &(int64_t){(int64_t)joint}, 1);
        d.group_of[d.count] = ns_intern(&groups, &(int64_t){(int64_t)group}, 1);
        d.rows[d.count++] = (int32_t)row;
    }
    d.strata = strata.count;
    d.groups = groups.count;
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

/* Pillai's trace V is the groups' share of the sum of squares, summed over p whitened components.
 * With h degrees of freedom between the groups and n in all, chance gives it the mean p h / n and
 * about the variance 2 p h / n². */
bool ns_looks_depend_on_label(const ns_observations *o, int value)
{
    design d = gather(o, value);
    int64_t count = d.count, freedom = d.count - d.strata, between = d.groups - d.strata, rank = 0;
    int64_t dims = between > 0 ? NS_MIN(o->dims, freedom / PICTURES_A_COMPONENT) : 0;
    double *basis = NS_NEW(double, (dims + 1) * count), *copy = basis + dims * count, trace = 0;
    for (int64_t component = 0; component < dims; component++) {
        double *x = basis + rank * count;
        for (int64_t i = 0; i < count; i++)
            x[i] = o->features[(int64_t)d.rows[i] * o->dims + component];
        double scale = ns_dot(x, x, count);
        centre(x, d.count, d.stratum_of, d.strata);
        if (!ns_orthonormalise(basis, rank, count, count, 1e-9 * scale))
            continue;
        rank++;
        trace += centre(memcpy(copy, x, (size_t)count * sizeof *x), d.count, d.group_of, d.groups);
    }
    free(basis);
    free(d.rows);
    free(d.stratum_of);
    free(d.group_of);
    if (rank == 0)
        return false;
    double terms = (double)(rank * between), excess = trace - terms / (double)freedom;
    return excess >= fmax(LEAST_EXCESS, LEAST_DEVIATIONS * sqrt(2 * terms) / (double)freedom);
}
