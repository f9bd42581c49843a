/* Random rules over random scenes, for checks and benchmarks of the rule module. */
#ifndef NS_SELFTEST_RULE_PROBLEM_H
#define NS_SELFTEST_RULE_PROBLEM_H

#include "neurorule/rules/rule_ops.h"
#include "neurorule/scene_ops.h"
#include "nn/params.h"

typedef struct {
    int predicates, classes;
    int rules; /* shared evenly among shapes and heads */
    int scenes;
    const int32_t *entities; /* [scenes]; borrowed */
    float temperature;
    int pairs_per_entity; /* prunes the scenes, whose boxes are random; 0 for all pairs */
    bool conditions;      /* rules have up to three */
} ns_rule_problem_size;

/* All that gets a gradient is a parameter, the logits of the truth values too. */
typedef struct {
    ns_rule_problem_size size;
    ns_rule *rules; /* their atoms and guards are random choices that the logits permit */
    ns_rule_set set;
    ns_params params;
    ns_rule_selection logits;
    ns_tensor *neural_logits, *weights, *biases;
    ns_tensor log_q;
    ns_scene_pairs *pairs;       /* [scenes] */
    ns_relation_targets targets; /* its weights are 1 */
    ns_arena host_memory;
    ns_arena memory;
    ns_tape tape;
    /* Of the last run. */
    ns_rule_selection beta;
    ns_rule_module module;
    ns_tensor *truth, *classes;
} ns_rule_problem;

ns_rule_problem *ns_rule_problem_new(ns_backend *backend, ns_rule_problem_size size,
                                     ns_random *random);
void ns_rule_problem_free(ns_rule_problem *problem);

/* ρ, on the problem's tape. */
ns_tensor *ns_rule_problem_run(ns_rule_problem *problem, bool soft, bool literal_exists);

#endif
