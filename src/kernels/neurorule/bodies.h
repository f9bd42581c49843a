/* The bodies t_body of rules of one shape, hop by hop: Eqs. (8) and (9), in the notation of
 * neurorule/forward.h. Grids are pairs × rules unless stated.
 *
 *   B₁(s, y) = U₀(s) A₁(s, y) U₁(y), times A₂(s, y) in a pair rule
 *   B_l(s, y) = ∃_x [B_{l−1}(s, x) A_l(x, y)] U_l(y),   B_l(s, s) = 0,   t_body = the last B
 *
 * Gradients travel as flows, ∂loss/∂ ln value, which a hop splits among its paths.
 *
 * With pruning, x ranges over the entities that are paired with both s and y. So a hop costs the
 * kept pairs times an entity's partners.
 *
 * Without it, chains also have a matrix form, which each back end has its own kernels for. With
 * M_l(x, y) = (A_l(x, y) U_l(y))^(1/τ), and U₀ folded into M₁, a body is the τ-th power of the
 * product M₁ … M_k whose diagonal is cleared after each factor. The powers need a double's range.
 */
#ifndef NS_KERNELS_NEURORULE_BODIES_H
#define NS_KERNELS_NEURORULE_BODIES_H

#include <stdbool.h>

#include "kernels/neurorule/scenes.h"
#include "kernels/team.h"

/* A value below this counts as false, and gets no gradient. */
#define NS_FALSE 1e-30f
/* So does a product in the matrix form whose binary exponent is this or less. */
#define NS_MIN_EXPONENT (-963)

typedef enum {
    NS_EXISTS_POWER, /* (Σ v^(1/τ))^τ: Eq. (9) on ln v, so that false stays 0 */
    NS_EXISTS_LITERAL, /* τ ln Σ exp(v / τ): Eq. (9) as printed, which overshoots by up to τ ln N */
    NS_EXISTS_MAXIMUM, /* Eq. (8) exactly. It has no backward pass, so soft rules cannot use it */
} ns_existential;
#define NS_EXISTENTIAL_NAMES "power, literal"

typedef struct {
    ns_scene_layout layout;
    int rules;
    int hops; /* 1 for pair rules, which have two atoms all the same */
    ns_existential exists;
    const ns_step_state *step; /* τ is its temperature */
    const float *atoms;        /* [pairs][max(hops, 2)][rules] */
    const float *guards;       /* [entities][hops + 1][rules] */
    float *bodies;             /* [pairs][rules] */
    float *workspace; /* [ns_workspace_matrices][pairs][rules]; a back end need not touch it */

    /* The backward pass overwrites all four. */
    float *body_grad, *atom_grad, *guard_grad;
    float *spare; /* [pairs][rules] */
} ns_bodies_args;

/* The backward pass needs the arguments and the workspace as the forward pass left them. */
typedef ns_bodies_args ns_bodies_grad_args;

NS_PORTABLE bool ns_has_matrix_form(const ns_bodies_args *of)
{
    return of->hops > 1 && of->exists != NS_EXISTS_LITERAL && !of->layout.pruned;
}

/* The factors and the products of the matrix form, or else B₁ to B_{hops−1} and the sums
 * inside an existential. */
NS_PORTABLE int ns_workspace_matrices(const ns_bodies_args *of)
{
    return ns_has_matrix_form(of) ? 2 * of->hops - 1 : of->hops > 1 ? of->hops : 0;
}

typedef struct {
    ns_bodies_args of;
    int hop;             /* l, from 1 */
    const float *before; /* B_{l−1} */
    float *after;        /* B_l */
    float *flow_before, *flow_after;
    float *sums;
} ns_hop_args;

typedef ns_hop_args ns_first_hop_args, ns_body_grad_args, ns_hop_grad_args, ns_first_hop_grad_args,
    ns_guard_grad_args;

NS_PORTABLE int64_t ns_atom_place(const ns_bodies_args *of, int64_t pair, int slot, int rule)
{
    return (pair * (of->hops > 1 ? of->hops : 2) + slot) * of->rules + rule;
}

NS_PORTABLE int64_t ns_guard_place(const ns_bodies_args *of, int64_t entity, int guard, int rule)
{
    return (entity * (of->hops + 1) + guard) * of->rules + rule;
}

NS_PORTABLE float ns_grad_of_flow(float flow, float value)
{
    return value > NS_FALSE ? flow / value : 0.0f;
}

/* What a path of value v adds to the sum inside an existential, beside one of value `unit`. */
NS_PORTABLE float ns_path_term(bool literal, float sharpness, float v, float unit)
{
    if (literal)
        return ns_fast_exp((v - unit) * sharpness);
    return v > NS_FALSE ? ns_fast_exp(ns_fast_log(v / unit) * sharpness) : 0.0f;
}

NS_KERNEL(first_hop)
{
    const ns_bodies_args *of = &a->of;
    ns_pair_place at = of->layout.places[row];
    float second = of->atoms[ns_atom_place(of, row, 1, column)];
    a->after[i] = (float)(at.s != at.o) * of->atoms[ns_atom_place(of, row, 0, column)] *
                  (of->hops == 1 ? second : 1.0f) *
                  of->guards[ns_guard_place(of, at.first_entity + at.s, 0, column)] *
                  of->guards[ns_guard_place(of, at.first_entity + at.o, 1, column)];
}

/* sums += the terms of the pair's paths, beside the largest, which `after` holds. */
NS_IN_TEAM void ns_sum_paths(const ns_hop_args *a, int64_t row, bool literal)
{
    const ns_bodies_args *of = &a->of;
    int rules = of->rules;
    float sharpness = 1.0f / of->step->temperature, *sums = a->sums + row * rules;
    const float *tops = a->after + row * rules;
    for (int number = 0; number < ns_path_count(&of->layout, row); number++) {
        ns_path path = ns_path_at(&of->layout, row, number);
        const float *from = a->before + (int64_t)path.first * rules;
        const float *to = of->atoms + ns_atom_place(of, path.second, a->hop - 1, 0);
        NS_EACH(r, rules)
            sums[r] += ns_path_term(literal, sharpness, from[r] * to[r], tops[r]);
    }
}

/* Grid: pairs × 1. */
NS_TEAM_KERNEL(hop)
{
    const ns_bodies_args *of = &a->of;
    ns_pair_place at = of->layout.places[row];
    int rules = of->rules;
    float *after = a->after + row * rules, *sums = a->sums + row * rules;
    NS_EACH(r, rules)
        after[r] = sums[r] = 0.0f;
    if (at.s == at.o)
        return;
    for (int number = 0; number < ns_path_count(&of->layout, row); number++) {
        ns_path path = ns_path_at(&of->layout, row, number);
        const float *from = a->before + (int64_t)path.first * rules;
        const float *to = of->atoms + ns_atom_place(of, path.second, a->hop - 1, 0);
        NS_EACH(r, rules)
            after[r] = from[r] * to[r] > after[r] ? from[r] * to[r] : after[r];
    }
    if (of->exists == NS_EXISTS_LITERAL) {
        ns_sum_paths(a, row, true);
        NS_EACH(r, rules)
            after[r] += of->step->temperature * ns_fast_log(sums[r]);
    } else if (of->exists == NS_EXISTS_POWER) {
        float temperature = of->step->temperature;
        ns_sum_paths(a, row, false);
        NS_EACH(r, rules)
            after[r] *= ns_fast_exp(temperature * ns_fast_log(sums[r] > 0.0f ? sums[r] : 1.0f));
    }
    const float *guards = of->guards + ns_guard_place(of, at.first_entity + at.o, a->hop, 0);
    NS_EACH(r, rules)
        after[r] *= guards[r];
}

NS_KERNEL(body_grad)
{
    a->of.body_grad[i] *= a->of.bodies[i];
}

/* flows += the part of B_l(s, y)'s flow that takes this path. `end` is the row of (s, y). */
NS_IN_TEAM void ns_add_path_flow(const ns_hop_args *a, ns_path path, int64_t end, bool literal,
                                 float *flows)
{
    const ns_bodies_args *of = &a->of;
    ns_pair_place at = of->layout.places[end];
    int rules = of->rules;
    float sharpness = 1.0f / of->step->temperature;
    const float *from = a->before + (int64_t)path.first * rules;
    const float *to = of->atoms + ns_atom_place(of, path.second, a->hop - 1, 0);
    const float *guards = of->guards + ns_guard_place(of, at.first_entity + at.o, a->hop, 0);
    const float *after = a->after + end * rules, *flow = a->flow_after + end * rules;
    NS_EACH(r, rules) {
        float exists = after[r] / guards[r], v = from[r] * to[r];
        float part =
            flow[r] * ns_path_term(literal, sharpness, v, exists) * (literal ? v / exists : 1.0f);
        flows[r] += after[r] > NS_FALSE ? part : 0.0f;
    }
}

/* The pair (a, b) starts the paths a, b, c and ends the paths c, a, b. */
NS_IN_TEAM void ns_add_pair_flows(const ns_hop_args *a, int32_t row, bool literal, float *as_start,
                                  float *as_atom)
{
    const ns_scene_layout *layout = &a->of.layout;
    for (int number = 0; number < ns_path_count(layout, row); number++) {
        ns_path via = ns_path_at(layout, row, number);
        ns_path onward = {row, layout->places[via.second].inverse};
        ns_path hither = {layout->places[via.first].inverse, row};
        ns_add_path_flow(a, onward, via.first, literal, as_start);
        ns_add_path_flow(a, hither, via.second, literal, as_atom);
    }
}

/* Grid: pairs × 1. */
NS_TEAM_KERNEL(hop_grad)
{
    int rules = a->of.rules;
    int64_t atom = ns_atom_place(&a->of, row, a->hop - 1, 0);
    float *as_start = a->flow_before + row * rules, *as_atom = a->of.atom_grad + atom;
    const float *atoms = a->of.atoms + atom;
    NS_EACH(r, rules)
        as_start[r] = as_atom[r] = 0.0f;
    if (a->of.exists == NS_EXISTS_LITERAL)
        ns_add_pair_flows(a, (int32_t)row, true, as_start, as_atom);
    else
        ns_add_pair_flows(a, (int32_t)row, false, as_start, as_atom);
    NS_EACH(r, rules)
        as_atom[r] = ns_grad_of_flow(as_atom[r], atoms[r]);
}

NS_KERNEL(first_hop_grad)
{
    const ns_bodies_args *of = &a->of;
    int64_t first = ns_atom_place(of, row, 0, column), second = first + of->rules;
    of->atom_grad[first] = ns_grad_of_flow(a->flow_after[i], of->atoms[first]);
    if (of->hops == 1)
        of->atom_grad[second] = ns_grad_of_flow(a->flow_after[i], of->atoms[second]);
}

/* Grid: entities × 1. U_l takes the flow into an entity in B_l. For l = 1 as many rows follow for
 * U₀, which takes the flow out of it. */
NS_TEAM_KERNEL(guard_grad)
{
    const ns_bodies_args *of = &a->of;
    int rules = of->rules, number = row < of->layout.entities ? a->hop : 0;
    int64_t entity = number > 0 ? row : row - of->layout.entities;
    int64_t guard = ns_guard_place(of, entity, number, 0);
    float *flows = of->guard_grad + guard;
    const float *guards = of->guards + guard;
    NS_EACH(r, rules)
        flows[r] = 0.0f;
    for (int out = of->layout.first_pair[entity]; out < of->layout.first_pair[entity + 1]; out++) {
        int64_t pair = number == 0 ? out : of->layout.places[out].inverse;
        const float *flow = a->flow_after + pair * rules;
        NS_EACH(r, rules)
            flows[r] += flow[r];
    }
    NS_EACH(r, rules)
        flows[r] = ns_grad_of_flow(flows[r], guards[r]);
}

#endif
