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

int32_t *ns_pseudo_labels(const ns_context *context, const ns_knowledge *knowledge,
                          const ns_split *train, const ns_proxy *proxies, const int32_t *symbol_of)
{
    const ns_diagram *d = &knowledge->diagram;
    int32_t *assignments = NS_NEW(int32_t, train->examples * d->slots);
    ns_share share = ns_comm_share(context->host, train->examples);
#pragma omp parallel num_threads(context->backend->threads)
    {
        float *log_weights = NS_NEW(float, 2 * ((int64_t)d->width + d->nodes));
        float *marginals = log_weights + d->width, *below = marginals + d->width;
#pragma omp for
        for (int64_t example = share.begin; example < share.begin + share.count; example++) {
            const int32_t *label = train->labels + example * d->label_size;
            weigh_slots(knowledge, train, example, proxies, symbol_of, log_weights);
            ns_diagram_log_mass(d, log_weights, label, below);
            ns_diagram_marginals(d, log_weights, label, below, below + d->nodes, marginals);
            for (int slot = 0; slot < d->slots; slot++)
                assignments[example * d->slots + slot] = ns_argmax(
                    marginals + d->slot_first[slot], d->slot_first[slot + 1] - d->slot_first[slot]);
        }
        free(log_weights);
    }
    ns_comm_gather_shares(context->host, assignments, train->examples,
                          (size_t)d->slots * sizeof *assignments);
    return assignments;
}
