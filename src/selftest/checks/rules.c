/* The kernels of kernels/neurorule/rules.h and kernels/neurorule/bodies.h, through the ops that
 * launch them. The CPU reference fuses its chains, so a GPU's hops meet a different algorithm. */
#include "selftest/checks/check.h"
#include "selftest/rule_problem.h"

static const int32_t entities[] = {5, 1, 0, 2, 4};

static ns_rule_problem *draw_problem(ns_parity_check *t, float temperature)
{
    /* 11 rules of a shape are a vector and a part of one. */
    ns_rule_problem_size size = {
        .predicates = 3, .classes = 2, .rules = 44, NS_COUNT(entities), entities, temperature};
    return ns_rule_problem_new(t->backend, size, &t->random);
}

static void keep_gradients(ns_parity_check *t, ns_rule_problem *problem)
{
    ns_tape_backward(&problem->tape);
    const ns_params *params = &problem->params;
    for (const ns_param *param = params->list; param < params->list + params->count; param++)
        ns_parity_keep(t, param->tensor.grad, ns_shape_count(param->tensor.shape));
    ns_parity_keep(t, problem->tape.meters, NS_METERS);
    ns_rule_problem_free(problem);
}

static void try_rules(ns_parity_check *t, bool soft, bool literal, float temperature)
{
    ns_parity_variant(t, "temperature %g", temperature);
    ns_rule_problem *problem = draw_problem(t, temperature);
    ns_tensor *logits = ns_rule_problem_run(problem, soft, literal);
    ns_parity_keep(t, logits->data, ns_shape_count(logits->shape));
    ns_relation_loss(&problem->tape, logits, problem->labels, problem->ones);
    keep_gradients(t, problem);
}

static void check_soft_rules(ns_parity_check *t)
{
    try_rules(t, true, false, 0.1f);
}

static void check_literal_rules(ns_parity_check *t)
{
    try_rules(t, true, true, 0.4f);
}

static void check_hard_rules(ns_parity_check *t)
{
    try_rules(t, false, false, 0);
}

static void check_penalties(ns_parity_check *t)
{
    ns_rule_problem *problem = draw_problem(t, 1);
    ns_rule_selection beta = ns_selection_weights(&problem->tape, &problem->logits);
    ns_rule_module module = {&problem->set, &beta, .weights = problem->weights};
    ns_sparsity_penalty(&problem->tape, &module, problem->ones);
    ns_tensor embeddings = {{2, {problem->size.predicates, 7}},
                            .data = problem->neural_logits->data};
    ns_semantic_penalty(&problem->tape, &module, &embeddings, 2);
    keep_gradients(t, problem);
}

const ns_check ns_rule_checks[] = {
    NS_SHARED_CHECK(soft_choice, check_penalties),
    NS_SHARED_CHECK(soft_choice_grad, check_penalties),
    NS_SHARED_CHECK(sparsity, check_penalties),
    NS_SHARED_CHECK(predicate_shares, check_penalties),
    NS_SHARED_CHECK(semantic_penalty, check_penalties),
    NS_SHARED_CHECK(atom_table, check_hard_rules),
    NS_SHARED_CHECK(pick_columns, check_hard_rules),
    NS_SHARED_CHECK(first_hop, check_hard_rules),
    NS_SHARED_CHECK(sum_rules, check_hard_rules),
    NS_SHARED_CHECK(sum_rules_grad, check_hard_rules),
    NS_SHARED_CHECK(hop, check_literal_rules),
    NS_SHARED_CHECK(hop_grad, check_literal_rules),
    NS_SHARED_CHECK(body_grad, check_literal_rules),
    NS_SHARED_CHECK(first_hop_grad, check_literal_rules),
    NS_SHARED_CHECK(guard_grad, check_literal_rules),
    NS_SHARED_CHECK(atom_table_grad, check_literal_rules),
    NS_SHARED_CHECK(bodies, check_soft_rules),
    NS_SHARED_CHECK(bodies_grad, check_soft_rules),
    {0},
};
