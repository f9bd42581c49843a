/* Around the bodies of rules: their selection β of atoms and guards, their weighted sum, and the
 * regulariser Ω. Equations are those of neurorule/forward.h and neurorule/loss.h. */
#ifndef NS_KERNELS_NEURORULE_RULES_H
#define NS_KERNELS_NEURORULE_RULES_H

#include "kernels/neurorule/scenes.h"
#include "kernels/team.h"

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
    int64_t inverse = ns_pair_row(at, row, at.o, at.s);
    a->table[i] = column < a->predicates       ? a->truth[row * a->predicates + column]
                  : column < 2 * a->predicates ? a->truth[(inverse - 1) * a->predicates + column]
                                               : (float)(!a->for_chains || at.s == at.o);
}

NS_KERNEL(atom_table_grad)
{
    ns_pair_place at = a->layout.places[row];
    int64_t inverse = ns_pair_row(at, row, at.o, at.s), length = 2 * a->predicates + 1;
    a->truth[i] =
        a->table[row * length + column] + a->table[inverse * length + a->predicates + column];
}

/* Grid: rows × 1. β = softmax(logits); backward: logit_grad += β (grad − β · grad) */
typedef struct {
    int options;
    const float *logits;
    float *beta;
    const float *grad;
    float *logit_grad;
} ns_soft_choice_args;

typedef ns_soft_choice_args ns_soft_choice_grad_args;

NS_TEAM_KERNEL(soft_choice)
{
    const float *logits = a->logits + row * a->options;
    float *beta = a->beta + row * a->options, top = logits[0], sum = 0.0f;
    NS_EACH_MAXING(at, a->options, top)
        top = logits[at] > top ? logits[at] : top;
    top = ns_team_max(top);
    NS_EACH_SUMMING(at, a->options, sum) {
        beta[at] = (float)(logits[at] - top > -60.0f) * ns_fast_exp(logits[at] - top);
        sum += beta[at];
    }
    sum = ns_team_sum(sum);
    NS_EACH(at, a->options)
        beta[at] /= sum;
}

NS_TEAM_KERNEL(soft_choice_grad)
{
    const float *beta = a->beta + row * a->options, *grad = a->grad + row * a->options;
    float *logit_grad = a->logit_grad + row * a->options, mean = 0.0f;
    NS_EACH_SUMMING(at, a->options, mean)
        mean += beta[at] * grad[at];
    mean = ns_team_sum(mean);
    NS_EACH(at, a->options)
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

/* Grid: pairs × predicates. sums += Σ_{r: head p} α_r t_body^r, whose terms are Eq. (10).
 * Backward, pairs × rules: the column sums of weight_terms are α's gradient. */
typedef struct {
    ns_rule_heads rules;
    const float *weights, *bodies;
    float *sums; /* or their gradient */
    float *body_grad, *weight_terms;
} ns_sum_rules_args;

typedef ns_sum_rules_args ns_sum_rules_grad_args;

NS_KERNEL(sum_rules)
{
    int first = a->rules.first_of_head[column];
    a->sums[i] += ns_dot(a->weights + first, a->bodies + row * a->rules.count + first,
                         a->rules.first_of_head[column + 1] - first);
}

NS_KERNEL(sum_rules_grad)
{
    float grad = (a->sums + row * a->rules.predicates)[a->rules.heads[column]];
    a->body_grad[i] = grad * a->weights[column];
    a->weight_terms[i] = grad * a->bodies[i];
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
