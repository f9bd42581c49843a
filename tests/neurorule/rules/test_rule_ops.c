#include "selftest/rule_problem.h"
#include "tensor/ops.h"
#include "tests/support/gradient.h"

enum { PREDICATES = 2, CLASSES = 2, ATOMS = 2 * PREDICATES + 1 };

static ns_rule_problem *draw(int rules, const int32_t *entities, int scenes, float temperature)
{
    ns_rule_problem_size size = {PREDICATES, CLASSES,  rules,
                                 scenes,     entities, .temperature = temperature};
    return ns_rule_problem_new(BACKEND, size, &test_random);
}

static ns_rule_problem *draw_with_conditions(int rules, const int32_t *entities, int scenes,
                                             int pairs_per_entity)
{
    ns_rule_problem_size size = {PREDICATES, CLASSES,          rules, scenes, entities,
                                 0.4f,       pairs_per_entity, true};
    return ns_rule_problem_new(BACKEND, size, &test_random);
}

static float *values_of(const ns_tensor *x)
{
    return FETCH(float, x->data, ns_shape_count(x->shape));
}

/* One rule in one scene, from the definition. */
typedef struct {
    ns_rule rule;
    int n;
    const int32_t *firsts; /* of the kept pairs, as in ns_scene_pairs */
    const int16_t *objects;
    const float *truth, *classes;
    double atoms[NS_RULE_ATOMS][ATOMS], guards[NS_RULE_GUARDS][CLASSES + 1];
} plain_rule;

static int row_of(const plain_rule *r, int x, int y)
{
    return ns_row_of(&(ns_scene_pairs){r->n, r->firsts, r->objects}, x, y);
}

static double truth_at(const plain_rule *r, int p, int x, int y)
{
    return row_of(r, x, y) < 0 ? 0 : r->truth[row_of(r, x, y) * PREDICATES + p];
}

static double atom_at(const plain_rule *r, int slot, int x, int y)
{
    double sum = r->atoms[slot][ATOMS - 1] * (r->rule.shape == NS_PAIR_RULE || x == y);
    for (int p = 0; p < PREDICATES; p++)
        sum += r->atoms[slot][p] * truth_at(r, p, x, y) +
               r->atoms[slot][PREDICATES + p] * truth_at(r, p, y, x);
    return sum;
}

static double condition_at(const plain_rule *r, ns_rule_condition c, int s, int o)
{
    if (c.kind == NS_IS_OF_CLASS)
        return r->classes[s * (CLASSES + 1) + c.name];
    double own = truth_at(r, c.name, s, o), rival = 0;
    bool of_object = c.kind == NS_OTHER_OBJECT || c.kind == NS_BEST_OBJECT;
    for (int z = 0; z < r->n; z++) {
        if (z != s && z != o)
            rival = fmax(rival, of_object ? truth_at(r, c.name, s, z) : truth_at(r, c.name, z, o));
    }
    return c.kind == NS_HOLDS         ? own
           : c.kind >= NS_BEST_OBJECT ? own / fmax(own + rival, 0.05)
                                      : 10 * rival / (1 + 9 * rival);
}

static double conditions_at(const plain_rule *r, int s, int o)
{
    double product = 1;
    for (int slot = 0; slot < NS_RULE_CONDITIONS && r->rule.conditions[slot]; slot++) {
        ns_rule_condition c = ns_condition_of(r->rule.conditions[slot]);
        double truth = c.inverse ? condition_at(r, c, o, s) : condition_at(r, c, s, o);
        product *= c.negated ? 1 - truth : truth;
    }
    return product;
}

static double guard_at(const plain_rule *r, int slot, int x)
{
    double sum = 0;
    for (int c = 0; c <= CLASSES; c++)
        sum += r->guards[slot][c] * r->classes[x * (CLASSES + 1) + c];
    return sum;
}

/* Lists every path from s to o; a temperature of 0 takes the best. */
static double enumerate(const plain_rule *r, int s, int o, double temperature)
{
    if (r->rule.shape == NS_PAIR_RULE)
        return (s != o) * guard_at(r, 0, s) * atom_at(r, 0, s, o) * atom_at(r, 1, s, o) *
               guard_at(r, 1, o);
    int hops = ns_rule_atoms(r->rule.shape);
    double total = 0;
    for (int path = 0; path < (int)pow(r->n, hops - 1); path++) {
        double value = guard_at(r, 0, s);
        for (int hop = 0, from = s, digits = path; hop < hops; hop++, digits /= r->n) {
            int to = hop == hops - 1 ? o : digits % r->n;
            value *= (to != s && row_of(r, s, to) >= 0) * atom_at(r, hop, from, to) *
                     guard_at(r, hop + 1, to);
            from = to;
        }
        total = temperature > 0 ? total + pow(value, 1 / temperature) : fmax(total, value);
    }
    return temperature > 0 ? pow(total, temperature) : total;
}

static plain_rule plain_rule_of(const ns_rule_problem *problem, int index, bool soft)
{
    plain_rule r = {.rule = problem->rules[index]};
    const ns_rule_group *group = &problem->set.groups[r.rule.shape];
    const float *atoms = soft ? values_of(problem->beta.atoms[r.rule.shape]) : NULL;
    const float *guards = soft ? values_of(problem->beta.guards[r.rule.shape]) : NULL;
    for (int slot = 0; slot < NS_RULE_GUARDS; slot++) {
        int row = slot * group->heads.count + index - group->first;
        for (int a = 0; slot < ns_rule_atoms(r.rule.shape) && a < ATOMS; a++)
            r.atoms[slot][a] = soft ? atoms[row * ATOMS + a] : (float)(a == r.rule.atoms[slot]);
        for (int c = 0; slot < ns_rule_guards(r.rule.shape) && c <= CLASSES; c++)
            r.guards[slot][c] =
                soft ? guards[row * (CLASSES + 1) + c] : (float)(c == r.rule.guards[slot]);
    }
    return r;
}

static void assert_enumerated(ns_rule_problem *problem, bool soft)
{
    ns_tensor *logits = ns_rule_problem_run(problem, soft, false);
    int64_t count = ns_shape_count(logits->shape);
    const float *weights = values_of(problem->weights), *biases = values_of(problem->biases);
    float *expected = HOST(float, count);
    for (int64_t at = 0; at < count; at++)
        expected[at] = biases[at % PREDICATES];
    for (int index = 0; index < problem->size.rules; index++) {
        plain_rule r = plain_rule_of(problem, index, soft);
        r.truth = values_of(problem->truth);
        r.classes = values_of(problem->classes);
        float *out = expected + r.rule.head;
        for (int scene = 0; scene < problem->size.scenes; scene++) {
            r.n = problem->size.entities[scene];
            r.firsts = problem->pairs[scene].firsts;
            r.objects = problem->pairs[scene].objects;
            for (int pair = 0; pair < r.n * r.n; pair++) {
                int s = pair / r.n, o = pair % r.n;
                if (row_of(&r, s, o) < 0)
                    continue;
                *out += weights[index] *
                        (float)(conditions_at(&r, s, o) *
                                enumerate(&r, s, o, soft ? problem->size.temperature : 0));
                out += PREDICATES;
            }
            r.truth += (int64_t)ns_pair_count(&problem->pairs[scene]) * PREDICATES;
            r.classes += (int64_t)r.n * (CLASSES + 1);
        }
    }
    ASSERT_NEAR(values_of(logits), expected, count, 2e-5);
}

/* The CPU fuses chains from 8 rules of a shape on, and takes fewer hop by hop. */
TEST(chains_equal_the_enumeration_of_their_paths)
{
    for (int trial = 0; trial < 6; trial++) {
        int32_t entities[] = {test_between(3, 5), 1, 0, test_between(2, 4)};
        ns_rule_problem *problem =
            draw(4 * (int[]){3, 8, 19}[trial % 3], entities, 4, trial < 3 ? 0.1f : 0.5f);
        assert_enumerated(problem, true);
        assert_enumerated(problem, false);
        ns_rule_problem_free(problem);
    }
}

TEST(conditions_and_pruned_pairs_follow_their_definitions)
{
    for (int pairs_per_entity = 0; pairs_per_entity <= 3; pairs_per_entity++) {
        int32_t entities[] = {7, 1, 0, 2, test_between(3, 5)};
        ns_rule_problem *problem =
            draw_with_conditions(44, entities, NS_COUNT(entities), pairs_per_entity);
        CU_ASSERT_EQUAL(ns_pair_count(problem->pairs) < 49, pairs_per_entity > 0);
        assert_enumerated(problem, true);
        assert_enumerated(problem, false);
        ns_rule_problem_free(problem);
    }
}

typedef struct {
    ns_rule_problem *problem;
    bool soft, literal;
} variant;

static void build_rules(ns_tape *tape, ns_tensor **leaves NS_UNUSED, const void *extra)
{
    const variant *v = extra;
    test_close_graph(tape, ns_rule_problem_run(v->problem, v->soft, v->literal));
}

TEST(rules_have_the_right_gradients)
{
    const variant variants[] = {
        {.soft = true}, {.soft = true}, {.soft = true, .literal = true}, {0}};
    for (int i = 0; i < NS_COUNT(variants); i++) {
        variant v = variants[i];
        v.problem = draw(i == 0 ? 36 : 8, (int32_t[]){4}, 1, 0.4f);
        ns_tensor *leaves[12] = {v.problem->weights, v.problem->biases};
        for (int shape = 0; v.soft && shape < NS_RULE_SHAPES; shape++) {
            leaves[2] = v.problem->neural_logits;
            leaves[3 + 2 * shape] = v.problem->logits.atoms[shape];
            leaves[4 + 2 * shape] = v.problem->logits.guards[shape];
        }
        CU_ASSERT(test_gradients_match_over(0.05f, &v.problem->tape, build_rules, leaves, &v));
        ns_rule_problem_free(v.problem);
    }
}

/* Conditions read the truth values as constants, so those are a leaf only without them. */
TEST(rules_with_conditions_and_over_pruned_pairs_have_the_right_gradients)
{
    for (int trial = 0; trial < 4; trial++) {
        bool conditions = trial < 2;
        ns_rule_problem_size size = {PREDICATES, CLASSES,           8,         1, (int32_t[]){5},
                                     0.4f,       trial > 0 ? 2 : 0, conditions};
        variant v = {ns_rule_problem_new(BACKEND, size, &test_random), true, trial == 3};
        /* Fainter bodies weigh more, so that none drowns in the rounding of the loss. */
        const float weights[][8] = {{2, -2, 60, -50, 4, -3, 8, -9},
                                    {9, -8, 30, -25, 80, -70, 90, -99},
                                    {1.5f, -1, 4, -4, 12, -10, 13, -15},
                                    {1, -1, 4, -3, 3, -3, 2, -2}};
        BACKEND->upload(BACKEND, v.problem->weights->data, weights[trial], sizeof *weights);
        ns_tensor *leaves[12] = {v.problem->weights,
                                 conditions ? v.problem->biases : v.problem->neural_logits};
        for (int shape = 0; shape < NS_RULE_SHAPES; shape++) {
            leaves[2 + 2 * shape] = v.problem->logits.atoms[shape];
            leaves[3 + 2 * shape] = v.problem->logits.guards[shape];
        }
        CU_ASSERT(test_gradients_match_over(0.05f, &v.problem->tape, build_rules, leaves, &v));
        ns_rule_problem_free(v.problem);
    }
}

TEST(no_body_reads_its_own_head)
{
    const int n = 4, count = n * n * PREDICATES;
    for (int rules = 8; rules <= 40; rules += 32) {
        ns_rule_problem *problem = draw(rules, &n, 1, 0.3f);
        for (int own = PREDICATES; own < n * PREDICATES; own++) {
            ns_tape_restart(&problem->tape, NS_TAPE_TRAIN);
            BACKEND->fill(BACKEND, problem->neural_logits->grad, 0, count * sizeof(float));
            float *seed = HOST(float, count), others = 0;
            seed[own] = 1;
            ns_rule_problem_run(problem, true, false)->grad = DEVICE(seed, count);
            ns_tape_backward(&problem->tape);
            const float *grad = FETCH(float, problem->neural_logits->grad, count);
            for (int at = 0; at < count; at++)
                others += fabsf(grad[at]);
            CU_ASSERT(grad[own] == 0 && others > 0);
        }
        ns_rule_problem_free(problem);
    }
}

/* The first of 8 equal chains of two hops, on the pair (0, 1) of 30 entities. */
static float body_of_uniform_atoms(ns_existential exists, float atom, float *atom_grad)
{
    const int64_t n = 30, rules = 8, cells = n * n * rules;
    ns_tape tape = test_tape(1, 0);
    float *atoms = HOST(float, 2 * cells), *ones = HOST(float, cells);
    for (int64_t at = 0; at < 2 * cells; at++) {
        int64_t pair = at / (2 * rules);
        atoms[at] = pair / n != pair % n ? atom : 0;
        ones[at / 2] = 1;
    }
    ns_bodies_args args = {ns_lay_out_scenes(&tape, &(int32_t){(int32_t)n}, 1),
                           (int)rules,
                           2,
                           exists,
                           DEVICE(&(ns_step_state){.temperature = 0.1f}, 1),
                           DEVICE(atoms, 2 * cells),
                           DEVICE(ones, cells),
                           DEVICE(ones, cells),
                           DEVICE(HOST(float, 3 * cells), 3 * cells),
                           DEVICE(ones, cells),
                           DEVICE(atoms, 2 * cells),
                           DEVICE(ones, cells),
                           DEVICE(ones, cells)};
    BACKEND->bodies(BACKEND, &args);
    BACKEND->bodies_grad(BACKEND, &args);
    float body = *FETCH(float, args.bodies + rules, 1);
    *atom_grad = *FETCH(float, args.atom_grad + 2 * rules, 1);
    ns_tape_free(&tape);
    return body;
}

TEST(false_stays_false_and_faint_paths_keep_their_gradient)
{
    float grad;
    CU_ASSERT(body_of_uniform_atoms(NS_EXISTS_POWER, 0, &grad) == 0 && grad == 0);
    CU_ASSERT_DOUBLE_EQUAL(body_of_uniform_atoms(NS_EXISTS_LITERAL, 0, &grad), 0.1 * log(30), 1e-5);
    /* 28 witnesses of 1e-16, whose tenth powers are far below any float. */
    CU_ASSERT_DOUBLE_EQUAL(body_of_uniform_atoms(NS_EXISTS_POWER, 1e-8f, &grad) / 1e-16,
                           pow(28, 0.1), 1e-4);
    CU_ASSERT_DOUBLE_EQUAL(grad / 1e-8, pow(28, 0.1), 1e-3);
    /* Near the end of a double's range. */
    CU_ASSERT_DOUBLE_EQUAL(body_of_uniform_atoms(NS_EXISTS_POWER, 1e-14f, &grad) / 1e-28,
                           pow(28, 0.1), 1e-4);
    CU_ASSERT_DOUBLE_EQUAL(grad / 1e-14, pow(28, 0.1), 1e-3);
    CU_ASSERT(body_of_uniform_atoms(NS_EXISTS_POWER, 1e-15f, &grad) == 0 && grad == 0);
}

static const float embeddings[PREDICATES][3] = {{1, 2, -1}, {0.5f, -1, 3}};

static void build_penalties(ns_tape *tape, ns_tensor **leaves NS_UNUSED, const void *extra)
{
    const ns_rule_problem *problem = extra;
    ns_rule_selection beta = ns_selection_weights(tape, &problem->logits);
    ns_rule_module module = {&problem->set, &beta, .weights = problem->weights};
    ns_sparsity_penalty(tape, &module, DEVICE(((float[]){0.1f, 0.3f}), PREDICATES));
    ns_semantic_penalty(tape, &module,
                        &(ns_tensor){{2, {PREDICATES, 3}}, .data = DEVICE(embeddings, PREDICATES)},
                        2);
}

TEST(the_penalties_follow_their_definitions_and_have_the_right_gradients)
{
    ns_rule_problem *problem = draw(8, (int32_t[]){2}, 1, 1);
    ns_rule_problem_run(problem, true, false);
    double expected = 0;
    for (int index = 0; index < problem->size.rules; index++) {
        plain_rule r = plain_rule_of(problem, index, true);
        float body[3] = {0};
        const float *head = embeddings[r.rule.head];
        for (int k = 0; k < NS_RULE_ATOMS * (ATOMS - 1) * 3; k++) {
            int atom = k / 3 % (ATOMS - 1);
            body[k % 3] +=
                (float)r.atoms[k / 3 / (ATOMS - 1)][atom] * embeddings[atom % PREDICATES][k % 3];
        }
        expected +=
            2 * (1 - ns_dot(body, head, 3) / sqrtf(ns_dot(body, body, 3) * ns_dot(head, head, 3))) +
            (r.rule.head ? 0.3 : 0.1) * fabsf(values_of(problem->weights)[index]);
    }
    ns_tensor *leaves[] = {problem->weights, problem->logits.atoms[NS_PAIR_RULE],
                           problem->logits.atoms[NS_CHAIN_4], NULL};
    CU_ASSERT(test_gradients_match(&problem->tape, build_penalties, leaves, problem));
    build_penalties(&problem->tape, NULL, problem);
    CU_ASSERT_DOUBLE_EQUAL(test_take_loss(&problem->tape), 0.7 * expected, 1e-4);
    ns_rule_problem_free(problem);
}

/* With crisp classes and truth values, squares change nothing. */
TEST(a_normalised_rule_means_the_same)
{
    enum { N = 4 };
    int shortened = 0, impossible = 0;
    for (int trial = 0; trial < 400; trial++) {
        float truth[N * N * PREDICATES], classes[N * (CLASSES + 1)];
        for (int at = 0; at < NS_COUNT(truth); at++)
            truth[at] = (float)(at / PREDICATES % (N + 1) != 0 && test_between(0, 2) > 0);
        for (int at = 0; at < NS_COUNT(classes); at++)
            classes[at] = (float)(at % 3 == CLASSES || at % 3 == at / 3 % CLASSES);
        ns_rule_problem problem = {.rules = (ns_rule[2]){{.shape = test_between(0, NS_CHAIN_4)}}};
        for (int slot = 0; slot < ns_rule_atoms(problem.rules->shape); slot++)
            problem.rules->atoms[slot] = test_between(0, ATOMS - 1);
        for (int slot = 0; slot < ns_rule_guards(problem.rules->shape); slot++)
            problem.rules->guards[slot] =
                test_between(0, 1) ? CLASSES : test_between(0, CLASSES - 1);
        problem.rules[1] = problem.rules[0];
        bool possible = ns_rule_normalise(&problem.rules[1], PREDICATES, CLASSES);
        impossible += !possible;
        shortened += problem.rules[1].shape < problem.rules[0].shape;
        plain_rule both[2];
        for (int i = 0; i < 2; i++) {
            both[i] = plain_rule_of(&problem, i, false);
            both[i].n = N;
            both[i].truth = truth;
            both[i].classes = classes;
        }
        for (int pair = 0; pair < N * N; pair++)
            CU_ASSERT_EQUAL(enumerate(&both[0], pair / N, pair % N, 0),
                            possible * enumerate(&both[1], pair / N, pair % N, 0));
    }
    CU_ASSERT(shortened > 20 && impossible > 20);
}
