/* The kernels of kernels/neurorule/rules.h, bodies.h and conditions.h, through the ops that
 * launch them, and chains alone at the sizes where a GPU's tiles end. */
#include "selftest/checks/check.h"
#include "selftest/inputs.h"
#include "selftest/rule_problem.h"

static const int32_t entities[] = {5, 1, 0, 2, 4};

static ns_rule_problem *draw_problem(ns_parity_check *t, float temperature, int pairs_per_entity)
{
    /* 11 rules of a shape are a vector and a part of one. */
    ns_rule_problem_size size = {.predicates = 3,
                                 .classes = 2,
                                 .rules = 44,
                                 NS_COUNT(entities),
                                 entities,
                                 temperature,
                                 pairs_per_entity,
                                 .conditions = true};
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

static void try_rules(ns_parity_check *t, bool soft, bool literal, float temperature, bool pruned)
{
    ns_parity_variant(t, "temperature %g, %s", temperature, pruned ? "pruned" : "all pairs");
    ns_rule_problem *problem = draw_problem(t, temperature, pruned ? 2 : 0);
    ns_tensor *logits = ns_rule_problem_run(problem, soft, literal);
    ns_parity_keep(t, logits->data, ns_shape_count(logits->shape));
    ns_relation_loss(&problem->tape, logits, problem->targets);
    keep_gradients(t, problem);
}

typedef struct {
    int32_t entities[4];
    int rules, hops;
    float temperature; /* 0 for hard rules */
    float top;         /* of the atoms */
} chains;

static void try_chains(ns_parity_check *t, chains c, bool backward)
{
    ns_parity_variant(t, "%d hops over %d entities, temperature %g", c.hops, c.entities[0],
                      c.temperature);
    ns_tape tape = ns_tape_new(t->backend, NULL, NULL);
    ns_bodies_args a = {ns_lay_out_scenes(&tape, c.entities, NS_COUNT(c.entities)), c.rules, c.hops,
                        c.temperature > 0 ? NS_EXISTS_POWER : NS_EXISTS_MAXIMUM,
                        .step =
                            NS_PARITY_UPLOAD(t, &(ns_step_state){.temperature = c.temperature}, 1)};
    int64_t bodies = (int64_t)a.layout.pairs * c.rules, atoms = bodies * c.hops;
    int64_t guards = (int64_t)a.layout.entities * (c.hops + 1) * c.rules;
    a.atoms = ns_parity_uniforms(t, atoms, 0.1f * c.top, c.top);
    a.guards = ns_parity_uniforms(t, guards, 0.5f, 1);
    a.bodies = NS_PARITY_BLANK(t, float, bodies);
    a.workspace = NS_PARITY_BLANK(t, float, ns_workspace_matrices(&a) * bodies);
    t->backend->bodies(t->backend, &a);
    ns_parity_keep(t, a.bodies, bodies);
    if (backward) {
        a.body_grad = ns_parity_normals(t, bodies);
        a.atom_grad = NS_PARITY_BLANK(t, float, atoms);
        a.guard_grad = NS_PARITY_BLANK(t, float, guards);
        a.spare = NS_PARITY_BLANK(t, float, bodies);
        t->backend->bodies_grad(t->backend, &a);
        ns_parity_keep(t, a.atom_grad, atoms);
        ns_parity_keep(t, a.guard_grad, guards);
    }
    ns_tape_free(&tape);
}

/* Tiles have 32 rules, and a side of 8 or, beyond 32 entities, of 16. With fewer than 8 rules the
 * CPU goes path by path. The faint atoms' powers are far below any float. */
static const chains soft_chains[] = {
    {{9, 1, 8, 2}, 33, 4, 0.1f, 1}, {{32, 0, 3}, 8, 2, 1, 1},      {{7, 5}, 3, 3, 0.3f, 1},
    {{33, 4, 16}, 9, 3, 0.05f, 1},  {{11, 6}, 8, 4, 0.05f, 0.01f},
};

static void check_bodies(ns_parity_check *t)
{
    for (int i = 0; i < NS_COUNT(soft_chains); i++)
        try_chains(t, soft_chains[i], false);
    try_chains(t, (chains){{17, 1, 4}, 33, 4, 0, 1}, false);
    try_chains(t, (chains){{241, 3}, 1, 2, 0, 1}, false); /* more tiles than entities */
}

static void check_bodies_grad(ns_parity_check *t)
{
    try_rules(t, true, false, 0.1f, false);
    try_rules(t, true, false, 0.1f, true);
    for (int i = 0; i < NS_COUNT(soft_chains); i++)
        try_chains(t, soft_chains[i], true);
}

static void check_literal_rules(ns_parity_check *t)
{
    try_rules(t, true, true, 0.4f, false);
    try_rules(t, true, true, 0.4f, true);
}

static void check_hard_rules(ns_parity_check *t)
{
    try_rules(t, false, false, 0, false);
    try_rules(t, false, false, 0, true);
}

static void check_definitions(ns_parity_check *t)
{
    enum { PAIRS = 9, PREDICATES = 3, COUNT = PAIRS * PREDICATES };
    ns_tape tape = ns_tape_new(t->backend, NULL, NULL);
    ns_tensor sums = {{2, {PAIRS, PREDICATES}}, .data = ns_parity_uniforms(t, COUNT, -0.2f, 1.2f)};
    ns_tensor logits = {sums.shape, .data = ns_parity_normals(t, COUNT)};
    ns_define_predicates(&tape, NS_PARITY_UPLOAD(t, ((float[]){1, 0, 1}), PREDICATES), &sums,
                         &logits);
    ns_parity_keep(t, logits.data, COUNT);
    ns_tape_free(&tape);
}

static void check_penalties(ns_parity_check *t)
{
    ns_rule_problem *problem = draw_problem(t, 1, 0);
    ns_rule_selection beta = ns_selection_weights(&problem->tape, &problem->logits);
    ns_rule_module module = {&problem->set, &beta, .weights = problem->weights};
    ns_sparsity_penalty(&problem->tape, &module, problem->targets.weights);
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
    NS_SHARED_CHECK(rival_tops, check_hard_rules),
    NS_SHARED_CHECK(condition_table, check_hard_rules),
    NS_SHARED_CHECK(apply_conditions, check_hard_rules),
    NS_SHARED_CHECK(define_predicates, check_definitions),
    NS_SHARED_CHECK(sum_rules, check_hard_rules),
    NS_SHARED_CHECK(sum_rules_grad, check_hard_rules),
    NS_SHARED_CHECK(hop, check_literal_rules),
    NS_SHARED_CHECK(hop_grad, check_literal_rules),
    NS_SHARED_CHECK(body_grad, check_literal_rules),
    NS_SHARED_CHECK(first_hop_grad, check_literal_rules),
    NS_SHARED_CHECK(guard_grad, check_literal_rules),
    NS_SHARED_CHECK(atom_table_grad, check_literal_rules),
    NS_ENTRY_CHECK(bodies, NS_ROUNDING),
    NS_ENTRY_CHECK(bodies_grad, NS_ROUNDING),
    {0},
};
