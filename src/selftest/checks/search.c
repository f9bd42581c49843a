/* The kernels of the search for a grounding, on bags of objects with two concepts. */
#include "logic/labels.h"
#include "logic/mdd/circuits.h"
#include "selftest/checks/check.h"
#include "selftest/inputs.h"

#define OBJECTS 4
#define CONCEPTS 2
#define VALUES 8
#define EXAMPLES 131
#define ROW ((int64_t)VALUES * NS_MIXTURES)

static void check_lane_softmax(ns_parity_check *t)
{
    const int32_t *value_first = NS_PARITY_UPLOAD(t, ((int32_t[]){0, 5, VALUES}), CONCEPTS + 1);
    for (int with_targets = 0; with_targets < 2; with_targets++) {
        ns_parity_variant(t, with_targets ? "with targets" : "without targets");
        float *scores = ns_parity_uniforms(t, EXAMPLES * ROW, -20, 20);
        const float *targets = with_targets ? ns_parity_uniforms(t, EXAMPLES * ROW, 0, 1) : NULL;
        NS_LAUNCH(t->backend, lane_softmax, EXAMPLES, CONCEPTS, VALUES, value_first, targets,
                  scores);
        ns_parity_keep(t, scores, EXAMPLES * ROW);
    }
}

/* Returns the number of rows. */
static int64_t draw_examples(ns_parity_check *t, ns_circuit_posteriors_args *args)
{
    char *names[] = {"a", "b"};
    ns_vocabulary vocabulary = {OBJECTS, CONCEPTS, names, (int32_t[]){5, 3}, .optional_objects = 2};
    ns_knowledge knowledge;
    ns_error err;
    if (ns_knowledge_compile(&knowledge, "sum(a[i] * b[i] for i in objects)", vocabulary, &err) !=
        NS_OK)
        ns_fatal("%s", err.message);
    ns_circuit_set set = {.knowledge = &knowledge};
    int32_t circuit_of[EXAMPLES], first_row[EXAMPLES + 1] = {0}, label[OBJECTS];
    for (int example = 0; example < EXAMPLES; example++) {
        int objects = OBJECTS - ns_random_below(&t->random, 3);
        ns_label_blank(&knowledge, objects, label);
        label[0] = ns_random_below(&t->random, 11);
        circuit_of[example] = ns_circuit_of(&set, label);
        first_row[example + 1] = first_row[example] + objects;
    }
    args->circuits = ns_circuits_to_device(&set, &t->device_memory);
    args->circuit_of = NS_PARITY_UPLOAD(t, circuit_of, EXAMPLES);
    args->first_row = NS_PARITY_UPLOAD(t, first_row, EXAMPLES + 1);
    ns_circuit_set_free(&set);
    ns_knowledge_free(&knowledge);
    return first_row[EXAMPLES];
}

static void check_circuit_posteriors(ns_parity_check *t)
{
    ns_circuit_posteriors_args args = {.floor = 1e-3f};
    int64_t rows = draw_examples(t, &args);
    int32_t *given = NS_PARITY_ZEROS(t, int32_t, rows * CONCEPTS);
    for (int64_t slot = 0; slot < rows * CONCEPTS; slot++)
        given[slot] = slot % 7 ? -1 : ns_random_below(&t->random, 3);
    args.probs = ns_parity_uniforms(t, rows * ROW, 0, 1);
    for (int full = 0; full < 2; full++) {
        ns_parity_variant(t, full ? "with factors and concept labels" : "from beliefs alone");
        args.given = full ? NS_PARITY_UPLOAD(t, given, rows * CONCEPTS) : NULL;
        args.factors =
            full ? ns_parity_uniforms(t, args.circuits.count * ROW * OBJECTS, 0.1f, 3) : NULL;
        args.scratch = NS_PARITY_BLANK(t, float, EXAMPLES *ns_circuit_scratch(&args.circuits));
        args.log_mass = NS_PARITY_BLANK(t, float, EXAMPLES *NS_MIXTURES);
        args.posteriors = NS_PARITY_BLANK(t, float, rows *ROW);
        t->backend->circuit_posteriors(t->backend, &args, EXAMPLES, 1);
        ns_parity_keep(t, args.log_mass, (int64_t)EXAMPLES * NS_MIXTURES);
        ns_parity_keep(t, args.posteriors, rows * ROW);
    }
}

const ns_check ns_search_checks[] = {
    NS_ENTRY_CHECK(lane_softmax, NS_ROUNDING),
    NS_ENTRY_CHECK(circuit_posteriors, NS_ROUNDING),
    {0},
};
