/* Which rules a run starts from: the written or inherited ones, and the templates that it learns.
 */
#ifndef NS_NEURORULE_TEMPLATES_H
#define NS_NEURORULE_TEMPLATES_H

#include "neurorule/earlier_run.h"

/* Start from {0}. */
typedef struct {
    ns_rule_list written;     /* their bodies stay, and their weights learn */
    ns_rule_list definitions; /* of predicates without an example; they take no part in training */
    bool inherited;           /* those are the earlier run's, and not a file's */
    int *learned;             /* templates, by head */
    int shapes;
} ns_template_plan;

typedef struct {
    const ns_neurorule_settings *settings;
    const ns_config *config;
    const ns_scene_vocabulary *vocabulary;
    const ns_earlier_run *earlier;
    const int64_t *triplets_of; /* [P] */
    const bool *held_out;       /* [P], or NULL */
} ns_template_sources;

/* Also sets the templates, the format and the hardened rows of `sizes`. Free it on failure too. */
ns_status ns_plan_templates(ns_template_plan *plan, ns_model_sizes *sizes,
                            const ns_template_sources *from, ns_error *err);
void ns_template_plan_free(ns_template_plan *plan);

/* The templates of this head and shape whose bodies are learned. */
int ns_learned_template_count(const ns_template_plan *plan, int head, ns_rule_shape shape);

#endif
