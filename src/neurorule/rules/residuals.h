/* A sample of the training pairs in host memory, with what the model so far gets wrong of them. */
#ifndef NS_NEURORULE_RULES_RESIDUALS_H
#define NS_NEURORULE_RULES_RESIDUALS_H

#include "neurorule/task.h"

/* Only so many of the commonest predicates, and of the classes, take part. */
#define NS_SAMPLED_NAMES 64

/* Gives the view of a training example, with its features. */
typedef struct {
    void (*view)(const void *self, int64_t example, ns_view *view);
    const void *self;
} ns_example_source;

/* Names are numbered by their place in the two lists. Pairs with s = o are left out. */
typedef struct {
    int predicate_count, class_count;
    int32_t predicates[NS_SAMPLED_NAMES], classes[NS_SAMPLED_NAMES];
    float label_weights[NS_SAMPLED_NAMES], choice_scale;
    int64_t pairs, entities;
    struct ns_sampled_pair *list;    /* [pairs] */
    float *truth;                    /* [pairs][predicates] */
    float *tops;                     /* [entities][4][predicates], as rival_tops has them */
    float *class_probs;              /* [entities][classes] */
    float *logits[NS_SAMPLED_NAMES]; /* y, each [pairs] */
    uint8_t *labels[NS_SAMPLED_NAMES];
} ns_residuals;

/* Not collective. The sample's size has a limit, whatever the data's. */
ns_residuals ns_residuals_new(ns_scene_model *model, const ns_neurorule_task *task,
                              ns_example_source source);
void ns_residuals_free(ns_residuals *sample);

/* Literals without `not` are numbered by direction, then kind, then name. */
static inline int ns_literal_count(const ns_residuals *sample)
{
    return 2 * (NS_RELATION_KINDS * sample->predicate_count + sample->class_count);
}

/* With the model's number of the name. */
ns_rule_condition ns_sampled_literal(const ns_residuals *sample, int literal);

/* Its number, or −1 if the sample lacks its name. */
int ns_literal_number(const ns_residuals *sample, ns_rule_condition literal);

/* truths[ns_literal_count] of one pair. */
void ns_pair_literals(const ns_residuals *sample, int64_t pair, float *truths);

/* bodies[pairs] is multiplied by one literal. */
void ns_multiply_by_literal(const ns_residuals *sample, int literal, bool negated, float *bodies);

/* The loss's descent g = −∂/∂y and curvature h = ∂²/∂y² in one predicate's logits; each [pairs]. */
void ns_loss_slopes(const ns_residuals *sample, int predicate, float *descents, float *curvatures);

/* How far the loss would rise by y += moves[pairs]. */
double ns_loss_change(const ns_residuals *sample, int predicate, const float *moves);

/* y += step · bodies */
void ns_move_logits(ns_residuals *sample, int predicate, float step, const float *bodies);

#endif
