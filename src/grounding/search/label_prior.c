#include "grounding/search/label_prior.h"

#include <stdlib.h>
#include <string.h>

#include "core/intern.h"
#include "core/memory.h"
#include "logic/labels.h"

#define MIN_EXAMPLES 12
/* A label is fitted to at most so many of its examples, or so many edges of the diagram. */
#define MAX_EXAMPLES 1000
#define MAX_WALKED 500000
/* P(z | y) leans towards independent slots by so many examples. */
#define PRIOR_EXAMPLES 4
#define EM_ITERATIONS 12

/* The examples of one label. */
typedef struct {
    int count;
    int32_t *examples;
} group;

typedef struct {
    const ns_diagram *diagram;
    const int32_t *label;
    int slots, width; /* of the objects that are there */
    float *log_theta, *log_shares, *independent, *targets, *marginals, *weights, *below;
} fit;

static void find_marginals(const fit *f, const float *log_weights, float *marginals)
{
    ns_diagram_log_mass(f->diagram, log_weights, f->label, f->below);
    ns_diagram_marginals(f->diagram, log_weights, f->label, f->below, f->below + f->diagram->nodes,
                         marginals);
}

static void expect(const fit *f, const float *log_q, int64_t count)
{
    for (int at = 0; at < f->width; at++)
        f->targets[at] = PRIOR_EXAMPLES * f->independent[at];
    for (int64_t i = 0; i < count; i++) {
        for (int at = 0; at < f->width; at++)
            f->weights[at] =
                log_q[i * f->diagram->width + at] + f->log_theta[at] - f->log_shares[at];
        find_marginals(f, f->weights, f->marginals);
        for (int at = 0; at < f->width; at++)
            f->targets[at] += f->marginals[at];
    }
}

/* One sweep of iterative proportional fitting. */
static void maximise(const fit *f, int64_t count)
{
    const int32_t *first = f->diagram->slot_first;
    for (int slot = 0; slot < f->slots; slot++) {
        find_marginals(f, f->log_theta, f->marginals);
        for (int at = first[slot]; at < first[slot + 1]; at++)
            f->log_theta[at] += logf((f->targets[at] / (float)(count + PRIOR_EXAMPLES) + 1e-9f) /
                                     (f->marginals[at] + 1e-9f));
    }
}

static void fit_label(const ns_knowledge *knowledge, const int32_t *label, const float *log_q,
                      int64_t count, const float *shares, float *log_prior)
{
    const ns_diagram *d = &knowledge->diagram;
    int slots = ns_label_objects(knowledge, label) * knowledge->vocabulary.concepts;
    fit f = {d, label, slots, .width = d->slot_first[slots]};
    float *memory = NS_NEW(float, 6 * (int64_t)d->width + 2 * (int64_t)d->nodes);
    float **arrays[] = {&f.log_theta, &f.log_shares, &f.independent, &f.targets,
                        &f.marginals, &f.weights,    &f.below};
    for (int64_t i = 0; i < NS_COUNT(arrays); i++)
        *arrays[i] = memory + i * d->width;
    for (int at = 0; at < f.width; at++)
        f.log_theta[at] = f.log_shares[at] =
            logf(shares[at % d->slot_first[knowledge->vocabulary.concepts]] + 1e-6f);
    find_marginals(&f, f.log_theta, f.independent);
    for (int iteration = 0; iteration < EM_ITERATIONS; iteration++) {
        expect(&f, log_q, count);
        maximise(&f, count);
    }
    for (int slot = 0; slot < slots; slot++) {
        float *own = log_prior + d->slot_first[slot];
        int first = d->slot_first[slot], size = d->slot_first[slot + 1] - first;
        for (int v = 0; v < size; v++)
            own[v] = f.log_theta[first + v] - f.log_shares[first + v];
        float top = own[ns_argmax(own, size)];
        for (int v = 0; v < size; v++)
            own[v] -= top;
    }
    free(memory);
}

/* Fills label_of[examples], and returns groups[*count]. */
static group *group_by_label(const ns_split *train, int size, int32_t *label_of, int *count)
{
    ns_interner labels = {0};
    int64_t *tuple = NS_NEW(int64_t, size);
    for (int64_t example = 0; example < train->examples; example++) {
        for (int part = 0; part < size; part++)
            tuple[part] = train->labels[example * size + part];
        label_of[example] = ns_intern(&labels, tuple, size);
    }
    group *groups = NS_NEW(group, *count = labels.count);
    for (int32_t example = 0; example < train->examples; example++) {
        group *own = &groups[label_of[example]];
        NS_GROW(own->examples, own->count);
        own->examples[own->count++] = example;
    }
    ns_interner_free(&labels);
    free(tuple);
    return groups;
}

/* A file may be sorted, so a large group is sampled at random. */
static void fit_group(const ns_knowledge *knowledge, const ns_split *train, group own,
                      ns_log_prob_source q, const float *shares, float *log_prior)
{
    const ns_diagram *d = &knowledge->diagram;
    int64_t count = NS_MIN(own.count, NS_MIN(MAX_EXAMPLES, MAX_WALKED / d->edges));
    if (count < MIN_EXAMPLES)
        return;
    ns_shuffle(own.examples, own.count, 0);
    float *log_q = NS_NEW(float, count * d->width);
    for (int64_t i = 0; i < count; i++)
        q.read(q.self, own.examples[i], log_q + i * d->width);
    fit_label(knowledge, train->labels + (int64_t)own.examples[0] * d->label_size, log_q, count,
              shares, log_prior);
    free(log_q);
}

float *ns_fit_label_prior(const ns_context *context, const ns_knowledge *knowledge,
                          const ns_split *train, ns_log_prob_source q, const float *shares)
{
    int64_t width = knowledge->diagram.width;
    int32_t *label_of = NS_NEW(int32_t, train->examples);
    int labels;
    group *groups = group_by_label(train, knowledge->diagram.label_size, label_of, &labels);
    float *by_label = NS_NEW(float, labels *width);
    ns_share share = ns_comm_share(context->host, labels);
#pragma omp parallel for schedule(dynamic) num_threads(context->backend->threads)
    for (int64_t label = share.begin; label < share.begin + share.count; label++)
        fit_group(knowledge, train, groups[label], q, shares, by_label + label * width);
    ns_comm_gather_shares(context->host, by_label, labels, (size_t)width * sizeof(float));
    float *by_example = NS_NEW(float, train->examples *width);
    for (int64_t example = 0; example < train->examples; example++)
        memcpy(by_example + example * width, by_label + label_of[example] * width,
               (size_t)width * sizeof(float));
    for (int label = 0; label < labels; label++)
        free(groups[label].examples);
    free(groups);
    free(by_label);
    free(label_of);
    return by_example;
}
