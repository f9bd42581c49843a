#include "grounding/search/pseudo_labels.h"

#include <stdlib.h>

#include "core/memory.h"
#include "grounding/search/label_prior.h"

#define MIN_PROB 1e-6f

typedef struct {
    const ns_knowledge *knowledge;
    const ns_split *train;
    const ns_proxy *proxies;
    const int32_t *symbol_of;
    int threads;
} grounding;

/* An absent object keeps the weight 1, and a concept label fixes its slot. */
static void read_probs(const void *self, int64_t example, float *log_q)
{
    const grounding *g = self;
    const ns_diagram *d = &g->knowledge->diagram;
    int objects = g->knowledge->vocabulary.objects, concepts = g->knowledge->vocabulary.concepts;
    for (int slot = 0; slot < d->slots; slot++) {
        int64_t image = g->train->image_of[example * objects + slot / concepts];
        int c = slot % concepts, size = g->proxies[c].clusters;
        int32_t given = g->train->given && image != NS_PADDING
                            ? g->train->given[image * concepts + c]
                            : NS_UNKNOWN;
        for (int cluster = 0; cluster < size; cluster++) {
            int32_t value = g->symbol_of[d->slot_first[c] + cluster];
            float prob = image == NS_PADDING ? 1
                         : given != NS_UNKNOWN
                             ? (float)(value == given)
                             : g->proxies[c].responsibilities[image * size + cluster];
            log_q[d->slot_first[slot] + value] = logf(prob + MIN_PROB);
        }
    }
}

static float *fit_prior(const ns_context *context, const grounding *g)
{
    float shares[NS_MAX_SOURCES];
    for (int c = 0; c < g->knowledge->vocabulary.concepts; c++) {
        int first = g->knowledge->diagram.slot_first[c];
        for (int cluster = 0; cluster < g->proxies[c].clusters; cluster++)
            shares[first + g->symbol_of[first + cluster]] = g->proxies[c].weights[cluster];
    }
    return ns_fit_label_prior(context, g->knowledge, g->train, (ns_log_prob_source){read_probs, g},
                              shares);
}

/* P(z_s = v | images, label) as [share.count][width]. */
static float *find_posteriors(const grounding *g, ns_share share, const float *log_priors)
{
    const ns_diagram *d = &g->knowledge->diagram;
    float *posteriors = NS_NEW(float, share.count * d->width);
#pragma omp parallel num_threads(g->threads)
    {
        float *log_weights = NS_NEW(float, d->width + 2 * (int64_t)d->nodes);
        float *below = log_weights + d->width;
#pragma omp for
        for (int64_t example = share.begin; example < share.begin + share.count; example++) {
            const int32_t *label = g->train->labels + example * d->label_size;
            read_probs(g, example, log_weights);
            for (int at = 0; at < d->width; at++)
                log_weights[at] += log_priors[example * d->width + at];
            ns_diagram_log_mass(d, log_weights, label, below);
            ns_diagram_marginals(d, log_weights, label, below, below + d->nodes,
                                 posteriors + (example - share.begin) * d->width);
        }
        free(log_weights);
    }
    return posteriors;
}

/* From sums over this rank's examples to means over all. An image in no example stays at 0. */
static void take_means(ns_comm *host, ns_proxy *proxy)
{
    int size = proxy->clusters;
    host->all_reduce(host, proxy->responsibilities, proxy->images * size, NS_F32);
    double sums[NS_MAX_SYMBOLS] = {0}, total = 0;
    for (int64_t image = 0; image < proxy->images; image++) {
        float *own = proxy->responsibilities + image * size, shown = 0;
        for (int v = 0; v < size; v++)
            shown += own[v];
        for (int v = 0; v < size && shown > 0; v++) {
            sums[v] += own[v];
            own[v] /= shown;
        }
        total += shown;
    }
    for (int v = 0; v < size; v++)
        proxy->weights[v] = (float)(sums[v] / total);
}

ns_pseudo_labels ns_infer_pseudo_labels(const ns_context *context, const ns_knowledge *knowledge,
                                        const ns_split *train, const ns_proxy *proxies,
                                        const int32_t *symbol_of)
{
    const ns_diagram *d = &knowledge->diagram;
    int concepts = knowledge->vocabulary.concepts;
    grounding g = {knowledge, train, proxies, symbol_of, context->backend->threads};
    ns_pseudo_labels out = {NS_NEW(int32_t, train->examples * d->slots), fit_prior(context, &g),
                            concepts, NS_NEW(ns_proxy, concepts)};
    for (int c = 0; c < concepts; c++)
        out.proxies[c] = ns_proxy_new(proxies[c].clusters, proxies[c].images, 0);
    ns_share share = ns_comm_share(context->host, train->examples);
    float *posteriors = find_posteriors(&g, share, out.log_priors);
    for (int64_t i = 0; i < share.count * d->slots; i++) {
        int64_t at = share.begin * d->slots + i, image = train->image_of[at / concepts];
        const float *own = posteriors + i / d->slots * d->width + d->slot_first[i % d->slots];
        const ns_proxy *proxy = &out.proxies[i % concepts];
        out.assignments[at] = ns_argmax(own, proxy->clusters);
        for (int v = 0; v < proxy->clusters && image != NS_PADDING; v++)
            proxy->responsibilities[image * proxy->clusters + v] += own[v];
    }
    free(posteriors);
    ns_comm_gather_shares(context->host, out.assignments, train->examples,
                          (size_t)d->slots * sizeof *out.assignments);
    for (int c = 0; c < concepts; c++)
        take_means(context->host, &out.proxies[c]);
    return out;
}

void ns_pseudo_labels_free(ns_pseudo_labels *labels)
{
    for (int c = 0; c < labels->concepts; c++)
        ns_proxy_free(&labels->proxies[c]);
    free(labels->proxies);
    free(labels->assignments);
    free(labels->log_priors);
    *labels = (ns_pseudo_labels){0};
}
