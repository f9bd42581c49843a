/* Losses and samplers over the knowledge diagram. Every grid is examples × 1. */
#ifndef NS_KERNELS_LOGIC_H
#define NS_KERNELS_LOGIC_H

#include "kernels/diagram.h"

/* In slot 0 of a stored assignment: the example has none. */
#define NS_UNASSIGNED (-1)

typedef struct {
    ns_diagram diagram;
    const ns_step_state *step;
    const int32_t *examples; /* [rows] */
    const int32_t *labels;   /* [all examples][label_size] */
    const float *log_q;      /* [rows][width] */
} ns_logic_batch;

/* L = −ln P(y), and ∂L/∂ln q = −P(z_s = v | y). */
typedef struct {
    ns_logic_batch batch;
    float *scratch; /* [rows][2 nodes] */
    float *loss, *grad;
} ns_semantic_loss_args;

NS_KERNEL(semantic_loss)
{
    const ns_diagram *d = &a->batch.diagram;
    int64_t example = a->batch.examples[row];
    float *grad = a->grad + row * d->width, scale = -a->batch.step->mean_scale;
    if (example == NS_PADDING) {
        a->loss[row] = 0.0f;
        for (int at = 0; at < d->width; at++)
            grad[at] = 0.0f;
        return;
    }
    const int32_t *label = a->batch.labels + example * d->label_size;
    const float *log_q = a->batch.log_q + row * d->width;
    float *below = a->scratch + row * 2 * d->nodes;
    a->loss[row] = scale * ns_diagram_log_mass(d, log_q, label, below);
    ns_diagram_marginals(d, log_q, label, below, below + d->nodes, grad);
    for (int at = 0; at < d->width; at++)
        grad[at] *= scale;
}

/* E(z) = −(1/n) Σ_s ln q_s(z_s) */
NS_PORTABLE float ns_assignment_energy(const ns_diagram *d, const float *log_q, const int32_t *z)
{
    float sum = 0.0f;
    for (int slot = 0; slot < d->slots; slot++)
        sum += log_q[d->slot_first[slot] + z[slot]];
    return -sum / (float)d->slots;
}

/* L = E(z) for the example's stored assignment. */
typedef struct {
    ns_logic_batch batch;
    const int32_t *assignments; /* [all examples][slots] */
    float *loss, *grad;
} ns_assignment_loss_args;

NS_KERNEL(assignment_loss)
{
    const ns_diagram *d = &a->batch.diagram;
    int64_t example = a->batch.examples[row];
    float *grad = a->grad + row * d->width, scale = a->batch.step->mean_scale;
    a->loss[row] = 0.0f;
    for (int at = 0; at < d->width; at++)
        grad[at] = 0.0f;
    if (example == NS_PADDING || a->assignments[example * d->slots] == NS_UNASSIGNED)
        return;
    const int32_t *z = a->assignments + example * d->slots;
    a->loss[row] = scale * ns_assignment_energy(d, a->batch.log_q + row * d->width, z);
    for (int slot = 0; slot < d->slots; slot++)
        grad[d->slot_first[slot] + z[slot]] = -scale / (float)d->slots;
}

/* Stores each example's most probable assignment if it has the label, and none otherwise. */
typedef struct {
    ns_logic_batch batch;
    int32_t *assignments; /* [all examples][slots] */
} ns_feasible_argmax_args;

NS_KERNEL(feasible_argmax)
{
    const ns_diagram *d = &a->batch.diagram;
    int64_t example = a->batch.examples[row];
    if (example == NS_PADDING)
        return;
    int32_t *z = a->assignments + example * d->slots;
    for (int slot = 0; slot < d->slots; slot++)
        z[slot] = ns_argmax(a->batch.log_q + row * d->width + d->slot_first[slot],
                            d->slot_first[slot + 1] - d->slot_first[slot]);
    if (!ns_diagram_holds(d, z, a->batch.labels + example * d->label_size))
        z[0] = NS_UNASSIGNED;
}

/* Metropolis-Hastings among the assignments that have the label, with target exp(−E(z) / T). */
typedef struct {
    ns_logic_batch batch;
    int steps;
    int dropped;          /* slots that a proposal solves for, beside the one it changes */
    int accept_all;       /* the warm-up's walk, which ignores the classifier */
    int start_informed;   /* an unassigned chain starts from q(z | y), not uniformly */
    float *scratch;       /* [rows][nodes + width] */
    int32_t *proposals;   /* [rows][slots], scratch */
    int32_t *assignments; /* [all examples][slots] */
} ns_advance_chains_args;

/* This share of proposals is uniform over all feasible assignments, which connects them. */
#define NS_JUMP_SHARE 0.1f
#define NS_ANY_VALUE (-1)

/* With weights of 1 and 0, the diagram counts completions and draws one uniformly. */
NS_PORTABLE void ns_allow_value(const ns_diagram *d, float *log_weights, int slot, int value)
{
    for (int at = d->slot_first[slot]; at < d->slot_first[slot + 1]; at++)
        log_weights[at] =
            value == NS_ANY_VALUE || value == at - d->slot_first[slot] ? 0.0f : -INFINITY;
}

NS_PORTABLE void ns_draw_uniformly(const ns_diagram *d, const int32_t *label, float *below,
                                   float *allowed, ns_random *random, int32_t *z)
{
    for (int at = 0; at < d->width; at++)
        allowed[at] = 0.0f;
    ns_diagram_log_mass(d, allowed, label, below);
    ns_diagram_sample(d, allowed, label, below, random, z);
}

/* Redraws one slot and solves for `dropped` others. Returns the Hastings term ln(N′ / N), where N
 * and N′ count the completions before and after; −∞ if there is no proposal. */
NS_PORTABLE float ns_propose_change(const ns_diagram *d, const int32_t *label, const int32_t *z,
                                    int dropped, float *below, float *allowed, ns_random *random,
                                    int32_t *proposal)
{
    int changed = ns_random_below(random, d->slots), candidates = d->slots - 1;
    for (int slot = 0; slot < d->slots; slot++) {
        int drop = slot != changed && ns_random_below(random, candidates--) < dropped;
        dropped -= drop;
        ns_allow_value(d, allowed, slot, drop ? NS_ANY_VALUE : z[slot]);
    }
    float log_before = ns_diagram_log_mass(d, allowed, label, below);
    int values = d->slot_first[changed + 1] - d->slot_first[changed];
    ns_allow_value(d, allowed, changed, ns_random_below(random, values));
    float log_after = ns_diagram_log_mass(d, allowed, label, below);
    if (log_after == -INFINITY)
        return -INFINITY;
    ns_diagram_sample(d, allowed, label, below, random, proposal);
    return log_after - log_before;
}

NS_KERNEL(advance_chains)
{
    const ns_diagram *d = &a->batch.diagram;
    int64_t example = a->batch.examples[row];
    if (example == NS_PADDING)
        return;
    const int32_t *label = a->batch.labels + example * d->label_size;
    const float *log_q = a->batch.log_q + row * d->width;
    float *below = a->scratch + row * (d->nodes + d->width), *allowed = below + d->nodes;
    int32_t *z = a->assignments + example * d->slots, *proposal = a->proposals + row * d->slots;
    ns_random random = {ns_subkey(ns_subkey(a->batch.step->key, NS_FOR_SAMPLER), (uint64_t)example),
                        0};

    if (z[0] == NS_UNASSIGNED && a->start_informed) {
        ns_diagram_log_mass(d, log_q, label, below);
        ns_diagram_sample(d, log_q, label, below, &random, z);
    } else if (z[0] == NS_UNASSIGNED) {
        ns_draw_uniformly(d, label, below, allowed, &random, z);
    }
    for (int step = 0; step < a->steps; step++) {
        float log_ratio = 0.0f;
        if (ns_random_unit(&random) < NS_JUMP_SHARE)
            ns_draw_uniformly(d, label, below, allowed, &random, proposal);
        else
            log_ratio =
                ns_propose_change(d, label, z, a->dropped, below, allowed, &random, proposal);
        if (log_ratio == -INFINITY)
            continue;
        log_ratio +=
            (ns_assignment_energy(d, log_q, z) - ns_assignment_energy(d, log_q, proposal)) /
            a->batch.step->temperature;
        if (ns_random_unit(&random) < expf(log_ratio) || a->accept_all) {
            for (int slot = 0; slot < d->slots; slot++)
                z[slot] = proposal[slot];
        }
    }
}

#endif
