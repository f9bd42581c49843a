#include "grounding/search/linear_probe.h"

#include <stdlib.h>
#include <string.h>

#include "core/memory.h"

#define ITERATIONS 30
/* On whitened features the Hessian is at most ½ (Böhning, 1992), and far less near the optimum. */
#define STEP 3.0f
/* The precision of a weight's Gaussian prior. */
#define DECAY 2.0f

static void sum_gradients(const ns_search_sample *s, float *gradients)
{
    for (const ns_chunk *chunk = s->chunks; chunk < s->chunks + s->chunk_count; chunk++) {
        int64_t map = chunk->fold * ns_map_size(s);
        ns_chunk_classify(s, chunk, s->device.weights + map, ns_chunk_posteriors(s, chunk),
                          s->device.work);
        ns_chunk_accumulate(s, chunk, s->device.work, s->device.sums + map);
    }
    ns_collect_sums(s, NS_FOLDS, gradients);
}

/* Nesterov's method from 0, for a fixed number of steps, so that all candidates get the same. */
void ns_fit_probes(const ns_search_sample *sample, float *weights)
{
    ns_backend *backend = sample->context->backend;
    int64_t size = ns_map_size(sample), biases = size - ns_row_size(sample);
    size_t bytes = (size_t)(NS_FOLDS * size) * sizeof *weights;
    float *gradients = ns_alloc(1, bytes), *last = ns_alloc(1, bytes);
    int middle = sample->first_row[sample->examples / 2];
    backend->upload(backend, sample->device.weights, memset(weights, 0, bytes), bytes);
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        sum_gradients(sample, gradients);
        float momentum = (float)iteration / (float)(iteration + 3);
        for (int fold = 0; fold < NS_FOLDS; fold++) {
            float rows = (float)(fold == 0 ? middle : sample->rows - middle);
            float step = STEP / (rows + STEP * DECAY);
            for (int64_t i = 0, at = fold * size; i < size; i++, at++) {
                float next =
                    weights[at] - step * (gradients[at] + (i < biases ? DECAY : 0) * weights[at]);
                weights[at] = next + momentum * (next - last[at]);
                last[at] = next;
            }
        }
        backend->upload(backend, sample->device.weights, weights, bytes);
    }
    free(gradients);
    free(last);
}

void ns_probe_probs(const ns_search_sample *sample, const float *weights, const float *x, float *q)
{
    memset(q, 0, (size_t)sample->values * sizeof *q);
    for (int64_t d = 0; d < sample->inputs; d++) {
        for (int v = 0; v < sample->values; v++)
            q[v] += x[d] * weights[d * sample->values + v];
    }
    for (int c = 0; c < sample->concepts; c++) {
        float *own = q + ns_value_first(sample, c);
        int size = sample->knowledge->vocabulary.sizes[c];
        float top = own[ns_argmax(own, size)], sum = 0;
        for (int v = 0; v < size; v++)
            sum += own[v] = expf(own[v] - top);
        for (int v = 0; v < size; v++)
            own[v] /= sum;
    }
}
