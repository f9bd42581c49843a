#include "grounding/pseudo_labels.h"

#include <stdlib.h>

#include "core/memory.h"

#define LEAST_BELIEF 1e-6f

/* An absent object keeps the weight 1, and a concept label fixes its slot. */
static void weigh_slots(const ns_knowledge *knowledge, const ns_split *train, int64_t example,
                        const ns_proxy *proxies, const int32_t *symbol_of, float *log_weights)
{
    const ns_diagram *d = &knowledge->diagram;
    int concepts = knowledge->vocabulary.concepts;
    for (int slot = 0; slot < d->slots; slot++) {
        int64_t picture =
            train->picture_of[example * knowledge->vocabulary.objects + slot / concepts];
        int c = slot % concepts, size = proxies[c].clusters;
        int32_t given = train->given && picture != NS_PADDING ? train->given[picture * concepts + c]
                                                              : NS_UNKNOWN;
        for (int cluster = 0; cluster < size; cluster++) {
            int32_t value = symbol_of[d->slot_first[c] + cluster];
            float belief = picture == NS_PADDING ? 1
                           : given != NS_UNKNOWN
                               ? (float)(value == given)
                               : proxies[c].responsibilities[picture * size + cluster];
            log_weights[d->slot_first[slot] + value] = logf(belief + LEAST_BELIEF);
        }
    }
}

/* P(z_s = v | pictures, label) as [share.count][width]. */
static float *find_posteriors(const ns_context *context, const ns_knowledge *knowledge,
                              const ns_split *train, ns_share share, const ns_proxy *proxies,
                              const int32_t *symbol_of)
{
    const ns_diagram *d = &knowledge->diagram;
    float *posteriors = NS_NEW(float, share.count * d->width);
#pragma omp parallel num_threads(context->backend->threads)
    {
        float *log_weights = NS_NEW(float, d->width + 2 * (int64_t)d->nodes);
        float *below = log_weights + d->width;
#pragma omp for
        for (int64_t i = 0; i < share.count; i++) {
            const int32_t *label = train->labels + (share.begin + i) * d->label_size;
            weigh_slots(knowledge, train, share.begin + i, proxies, symbol_of, log_weights);
            ns_diagram_log_mass(d, log_weights, label, below);
            ns_diagram_marginals(d, log_weights, label, below, below + d->nodes,
                                 posteriors + i * d->width);
        }
        free(log_weights);
    }
    return posteriors;
}

/* From sums over this rank's examples to means over all. A picture in no example stays at 0. */
static void take_means(ns_comm *host, ns_proxy *proxy)
{
    int size = proxy->clusters;
    host->all_reduce(host, proxy->responsibilities, proxy->pictures * size, NS_F32);
    double sums[NS_MOST_SYMBOLS] = {0}, total = 0;
    for (int64_t picture = 0; picture < proxy->pictures; picture++) {
        float *own = proxy->responsibilities + picture * size, shown = 0;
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
    ns_pseudo_labels out = {NS_NEW(int32_t, train->examples * d->slots), concepts,
                            NS_NEW(ns_proxy, concepts)};
    for (int c = 0; c < concepts; c++)
        out.proxies[c] = ns_proxy_new(proxies[c].clusters, proxies[c].pictures, 0);
    ns_share share = ns_comm_share(context->host, train->examples);
    float *posteriors = find_posteriors(context, knowledge, train, share, proxies, symbol_of);
    for (int64_t i = 0; i < share.count * d->slots; i++) {
        int64_t at = share.begin * d->slots + i, picture = train->picture_of[at / concepts];
        const float *own = posteriors + i / d->slots * d->width + d->slot_first[i % d->slots];
        const ns_proxy *proxy = &out.proxies[i % concepts];
        out.assignments[at] = ns_argmax(own, proxy->clusters);
        for (int v = 0; v < proxy->clusters && picture != NS_PADDING; v++)
            proxy->responsibilities[picture * proxy->clusters + v] += own[v];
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
    *labels = (ns_pseudo_labels){0};
}
