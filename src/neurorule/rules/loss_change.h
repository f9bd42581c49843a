/* On the host: how relation_loss and choice_loss change when one logit of a pair moves. */
#ifndef NS_NEURORULE_RULES_LOSS_CHANGE_H
#define NS_NEURORULE_RULES_LOSS_CHANGE_H

#include "kernels/neurorule/scenes.h"

#define NS_NEGLIGIBLE_TERM 1e-6f
#define NS_NEGLIGIBLE_LOGIT (-14.0) /* below it, an absent triplet has no loss to speak of */

/* The softmax over a pair's predicates. */
typedef struct {
    double present; /* the summed weights of its present triplets */
    double mass;    /* if there are any: Σ exp(y) over the triplets that are not ignored */
} ns_pair_choice;

static inline double ns_bounded_exp(double logit)
{
    return exp(fmax(-300, fmin(logit, 300)));
}

static inline ns_pair_choice ns_pair_choice_of(const float *logits, const uint8_t *labels,
                                               const float *weights, int predicates)
{
    ns_pair_choice choice = {0, 0};
    for (int p = 0; p < predicates; p++)
        choice.present += labels[p] == NS_PRESENT ? weights[p] : 0;
    for (int p = 0; choice.present > 0 && p < predicates; p++)
        choice.mass += labels[p] == NS_IGNORED ? 0 : ns_bounded_exp(logits[p]);
    return choice;
}

static inline double ns_softplus(double x)
{
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

/* `weight` is that of a present triplet, and 0 for an absent one. */
static inline double ns_triplet_loss_change(double logit, double move, double weight,
                                            ns_pair_choice choice, double choice_scale)
{
    double after = logit + move;
    if (choice.present == 0 && fmax(logit, after) < NS_NEGLIGIBLE_LOGIT)
        return 0;
    double change = weight > 0 ? weight * (ns_softplus(-after) - ns_softplus(-logit))
                               : ns_softplus(after) - ns_softplus(logit);
    if (choice.present == 0)
        return change;
    double rest = log(fmax(choice.mass - ns_bounded_exp(logit), 1e-12 * choice.mass));
    double log_sum_change = ns_softplus(after - rest) - ns_softplus(logit - rest);
    return change + choice_scale * (choice.present * log_sum_change - weight * move);
}

#endif
