/* Circuits and their kernel, against the diagram that they are made from. */
#include "logic/labels.h"
#include "logic/mdd/circuits.h"
#include "logic/mdd/worlds.h"
#include "tests/support/worlds.h"

static const char *const tasks[] = {
    "objects = 2; concepts = { d = 10; }; label = \"d[0] + d[1]\";",
    "objects = 6; fewest_objects = 1; concepts = { d = 3; }; label = \"count(v == 2 for v in d)\";",
    "objects = 3; fewest_objects = 2; concepts = { a = 3; b = 2; };"
    "label = \"[sum(a), any(b)]\"; extra_labels = { first = \"a[0] > b[0]\"; };",
    "objects = 3; concepts = { d = 4; }; values = { label = 3; }; label = \"all(v >= label for v "
    "in d)\";",
    "objects = 1; concepts = { a = 2; b = 2; c = 2; }; label = \"[a[0] and not b[0], b[0] or "
    "c[0]]\";",
};

typedef struct {
    float *log_mass, *posteriors; /* [NS_MIXTURES] and [width][NS_MIXTURES] */
} result;

static result run(const ns_circuit_set *set, int32_t circuit, int objects, const float *probs,
                  const int32_t *given)
{
    ns_circuits c = ns_circuits_to_device(set, test_device_arena());
    int64_t size = (int64_t)c.width * NS_MIXTURES, scratch = ns_circuit_scratch(&c);
    ns_circuit_posteriors_args args = {c, DEVICE(&circuit, 1),
                                       DEVICE(((int32_t[]){7, 7 + objects}), 2),
                                       DEVICE(probs, size), .floor = 0};
    args.given = given ? DEVICE(given, objects * c.concepts) : NULL;
    args.scratch = DEVICE(HOST(float, scratch), scratch);
    args.log_mass = DEVICE(HOST(float, NS_MIXTURES), NS_MIXTURES);
    args.posteriors = DEVICE(HOST(float, size), size);
    BACKEND->circuit_posteriors(BACKEND, &args, 1, 1);
    return (result){FETCH(float, args.log_mass, NS_MIXTURES), FETCH(float, args.posteriors, size)};
}

static float *draw_probs(const ns_diagram *d, float spread)
{
    float *probs = test_normals((int64_t)d->width * NS_MIXTURES);
    for (int at = 0; at < d->width * NS_MIXTURES; at++)
        probs[at] = expf(spread * (probs[at] - 2));
    return probs;
}

static void compare_lane(const ns_diagram *d, const int32_t *label, int present, const float *probs,
                         result got, int lane, double tolerance)
{
    float *log_weights = HOST(float, d->width), *below = HOST(float, 2 * d->nodes);
    float *expected = HOST(float, d->width), *actual = HOST(float, d->width);
    for (int at = 0; at < present; at++) {
        log_weights[at] = logf(probs[at * NS_MIXTURES + lane]);
        actual[at] = got.posteriors[at * NS_MIXTURES + lane];
    }
    float log_mass = ns_diagram_log_mass(d, log_weights, label, below);
    ns_diagram_marginals(d, log_weights, label, below, below + d->nodes, expected);
    CU_ASSERT_DOUBLE_EQUAL(got.log_mass[lane], log_mass, tolerance * (1 + fabsf(log_mass)));
    ASSERT_NEAR(actual, expected, present, tolerance);
}

TEST(circuits_give_the_diagrams_mass_and_marginals_for_every_kind_of_knowledge)
{
    for (int task = 0; task < NS_COUNT(tasks); task++) {
        ns_knowledge k;
        ns_error err;
        ASSERT_OK(test_knowledge(&k, tasks[task], &err));
        const ns_diagram *d = &k.diagram;
        ns_circuit_set set = {.knowledge = &k};
        int32_t *label = HOST(int32_t, d->label_size), *blank = HOST(int32_t, d->label_size);
        for (int trial = 0; trial < 12; trial++) {
            ns_draw_world(d, &test_random, HOST(int32_t, d->slots), label);
            int objects = ns_label_objects(&k, label);
            ns_label_blank(&k, objects, blank);
            for (int part = k.formula.columns[0].parts; trial % 2 && part < d->label_size; part++)
                label[part] = blank[part];
            int32_t circuit = ns_circuit_of(&set, label);
            CU_ASSERT_EQUAL(ns_circuit_of(&set, label), circuit);
            float *probs = draw_probs(d, 1);
            result got = run(&set, circuit, objects, probs, NULL);
            for (int lane = 0; lane < NS_MIXTURES; lane += 5)
                compare_lane(d, label, d->slot_first[objects * k.vocabulary.concepts], probs, got,
                             lane, 1e-4);
        }
        ns_circuit_set_free(&set);
        ns_knowledge_free(&k);
    }
}

TEST(posteriors_are_the_gradient_of_the_log_mass_and_a_concept_label_fixes_its_slot)
{
    ns_knowledge k;
    ns_error err;
    ASSERT_OK(test_compile(&k, "d[0] + d[1] * d[2]", 3, 4, &err));
    ns_circuit_set set = {.knowledge = &k};
    int32_t circuit = ns_circuit_of(&set, (int32_t[]){4});
    float *probs = draw_probs(&k.diagram, 1), step = 0.02f;
    /* Lane 0 is the point, and the others each move one log-weight. */
    for (int at = 0; at < k.diagram.width * NS_MIXTURES; at++) {
        int value = at / NS_MIXTURES, lane = at % NS_MIXTURES;
        probs[at] = probs[at - lane] * (lane == value + 1 ? expf(step) : 1);
    }
    result got = run(&set, circuit, 3, probs, NULL);
    for (int64_t value = 0; value < k.diagram.width; value++) {
        const float *both = got.posteriors + value * NS_MIXTURES;
        CU_ASSERT_DOUBLE_EQUAL((got.log_mass[value + 1] - got.log_mass[0]) / step,
                               (both[0] + both[value + 1]) / 2, 1e-3);
    }
    /* 4 = d[0] + 3 · d[2] leaves only d[0] = d[2] = 1. */
    got = run(&set, circuit, 3, probs, (int32_t[]){-1, 3, -1});
    for (int64_t value = 0; value < k.diagram.width; value++)
        CU_ASSERT_DOUBLE_EQUAL(got.posteriors[value * NS_MIXTURES],
                               value == 1 || value == 7 || value == 9, 1e-5);
    ns_circuit_set_free(&set);
    ns_knowledge_free(&k);
}

TEST(a_mass_far_below_the_range_of_a_float_stays_exact)
{
    ns_knowledge k;
    ns_error err;
    ASSERT_OK(test_compile(&k, "sum(d) % 7", 120, 5, &err));
    ns_circuit_set set = {.knowledge = &k};
    int32_t label[] = {3};
    float *probs = draw_probs(&k.diagram, 3);
    result got = run(&set, ns_circuit_of(&set, label), 120, probs, NULL);
    CU_ASSERT(got.log_mass[0] < -200);
    compare_lane(&k.diagram, label, k.diagram.width, probs, got, 0, 1e-3);
    ns_circuit_set_free(&set);
    ns_knowledge_free(&k);
}
