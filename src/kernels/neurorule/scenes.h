/* Entities and their ordered pairs: inputs, truth values, fusion and losses. Symbols are those of
 * neurorule/forward.h. */
#ifndef NS_KERNELS_NEURORULE_SCENES_H
#define NS_KERNELS_NEURORULE_SCENES_H

#include "kernels/neurorule/layout.h"
#include "kernels/nn/elementwise.h"

NS_PORTABLE float ns_logistic(float x)
{
    return 1.0f / (1.0f + ns_fast_exp(-x));
}

/* Grid: entities × (classes + 1). A row of class probabilities, then 1. */
typedef struct {
    const int32_t *labels;
    const float *log_q; /* [entities][classes]; NULL for one-hot labels */
    int classes;
    float *table;
} ns_class_table_args;

NS_KERNEL(class_table)
{
    a->table[i] = column == a->classes ? 1.0f
                  : a->log_q           ? ns_fast_exp(a->log_q[i - row])
                                       : (float)(column == a->labels[row]);
}

/* Grid: entities × classes. The mean of −log_q[label] over the global batch; padding has none. */
typedef struct {
    const ns_step_state *step;
    const int32_t *labels;
    const float *log_q;
    float *loss, *grad;
} ns_class_loss_args;

NS_KERNEL(class_loss)
{
    a->grad[i] = column == a->labels[row] ? -a->step->entity_scale : 0.0f;
    a->loss[i] = a->grad[i] * a->log_q[i];
}

/* Grid: pairs × (3 width + extra). joined = [f_s; f_o; f_s ⊙ f_o; inputs]
 * Backward, entities × width: `joined` is its gradient, and `grad` gets that of the features. */
typedef struct {
    ns_scene_layout layout;
    int width, extra;
    const float *inputs; /* [pairs][extra] */
    const float *features;
    float *joined, *grad;
} ns_join_pairs_args;

typedef ns_join_pairs_args ns_join_pairs_grad_args;

NS_KERNEL(join_pairs)
{
    ns_pair_place at = a->layout.places[row];
    int part = (column >= a->width) + (column >= 2 * a->width) + (column >= 3 * a->width);
    int64_t place = column - part * a->width;
    const float *s = a->features + (int64_t)(at.first_entity + at.s) * a->width;
    const float *o = a->features + (int64_t)(at.first_entity + at.o) * a->width;
    a->joined[i] = part == 0   ? s[place]
                   : part == 1 ? o[place]
                   : part == 2 ? s[place] * o[place]
                               : a->inputs[row * a->extra + place];
}

NS_KERNEL(join_pairs_grad)
{
    int64_t length = 3 * a->width + a->extra, product = 2 * (int64_t)a->width;
    float sum = 0.0f;
    for (int pair = a->layout.first_pair[row]; pair < a->layout.first_pair[row + 1]; pair++) {
        ns_pair_place at = a->layout.places[pair];
        const float *as_subject = a->joined + pair * length + column;
        const float *as_object = a->joined + at.inverse * length + column;
        sum += as_subject[0] + as_object[a->width] +
               (as_subject[product] + as_object[product]) *
                   a->features[(int64_t)(at.first_entity + at.o) * a->width + column];
    }
    a->grad[i] = sum;
}

/* What a triplet is to the loss. */
enum { NS_ABSENT, NS_PRESENT, NS_IGNORED };

/* Grid: pairs × 1. A pair's strength is its largest logit. It is kept if fewer than max_pairs of
 * its scene are stronger, the lower row winning ties, or if one of its labels is present. */
typedef struct {
    ns_scene_layout layout;
    const float *logits;
    const uint8_t *labels; /* or NULL */
    int predicates, max_pairs;
    float *strengths, *kept;
} ns_prune_pairs_args;

typedef ns_prune_pairs_args ns_pair_strength_args;

NS_KERNEL(pair_strength)
{
    float top = -INFINITY;
    for (int p = 0; p < a->predicates; p++)
        top = fmaxf(top, a->logits[row * a->predicates + p]);
    a->strengths[row] = a->layout.places[row].s == a->layout.places[row].o ? -INFINITY : top;
}

NS_KERNEL(prune_pairs)
{
    ns_pair_place at = a->layout.places[row];
    const int32_t *firsts = a->layout.first_pair + at.first_entity;
    float own = a->strengths[row];
    int stronger = 0, present = 0;
    for (int other = firsts[0]; other < firsts[at.n]; other++)
        stronger += (a->strengths[other] > own) | ((a->strengths[other] == own) & (other < row));
    for (int p = 0; a->labels && p < a->predicates; p++)
        present |= a->labels[row * a->predicates + p] == NS_PRESENT;
    a->kept[row] = (float)(stronger < a->max_pairs || present);
}

/* Grid: pairs × predicates. t_P = σ(logit), and 0 where s = o or the pair is pruned. */
typedef struct {
    ns_scene_layout layout;
    const float *logits;
    const float *kept; /* or NULL */
    float *truth;
} ns_predicate_truth_args;

NS_KERNEL(predicate_truth)
{
    float kept = a->kept ? a->kept[row] : 1.0f;
    a->truth[i] = (float)(a->layout.places[row].s != a->layout.places[row].o) * kept *
                  ns_logistic(a->logits[i]);
}

/* Grid: pairs × predicates. Binary cross-entropy from logits, times mean_scale. Its terms for
 * present triplets are the −log P of Eq. (7). */
typedef struct {
    const ns_step_state *step;
    const uint8_t *labels;
    const float *weights;      /* [predicates], of present triplets */
    const float *pair_weights; /* [pairs] */
    const float *logits;
    float *loss, *grad;
} ns_relation_loss_args;

NS_KERNEL(relation_loss)
{
    float present = (float)(a->labels[i] == NS_PRESENT),
          absent = (float)(a->labels[i] == NS_ABSENT);
    float scale =
        a->step->mean_scale * a->pair_weights[row] * (present * a->weights[column] + absent);
    float sign = 1.0f - 2.0f * present, wrong = sign * a->logits[i];
    float tail = ns_fast_exp(-fabsf(wrong));
    a->loss[i] = scale * (ns_rectify(wrong) + ns_fast_log(1.0f + tail));
    a->grad[i] = scale * sign * (wrong > 0.0f ? 1.0f : tail) / (1.0f + tail);
}

/* Grid: pairs × 1. The cross-entropy of a pair's present predicates under a softmax over all that
 * are not ignored, times mean_scale · scale. Only loss[pair] and grad are written. */
typedef struct {
    ns_relation_loss_args of;
    int predicates;
    float scale;
} ns_choice_loss_args;

NS_KERNEL(choice_loss)
{
    const uint8_t *labels = a->of.labels + row * a->predicates;
    const float *logits = a->of.logits + row * a->predicates;
    float *grad = a->of.grad + row * a->predicates;
    float scale = a->of.step->mean_scale * a->of.pair_weights[row] * a->scale;
    int present = 0;
    for (int p = 0; p < a->predicates; p++) {
        present |= labels[p] == NS_PRESENT;
        grad[p] = -scale * a->of.weights[p] * (float)(labels[p] == NS_PRESENT);
    }
    a->of.loss[row] = 0.0f;
    if (!present)
        return;
    float top = -INFINITY, sum = 0.0f, weight = 0.0f;
    for (int p = 0; p < a->predicates; p++)
        top = labels[p] != NS_IGNORED && logits[p] > top ? logits[p] : top;
    for (int p = 0; p < a->predicates; p++) {
        sum += (float)(labels[p] != NS_IGNORED) * ns_fast_exp(logits[p] - top);
        weight -= grad[p];
    }
    float log_sum = top + ns_fast_log(sum);
    a->of.loss[row] = weight * log_sum + ns_dot(grad, logits, a->predicates);
    for (int p = 0; p < a->predicates; p++)
        grad[p] += (float)(labels[p] != NS_IGNORED) * weight * ns_fast_exp(logits[p] - log_sum);
}

/* Grid: pairs × predicates. y = u z + v ρ + d, from gains = [u; v; d]. */
typedef struct {
    const float *gains; /* [3][predicates] */
    int predicates;
    const float *neural_logits, *rule_logits;
    float *fused_logits; /* or its gradient */
    float *neural_grad, *rule_grad;
    float *gain_terms; /* [pairs][3][predicates], whose column sums are the gains' gradient */
} ns_fuse_args;

typedef ns_fuse_args ns_fuse_grad_args;

NS_KERNEL(fuse)
{
    a->fused_logits[i] = a->gains[column] * a->neural_logits[i] +
                         a->gains[a->predicates + column] * a->rule_logits[i] +
                         a->gains[2 * a->predicates + column];
}

NS_KERNEL(fuse_grad)
{
    float grad = a->fused_logits[i], *terms = a->gain_terms + 3 * row * a->predicates;
    a->neural_grad[i] = grad * a->gains[column];
    a->rule_grad[i] = grad * a->gains[a->predicates + column];
    terms[column] = grad * a->neural_logits[i];
    terms[a->predicates + column] = grad * a->rule_logits[i];
    terms[2 * a->predicates + column] = grad;
}

/* A predicate that rules alone define is never more or less likely than this and 1 − this. */
#define NS_DEFINED_MARGIN 1e-4f

NS_PORTABLE float ns_defined_logit(float sum)
{
    float probability = ns_clamp(sum, NS_DEFINED_MARGIN, 1.0f - NS_DEFINED_MARGIN);
    return ns_fast_log(probability / (1.0f - probability));
}

/* Grid: pairs × predicates. Where defined[p] is 1, y becomes the logit of Σ α t_body. */
typedef struct {
    const float *defined, *sums;
    float *fused_logits;
} ns_define_predicates_args;

NS_KERNEL(define_predicates)
{
    a->fused_logits[i] =
        a->defined[column] > 0.0f ? ns_defined_logit(a->sums[i]) : a->fused_logits[i];
}

#endif
