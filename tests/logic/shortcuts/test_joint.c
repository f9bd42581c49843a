#include "core/text.h"
#include "grounding/eval/identifiability.h"
#include "logic/labels.h"
#include "tests/support/worlds.h"

#define BUDGET 50000000
#define MAX_WORLDS 216

static void put_formula(FILE *out, int objects, int depth)
{
    static const char *const infixes[] = {"+", "*", "-", "==", "<", "and", "or", "xor"};
    if (depth == 0) {
        fprintf(out, "%c[%d]", "ab"[test_between(0, 1)], test_between(0, objects - 1));
        return;
    }
    fputc('(', out);
    put_formula(out, objects, test_between(0, depth - 1));
    fprintf(out, " %s ", infixes[test_between(0, NS_COUNT(infixes) - 1)]);
    put_formula(out, objects, depth - 1);
    fputc(')', out);
}

/* A joint value is 2 a + b, and a world has one digit for each object. */
typedef struct {
    int objects, joints, worlds;
    int32_t labels[MAX_WORLDS];
    bool shown[MAX_WORLDS];
    int pinned; /* a bit for each joint value that must stay */
} table;

static void decode(const table *t, int world, int32_t *assignment)
{
    for (int object = 0; object < t->objects; object++, world /= t->joints) {
        *assignment++ = world % t->joints / 2;
        *assignment++ = world % t->joints % 2;
    }
}

static int64_t count_by_brute_force(const table *t)
{
    int32_t map[6], joint[3];
    int occurring = 0;
    for (int world = 0; world < t->worlds; world++) {
        test_decode_world(world, t->objects, t->joints, joint);
        for (int object = 0; object < t->objects && t->shown[world]; object++)
            occurring |= 1 << joint[object];
    }
    int64_t count = 0;
    for (int code = 0; code < lround(pow(t->joints, t->joints)); code++) {
        test_decode_world(code, t->joints, t->joints, map);
        bool keeps = true;
        for (int j = 0; j < t->joints; j++)
            keeps &= map[j] == j || (occurring & ~t->pinned) >> j & 1;
        for (int world = 0; keeps && world < t->worlds; world++) {
            test_decode_world(world, t->objects, t->joints, joint);
            for (int object = 0; object < t->objects; object++)
                joint[object] = map[joint[object]];
            keeps = !t->shown[world] ||
                    t->labels[test_encode_world(joint, t->objects, t->joints)] == t->labels[world];
        }
        count += keeps;
    }
    return count;
}

static ns_identifiability audit_examples(const ns_knowledge *knowledge, table *t, int examples)
{
    ns_dataset dataset = {.truth = {HOST(int32_t, 2 * examples * t->objects)}};
    ns_split *train = &dataset.splits[NS_TRAIN];
    *train = (ns_split){examples, HOST(int32_t, examples * t->objects),
                        .labels = HOST(int32_t, examples)};
    for (int at = 0; at < examples * t->objects; at++)
        train->image_of[at] = at;
    for (int64_t example = 0; example < examples; example++) {
        int world = test_between(0, t->worlds - 1);
        decode(t, world, dataset.truth[NS_TRAIN] + 2 * example * t->objects);
        train->labels[example] = t->labels[world];
        t->shown[world] = true;
    }
    if (examples % 2 == 0) {
        train->images.count = 1;
        train->given = dataset.truth[NS_TRAIN];
        t->pinned = 1 << (2 * train->given[0] + train->given[1]);
    }
    return ns_audit_task(knowledge, &dataset, BUDGET);
}

static int number_of(const ns_joint_problem *p, int32_t value)
{
    return 2 * ns_joint_value(&p->values, value)[0] + ns_joint_value(&p->values, value)[1];
}

/* With either remedy brute force finds the identity alone. */
static void check_remedies(const ns_joint_audit *audit, const table *t)
{
    const ns_joint_problem *p = &audit->problem;
    table labelled = *t, extended = *t;
    for (int i = 0; i < audit->labels.count; i++)
        labelled.pinned |= 1 << number_of(p, audit->labels.items[i]);
    CU_ASSERT_EQUAL(count_by_brute_force(&labelled), 1);
    for (int64_t i = 0; i < audit->examples.count; i++) {
        int32_t joint[3];
        for (int object = 0; object < t->objects; object++)
            joint[object] = number_of(p, audit->examples.items[i * ns_joint_row_size(p) + object]);
        extended.shown[test_encode_world(joint, t->objects, t->joints)] = true;
    }
    CU_ASSERT(audit->examples.kind == NS_REMEDY_IMPOSSIBLE || count_by_brute_force(&extended) == 1);
}

TEST(joint_counts_and_remedies_match_brute_force_on_random_formulas)
{
    int mixing = 0, removable = 0;
    for (int trial = 0; trial < 120; trial++) {
        table t = {1 + trial % 3, trial % 8 == 0 ? 6 : 4, .pinned = 0};
        t.worlds = (int)lround(pow(t.joints, t.objects));
        ns_text_builder text;
        fprintf(ns_text_begin(&text), "objects = %d; concepts = { a = %d; b = 2; }; label = \"",
                t.objects, t.joints / 2);
        put_formula(text.stream, t.objects, 4);
        fputs("\";", text.stream);
        ns_knowledge knowledge;
        ns_error err;
        CU_ASSERT_FATAL(test_succeeded(test_knowledge(&knowledge, ns_text_end(&text), &err), &err));
        free(text.text);
        int examples = trial / 3 % 2 ? test_between(1, 12) : 0;
        for (int world = 0; world < t.worlds; world++) {
            int32_t assignment[6];
            decode(&t, world, assignment);
            ns_knowledge_label(&knowledge, assignment, &t.labels[world]);
            t.shown[world] = examples == 0;
        }
        ns_identifiability audit = examples ? audit_examples(&knowledge, &t, examples)
                                            : ns_audit_task(&knowledge, NULL, BUDGET);
        CU_ASSERT(audit.joint.found.exact);
        CU_ASSERT_EQUAL(audit.joint.found.count, count_by_brute_force(&t));
        if (audit.joint.listed > 0)
            check_remedies(&audit.joint, &t);
        mixing += audit.joint.listed > 0;
        removable += audit.joint.examples.count > 0;
        ns_identifiability_free(&audit);
        ns_knowledge_free(&knowledge);
    }
    CU_ASSERT(mixing > 40 && removable > 0);
}

static ns_joint_count count_over_all_worlds(const char *settings, int64_t budget)
{
    ns_knowledge knowledge;
    ns_error err;
    CU_ASSERT(test_succeeded(test_knowledge(&knowledge, settings, &err), &err));
    ns_identifiability audit = ns_audit_task(&knowledge, NULL, budget);
    ns_joint_count found = audit.joint.found;
    ns_identifiability_free(&audit);
    ns_knowledge_free(&knowledge);
    return found;
}

#define BAG "objects = 14; fewest_objects = 12; concepts = { a = 2; b = 2; }; label = "

TEST(joint_maps_are_checked_on_the_worlds_that_a_sample_misses)
{
    /* Hardly any sampled bag has the label 0, and without it every map into the three others would
     * do. */
    ns_joint_count found =
        count_over_all_worlds(BAG "\"any(a[i] or b[i] for i in objects)\";", BUDGET);
    CU_ASSERT(found.exact && found.count == 27);
    /* Only a bag that is all (1, 0) tells that from (0, 1). */
    found = count_over_all_worlds(
        BAG "\"[count(a[i] != b[i] for i in objects), count(a[i] and b[i] for i in objects), "
            "all(a[i] > b[i] for i in objects)]\";",
        BUDGET);
    CU_ASSERT(found.exact && found.count == 1);
    found = count_over_all_worlds(BAG "\"any(a[i] or b[i] for i in objects)\";", 100);
    CU_ASSERT(!found.exact && found.count >= 1 && found.count <= 27);
}
