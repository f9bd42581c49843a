#include "grounding/search/guided_mixture.h"

#include <stdlib.h>
#include <string.h>

#include "core/memory.h"

/* Beside a weight of 1 for the value that a start reads. */
#define START_SMOOTHING 0.02f
#define MIN_PROB 1e-6f
/* Of the features' variance, which is 1. */
#define RIDGE 0.01f
/* A concept label counts as so many images in its value's mean, while all of them together count
 * for at most a quarter of the rows. */
#define LABEL_WEIGHT 20.0f

/* One number for each mixture. */
typedef float lanes __attribute__((vector_size(NS_MIXTURES * sizeof(float)), aligned(4)));

typedef struct {
    const ns_search_sample *sample;
    int64_t dims;
    float *second_moment; /* [dims][dims], the lower half */
    float *labelled_sums; /* [inputs][values] */
    lanes *sums;  /* [inputs][values] Σ_rows x · posterior; the last input gives the counts */
    lanes *means; /* [values][dims] */
    lanes *covariance; /* [dims][dims], the lower half */
    lanes *weights;    /* [inputs][values] */
} m_step;

static void sum_labelled(m_step *m)
{
    const ns_search_sample *s = m->sample;
    const ns_labelled *labelled = &s->labelled;
    for (int64_t at = 0; at < (int64_t)labelled->count * s->concepts; at++) {
        if (labelled->values[at] == NS_UNKNOWN)
            continue;
        float weight = NS_MIN(LABEL_WEIGHT, 0.25f * (float)s->rows / (float)labelled->count);
        int value = ns_value_first(s, (int)(at % s->concepts)) + labelled->values[at];
        for (int64_t d = 0; d < s->inputs; d++)
            m->labelled_sums[d * s->values + value] +=
                weight * labelled->x[at / s->concepts * s->inputs + d];
    }
}

static m_step m_step_new(const ns_search_sample *s)
{
    int64_t dims = s->inputs - 1, size = (int64_t)s->inputs * s->values;
    m_step m = {s,
                dims,
                s->second_moment,
                NS_NEW(float, size),
                NS_NEW(lanes, size),
                NS_NEW(lanes, s->values * dims),
                NS_NEW(lanes, dims * dims),
                NS_NEW(lanes, size)};
    sum_labelled(&m);
    return m;
}

static void m_step_free(m_step *m)
{
    free(m->labelled_sums);
    free(m->sums);
    free(m->means);
    free(m->covariance);
    free(m->weights);
}

/* Σ = E[x xᵀ] − Σ_v π_v m_v m_vᵀ, with m_v the mean of the rows alone. */
static void estimate(const m_step *m, int first, int end)
{
    int64_t dims = m->dims, values = m->sample->values;
    const lanes *counts = m->sums + dims * values;
    for (int64_t i = 0; i < dims; i++) {
        for (int64_t j = 0; j <= i; j++)
            m->covariance[i * dims + j] =
                (lanes){0} + m->second_moment[i * dims + j] + (i == j ? RIDGE : 0);
    }
    for (int v = first; v < end; v++) {
        lanes scale = 1 / ((counts[v] + 1) * (float)m->sample->rows);
        lanes count = counts[v] + 1 + m->labelled_sums[dims * values + v];
        for (int64_t i = 0; i < dims; i++) {
            lanes own = m->sums[i * values + v] * scale;
            m->means[v * dims + i] =
                (m->sums[i * values + v] + m->labelled_sums[i * values + v]) / count;
            for (int64_t j = 0; j <= i; j++)
                m->covariance[i * dims + j] -= own * m->sums[j * values + v];
        }
    }
}

/* Σ = L Lᵀ in place, with the diagonal inverted. */
static void factor(lanes *a, int64_t dims)
{
    for (int64_t i = 0; i < dims; i++) {
        for (int64_t j = 0; j <= i; j++) {
            lanes rest = a[i * dims + j];
            for (int64_t k = 0; k < j; k++)
                rest -= a[i * dims + k] * a[j * dims + k];
            if (j < i)
                a[i * dims + j] = rest * a[j * dims + j];
            for (int lane = 0; j == i && lane < NS_MIXTURES; lane++)
                a[i * dims + i][lane] = 1 / sqrtf(fmaxf(rest[lane], RIDGE));
        }
    }
}

/* ln π_v N(x; μ_v, Σ) = x · Σ⁻¹ μ_v − ½ μ_v · Σ⁻¹ μ_v + ln π_v + what all values share. */
static void linearise(const m_step *m, int v, bool early)
{
    int64_t dims = m->dims, values = m->sample->values;
    const lanes *l = m->covariance;
    lanes *u = m->means + v * dims, *bias = &m->weights[dims * values + v];
    for (int lane = 0; lane < NS_MIXTURES; lane++)
        (*bias)[lane] = early && lane % 2 ? 0 : logf(m->sums[dims * values + v][lane] + 1);
    for (int64_t i = 0; i < dims; i++) {
        for (int64_t k = 0; k < i; k++)
            u[i] -= l[i * dims + k] * u[k];
        u[i] *= l[i * dims + i];
        *bias -= 0.5f * u[i] * u[i];
    }
    for (int64_t i = dims - 1; i >= 0; i--) {
        lanes w = m->weights[i * values + v] = u[i] * l[i * dims + i];
        for (int64_t k = 0; k < i; k++)
            u[k] -= l[i * dims + k] * w;
    }
}

/* Early on, every other mixture has even weights π, under which no value dies out. */
static void maximise(const m_step *m, bool early)
{
    const ns_search_sample *s = m->sample;
    ns_collect_sums(s, 1, (float *)m->sums);
    for (int c = 0; c < s->concepts; c++) {
        int first = ns_value_first(s, c), end = ns_value_first(s, c + 1);
        estimate(m, first, end);
        factor(m->covariance, m->dims);
        for (int v = first; v < end; v++)
            linearise(m, v, early);
    }
    ns_backend *backend = s->context->backend;
    backend->upload(backend, s->device.weights, m->weights, ns_map_size(s) * sizeof(float));
}

/* From the start's weights in device.posteriors, or else from the mixtures in device.weights. */
static void expect(const ns_search_sample *s, bool from_start, bool sums)
{
    ns_backend *backend = s->context->backend;
    for (const ns_chunk *chunk = s->chunks; chunk < s->chunks + s->chunk_count; chunk++) {
        ns_circuit_posteriors_args args = ns_chunk_circuits(s, chunk);
        args.probs = args.posteriors = ns_chunk_posteriors(s, chunk);
        args.floor = MIN_PROB;
        if (!from_start)
            ns_chunk_classify(s, chunk, s->device.weights, NULL, args.posteriors);
        backend->circuit_posteriors(backend, &args, chunk->examples, 1);
        if (sums)
            ns_chunk_accumulate(s, chunk, args.posteriors, s->device.sums);
    }
}

static void upload_start(const ns_search_sample *s, const int16_t *readings)
{
    int64_t count = s->own.rows * ns_row_size(s), slots = (int64_t)s->rows * s->concepts;
    float *probs = NS_NEW(float, count);
    for (int64_t at = 0; at < count; at++)
        probs[at] = START_SMOOTHING;
    for (int64_t row = 0; row < s->own.rows; row++) {
        for (int c = 0; c < s->concepts; c++) {
            const int16_t *read = readings + (s->own.first_row + row) * s->concepts + c;
            float *own = probs + (row * s->values + ns_value_first(s, c)) * NS_MIXTURES;
            for (int lane = 0; lane < NS_MIXTURES; lane++) {
                if (read[lane * slots] != NS_UNKNOWN)
                    own[read[lane * slots] * NS_MIXTURES + lane] = 1;
            }
        }
    }
    ns_backend *backend = s->context->backend;
    backend->upload(backend, s->device.posteriors, probs, (size_t)count * sizeof *probs);
    free(probs);
}

void ns_fit_guided_mixtures(const ns_search_sample *sample, const int16_t *readings, int iterations)
{
    m_step m = m_step_new(sample);
    upload_start(sample, readings);
    expect(sample, true, iterations > 0);
    for (int left = iterations; left > 0; left--) {
        maximise(&m, left > iterations / 3);
        expect(sample, false, left > 1);
    }
    m_step_free(&m);
}
