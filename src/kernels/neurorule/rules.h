/* Around the bodies of rules: their selection β of atoms and guards, their weighted sum, and the
 * regulariser Ω. Equations are those of neurorule/forward.h and neurorule/loss.h. */
#ifndef NS_KERNELS_NEURORULE_RULES_H
#define NS_KERNELS_NEURORULE_RULES_H

#include "kernels/neurorule/scenes.h"
#include "kernels/team.h"

#define NS_RULE_GROUPS 4 /* one for each shape */

/* A logit that is never selected. Its gradient is 0, so it stays. */
#define NS_MASKED_LOGIT (-1e30f)

/* Grid: pairs × (2P + 1). table = [t(x, y); t(y, x); neutral]
 * Backward, pairs × P: truth becomes the sum of its two places in the table. */
typedef struct {
    ns_scene_layout layout;
    int predicates;
    int for_chains; /* neutral is x = y rather than 1 */
    float *truth, *table;
} ns_atom_table_args;

typedef ns_atom_table_args ns_atom_table_grad_args;

NS_KERNEL(atom_table)
{
    ns_pair_place at = a->layout.places[row];
    int64_t inverse = at.inverse;
    a->table[i] = column < a->predicates       ? a->truth[row * a->predicates + column]
                  : column < 2 * a->predicates ? a->truth[(inverse - 1) * a->predicates + column]
                                               : (float)(!a->for_chains || at.s == at.o);
}

NS_KERNEL(atom_table_grad)
{
    int64_t inverse = a->layout.places[row].inverse, length = 2 * a->predicates + 1;
    a->truth[i] =
        a->table[row * length + column] + a->table[inverse * length + a->predicates + column];
}

/* β = softmax(logits) for each row; backward: logit_grad += β (grad − β · grad) */
typedef struct {
    int rows, options;
    const float *logits;
    float *beta;
    const float *grad;
    float *logit_grad;
} ns_choices;

/* Grid: the rows of all tables × 1. */
typedef struct {
    ns_choices tables[2 * NS_RULE_GROUPS];
} ns_soft_choice_args;

typedef ns_soft_choice_args ns_soft_choice_grad_args;

/* The table of a row of the grid, which becomes the row within it. After a loop that ends early,
 * GCC would copy the kernel's body and leave the copy scalar. */
NS_PORTABLE ns_choices ns_choices_of(const ns_soft_choice_args *a, int64_t *row)
{
    int table = 0, first = 0, end = 0;
    for (int at = 0; at < 2 * NS_RULE_GROUPS; at++) {
        end += a->tables[at].rows;
        table += *row >= end;
        first += (*row >= end) * a->tables[at].rows;
    }
    *row -= first;
    return a->tables[table];
}

NS_TEAM_KERNEL(soft_choice)
{
    ns_choices c = ns_choices_of(a, &row);
    const float *logits = c.logits + row * c.options;
    float *beta = c.beta + row * c.options, top = logits[0], sum = 0.0f;
    NS_EACH_MAXING(at, c.options, top)
        top = logits[at] > top ? logits[at] : top;
    top = ns_team_max(top);
    NS_EACH_SUMMING(at, c.options, sum) {
        beta[at] = (float)(logits[at] - top > -60.0f) * ns_fast_exp(logits[at] - top);
        sum += beta[at];
    }
    sum = ns_team_sum(sum);
    NS_EACH(at, c.options)
        beta[at] /= sum;
}

NS_TEAM_KERNEL(soft_choice_grad)
{
    ns_choices c = ns_choices_of(a, &row);
    const float *beta = c.beta + row * c.options, *grad = c.grad + row * c.options;
    float *logit_grad = c.logit_grad + row * c.options, mean = 0.0f;
    NS_EACH_SUMMING(at, c.options, mean)
        mean += beta[at] * grad[at];
    mean = ns_team_sum(mean);
    NS_EACH(at, c.options)
        logit_grad[at] += beta[at] * (grad[at] - mean);
}

/* y[row][column] = x[row][picks[column]] */
typedef struct {
    const float *x;
    int length; /* of a row of x */
    const int32_t *picks;
    float *y;
} ns_pick_columns_args;

NS_KERNEL(pick_columns)
{
    a->y[i] = (a->x + row * a->length)[a->picks[column]];
}

/* Rules of one shape, by ascending head. */
typedef struct {
    int count, predicates;
    const int32_t *heads;         /* [count] */
    const int32_t *first_of_head; /* [predicates + 1] */
} ns_rule_heads;

typedef struct {
    ns_rule_heads rules;
    const float *weights, *bodies;
} ns_weighted_bodies;

/* Grid: pairs × predicates. sums = Σ_{r: head p} α_r t_body^r, whose terms are Eq. (10). */
typedef struct {
    ns_weighted_bodies groups[NS_RULE_GROUPS];
    float *sums;
} ns_sum_rules_args;

NS_KERNEL(sum_rules)
{
    float sum = 0.0f;
    NS_UNROLL for (int group = 0; group < NS_RULE_GROUPS; group++)
    {
        const ns_weighted_bodies *of = &a->groups[group];
        int first = of->rules.first_of_head[column];
        int count = of->rules.first_of_head[column + 1] - first;
        if (count > 0)
            sum += ns_dot(of->weights + first, of->bodies + row * of->rules.count + first, count);
    }
    a->sums[i] = sum;
}

/* Grid: pairs × rules of one group. The column sums of weight_terms are α's gradient. */
typedef struct {
    ns_weighted_bodies of;
    const float *sums_grad;
    float *body_grad, *weight_terms;
} ns_sum_rules_grad_args;

NS_KERNEL(sum_rules_grad)
{
    float grad = (a->sums_grad + row * a->of.rules.predicates)[a->of.rules.heads[column]];
    a->body_grad[i] = grad * a->of.weights[column];
    a->weight_terms[i] = grad * a->of.bodies[i];
}

/* Grid: 1 × rules. A term of λ Ω_sparsity, Eq. (1): loss = penalty_scale · scales[head] · |α| */
typedef struct {
    const ns_step_state *step;
    ns_rule_heads rules;
    const float *scales; /* [predicates] */
    const float *weights;
    float *loss, *weight_grad; /* the gradient accumulates */
} ns_sparsity_args;

NS_KERNEL(sparsity)
{
    float scale = a->step->penalty_scale * a->scales[a->rules.heads[i]], weight = a->weights[i];
    a->loss[i] = scale * fabsf(weight);
    a->weight_grad[i] += scale * (float)((weight > 0.0f) - (weight < 0.0f));
}

/* A term of λ Ω_semantic. With m_p = (1 / L) Σ_l (β_{l,p} + β_{l, inverse of p}) and L = 4:
 *
 *   (2), (3)  e_head = W_head,   e_body = Σ_p m_p W_p
 *   (4), (5)  loss = penalty_scale · scale · (1 − cos(e_body, e_head))
 *
 * All of it follows from gram = W Wᵀ.
 * Grids: rules × predicates for m; then rules × 1, given overlaps = m · gram. */
typedef struct {
    const ns_step_state *step;
    ns_rule_heads rules;
    int slots;
    float scale;
    const float *beta; /* [slots][rules][2P + 1] */
    const float *gram;
    float *mixes, *overlaps; /* [rules][P] */
    float *loss, *beta_grad;
} ns_semantic_penalty_args;

typedef ns_semantic_penalty_args ns_predicate_shares_args;

NS_KERNEL(predicate_shares)
{
    int predicates = a->rules.predicates;
    float sum = 0.0f;
    for (int64_t slot = 0; slot < a->slots; slot++) {
        const float *beta = a->beta + (slot * a->rules.count + row) * (2 * predicates + 1);
        sum += beta[column] + beta[predicates + column];
    }
    a->mixes[i] = 0.25f * sum;
}

NS_KERNEL(semantic_penalty)
{
    int64_t predicates = a->rules.predicates, head = a->rules.heads[row];
    const float *overlaps = a->overlaps + row * predicates, *of_head = a->gram + head * predicates;
    float square = ns_dot(a->mixes + row * predicates, overlaps, (int)predicates);
    float body_norm = sqrtf(fmaxf(square, 1e-16f)), head_norm = sqrtf(fmaxf(of_head[head], 1e-16f));
    float cosine = overlaps[head] / (body_norm * head_norm);
    float scale = a->step->penalty_scale * a->scale;
    float toward = 0.25f * scale / (body_norm * head_norm);
    float away = square > 1e-16f ? 0.25f * scale * cosine / square : 0.0f;
    a->loss[row] = scale * (1.0f - cosine);
    for (int64_t slot = 0; slot < a->slots; slot++) {
        float *grad = a->beta_grad + (slot * a->rules.count + row) * (2 * predicates + 1);
        for (int p = 0; p < predicates; p++)
            grad[p] = grad[predicates + p] = away * overlaps[p] - toward * of_head[p];
        grad[2 * predicates] = 0.0f;
    }
}

#endif
