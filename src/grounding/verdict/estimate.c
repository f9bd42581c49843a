#include "grounding/verdict/estimate.h"

#include "core/memory.h"

#define DEVIATIONS 2.576
#define MIN_LABELS 10
/* Of the hidden images, the share whose reading has a withheld label. */
#define MIN_COVERED 0.7
/* A reading's residual leans towards that of all by so many labels. */
#define POOLING 4
#define MAX_TEMPERATURE 32

/* Wilson's interval with a continuity correction, for a share p of n, rounded outwards. */
static ns_estimate wilson(double p, double n)
{
    double bounds[2], z2 = DEVIATIONS * DEVIATIONS;
    for (int side = 0; side < 2; side++) {
        double sign = 2 * side - 1, moved = fmin(1, fmax(0, p + sign / (2 * n)));
        bounds[side] = (moved + z2 / (2 * n) +
                        sign * DEVIATIONS * sqrt(moved * (1 - moved) / n + z2 / (4 * n * n))) /
                       (1 + z2 / n);
    }
    return (ns_estimate){p, fmax(0, floor(1000 * bounds[0]) / 1000),
                         fmin(1, ceil(1000 * bounds[1]) / 1000)};
}

/* Errors that the labels leave open count as a smaller sample. */
ns_estimate ns_estimate_by_labels(const ns_error_model *errors)
{
    double n = fmax(1, errors->images), p = 1 - errors->error;
    double sampling = (p * (1 - p) + 1 / n) / n;
    return wilson(p, n * sampling / (sampling + errors->error_variance));
}

/* The mean of k recalls has the variance of a share of k² / Σ 1 / n_v images. */
ns_estimate ns_estimate_balanced(const ns_observations *o, const ns_error_model *errors,
                                 const bool *used)
{
    double recalls = 0, inverse_counts = 0, values = 0;
    for (int v = 0; v < o->values; v++) {
        int concept = ns_concept_of(o, v);
        double count = 0;
        for (int read = 0; read < o->knowledge->vocabulary.sizes[concept]; read++)
            count += errors->confusion[v][read];
        if (!used[v] || count == 0)
            continue;
        recalls += errors->confusion[v][v - ns_value_at(o, concept, 0)] / count;
        inverse_counts += 1 / count;
        values++;
    }
    return wilson(recalls / values, fmin(errors->images, values * values / inverse_counts));
}

static double tempered_confidence(const ns_observations *o, const ns_readings *readings, int64_t at,
                                  double temperature)
{
    int c = (int)(at % o->concepts);
    const float *log_q = readings->log_q + at / o->concepts * o->values + ns_value_at(o, c, 0);
    double sum = 0;
    for (int v = 0; v < o->knowledge->vocabulary.sizes[c]; v++)
        sum += exp((log_q[v] - log_q[readings->values[at]]) / temperature);
    return 1 / sum;
}

/* The hidden value that a withheld label's image is read as, or NS_UNKNOWN. */
static int measured_reading(const ns_observations *o, const bool *hidden, int64_t at)
{
    int read = ns_read_as(o, &o->labelled, at / o->concepts, (int)(at % o->concepts));
    return o->withheld[at / o->concepts] && o->answers[at] != NS_UNKNOWN && hidden[read]
               ? read
               : NS_UNKNOWN;
}

/* The one at which the confidences have the least Brier score on the withheld labels. */
static double fit_temperature(const ns_observations *o, const bool *hidden)
{
    double best = 1, least = INFINITY;
    for (int temperature = 1; temperature <= MAX_TEMPERATURE; temperature *= 2) {
        double score = 0;
        for (int64_t at = 0; at < (int64_t)o->labelled.rows * o->concepts; at++) {
            if (measured_reading(o, hidden, at) != NS_UNKNOWN)
                score += pow((o->answers[at] == o->labelled.values[at]) -
                                 tempered_confidence(o, &o->labelled, at, temperature),
                             2);
        }
        best = score < least ? temperature : best;
        least = fmin(least, score);
    }
    return best;
}

typedef struct {
    double images, confidence; /* sums over training */
    double labels, residual;   /* sums over the withheld labels of right − confidence */
} stratum;

static stratum *fill_strata(const ns_observations *o, const bool *hidden)
{
    stratum *strata = NS_NEW(stratum, o->values);
    double temperature = fit_temperature(o, hidden);
    for (int64_t at = 0; at < (int64_t)o->train.rows * o->concepts; at++) {
        if (o->train.image_of[at / o->concepts] == NS_PADDING)
            continue;
        stratum *own = &strata[ns_read_as(o, &o->train, at / o->concepts, (int)(at % o->concepts))];
        own->images++;
        own->confidence += tempered_confidence(o, &o->train, at, temperature);
    }
    for (int64_t at = 0; at < (int64_t)o->labelled.rows * o->concepts; at++) {
        int read = measured_reading(o, hidden, at);
        if (read == NS_UNKNOWN)
            continue;
        strata[read].labels++;
        strata[read].residual += (o->answers[at] == o->labelled.values[at]) -
                                 tempered_confidence(o, &o->labelled, at, temperature);
    }
    return strata;
}

/* A difference estimator: the mean confidence over all images, plus its mean error on the
 * labelled ones, reading by reading. So labels that favour some values or clear images bias it
 * less than they would a plain share. */
bool ns_estimate_by_concept_labels(ns_estimate *estimate, const ns_observations *o,
                                   const ns_error_model *errors, const bool *hidden)
{
    stratum *strata = fill_strata(o, hidden), all = {0};
    double images = 0, covered = 0, right = 0;
    for (int v = 0; v < o->values; v++) {
        images += strata[v].images;
        all.images += hidden[v] * strata[v].images;
        covered += strata[v].labels > 0 ? strata[v].images : 0;
        all.labels += strata[v].labels;
        all.residual += strata[v].residual;
    }
    for (int v = 0; v < o->values && all.labels > 0; v++) {
        double residual = (strata[v].residual + POOLING * all.residual / all.labels) /
                          (strata[v].labels + POOLING);
        right += hidden[v] * (strata[v].confidence + strata[v].images * residual);
    }
    free(strata);
    if (all.labels < MIN_LABELS || covered < MIN_COVERED * all.images)
        return false;
    ns_estimate shown = ns_estimate_by_labels(errors);
    ns_estimate within = wilson(fmin(1, fmax(0, right / all.images)), all.labels);
    double share = all.images / images, value = shown.value * (1 - share * (1 - within.value));
    *estimate = (ns_estimate){
        value, fmax(0, value - hypot(shown.value - shown.low, share * (within.value - within.low))),
        fmin(1, value + hypot(shown.high - shown.value, share * (within.high - within.value)))};
    return true;
}
