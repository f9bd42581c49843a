#include "grounding/eval/identifiability.h"
#include "tests/support/worlds.h"

#define BUDGET 50000000

/* Each combination is an example of images of its own. */
static ns_identifiability audit_of(const ns_knowledge *knowledge, const int32_t *values, int count,
                                   int64_t budget)
{
    int64_t slots = knowledge->diagram.slots, examples = count / slots;
    ns_dataset dataset = {.truth = {(int32_t *)values}};
    ns_split *train = &dataset.splits[NS_TRAIN];
    *train = (ns_split){examples, HOST(int32_t, count), .labels = HOST(int32_t, examples)};
    for (int at = 0; at < count; at++)
        train->image_of[at] = at;
    for (int64_t example = 0; example < examples; example++)
        CU_ASSERT(ns_knowledge_label(knowledge, values + example * slots, train->labels + example));
    return ns_audit_task(knowledge, count > 0 ? &dataset : NULL, budget);
}

static bool counts_are(const char *text, int objects, int symbols, const int32_t *values, int count,
                       int64_t consistent, int64_t injective)
{
    ns_knowledge knowledge;
    CU_ASSERT(test_compile(&knowledge, text, objects, symbols, &(ns_error){""}) == NS_OK);
    ns_identifiability audit = audit_of(&knowledge, values, count, BUDGET);
    const ns_shortcuts *all = &audit.parts[false].shortcuts, *some = &audit.parts[true].shortcuts;
    bool right = all->count == consistent && some->count == injective && all->exact && some->exact;
    ns_identifiability_free(&audit);
    ns_knowledge_free(&knowledge);
    return right;
}

#define EVEN_ODD 0, 6, 2, 8, 4, 6, 4, 8, 1, 5, 3, 7, 1, 9, 3, 9
#define SUMS_HAVE(symbols, consistent, injective, ...)                        \
    CU_ASSERT(counts_are("d[0] + d[1]", 2, symbols, (int32_t[]){__VA_ARGS__}, \
                         NS_COUNT(((int32_t[]){__VA_ARGS__})), consistent, injective))

TEST(the_audit_gives_the_known_counts)
{
    SUMS_HAVE(5, 3, 1, 0, 0, 0, 1, 2, 3, 2, 4);
    SUMS_HAVE(10, 6, 1, 0, 0, 0, 1, 2, 3, 2, 4);
    SUMS_HAVE(10, 36, 2, EVEN_ODD);
    SUMS_HAVE(11, 49, 4, EVEN_ODD);
    SUMS_HAVE(10, 6, 2, EVEN_ODD, 0, 5, 1, 6, 2, 7, 3, 8, 4, 9);
    for (int low = 0; low < 5; low++)
        SUMS_HAVE(10, 6, 2, EVEN_ODD, low, low + 5);
    SUMS_HAVE(10, 1, 1, EVEN_ODD, 0, 1);
    CU_ASSERT(counts_are("d[0] xor d[1] xor d[2]", 3, 2, NULL, 0, 1, 1));
    CU_ASSERT(counts_are("d[0] xor d[1] xor d[2] xor d[3]", 4, 2, NULL, 0, 2, 2));
}

enum { SYMBOLS = 4, OBJECTS = 2, MAPS = 256, WORLDS = 16, EXAMPLES = 4 };

typedef struct {
    int count;
    unsigned moved[MAPS], lost[MAPS]; /* bits by value and by world */
} rivals;

/* Tries every map of the values that occur, on the formula itself. */
static rivals enumerate(const ns_knowledge *knowledge, unsigned shown, unsigned occurring,
                        bool injective)
{
    rivals found = {0};
    for (int code = 0; code < MAPS; code++) {
        int32_t map[SYMBOLS], world[OBJECTS], label, image;
        test_decode_world(code, SYMBOLS, SYMBOLS, map);
        unsigned moved = 0, used = 0, lost = 0;
        for (int value = 0; value < SYMBOLS; value++) {
            moved |= (map[value] != value) << value;
            used |= (occurring >> value & 1) << map[value];
        }
        for (int w = 0; w < WORLDS; w++) {
            test_decode_world(w, OBJECTS, SYMBOLS, world);
            ns_knowledge_label(knowledge, world, &label);
            ns_knowledge_label(knowledge, (int32_t[]){map[world[0]], map[world[1]]}, &image);
            lost |= (label != image && occurring >> world[0] & occurring >> world[1] & 1) << w;
        }
        if (moved == 0 || moved & ~occurring || lost & shown ||
            (injective && __builtin_popcount(used) < __builtin_popcount(occurring)))
            continue;
        found.moved[found.count] = moved;
        found.lost[found.count++] = lost;
    }
    return found;
}

static bool hits_all(const unsigned *sets, int count, unsigned chosen)
{
    while (count > 0 && sets[count - 1] & chosen)
        count--;
    return count == 0;
}

static bool is_smallest(const ns_remedy *remedy, unsigned chosen, const unsigned *sets, int count,
                        int bits)
{
    if (!hits_all(sets, count, ~0U))
        return remedy->kind == NS_REMEDY_IMPOSSIBLE;
    for (unsigned other = 0; other < 1U << bits; other++) {
        if (__builtin_popcount(other) < remedy->count && hits_all(sets, count, other))
            return false;
    }
    return remedy->kind == NS_REMEDY_FEWEST && hits_all(sets, count, chosen);
}

static void compare_part(const ns_identifiability *audit, const ns_audit_part *part,
                         const rivals *r)
{
    CU_ASSERT(part->shortcuts.exact && part->shortcuts.count == r->count + 1);
    unsigned values = 0, worlds = 0;
    for (int i = 0; i < part->labels.count; i++)
        values |= 1U << audit->value_of[part->labels.items[i]];
    for (int64_t i = 0; i < part->examples.count; i++) {
        const int32_t *row = part->examples.items + i * (OBJECTS + 1);
        worlds |= 1U << (audit->value_of[row[0]] + SYMBOLS * audit->value_of[row[1]]);
    }
    CU_ASSERT(is_smallest(&part->labels, values, r->moved, r->count, SYMBOLS));
    CU_ASSERT(is_smallest(&part->examples, worlds, r->lost, r->count, WORLDS));
}

TEST(counts_and_remedies_match_enumeration)
{
    static const char *const formulas[] = {
        "d[0] + d[1]",  "d[0] < d[1]",          "(d[0] * d[1] + d[0]) % 3",
        "d[0] == d[1]", "not d[0] or d[1] > 2", "(d[0] + 2 * d[1]) % 4"};
    int impossible = 0, several = 0;
    for (int trial = 0; trial < 60; trial++) {
        ns_knowledge knowledge;
        test_compile(&knowledge, formulas[trial % NS_COUNT(formulas)], OBJECTS, SYMBOLS,
                     &(ns_error){""});
        int32_t values[EXAMPLES][OBJECTS];
        unsigned shown = 0, occurring = 0;
        int examples = test_between(1, EXAMPLES);
        for (int example = 0; example < examples; example++) {
            int world = test_between(0, WORLDS - 1);
            test_decode_world(world, OBJECTS, SYMBOLS, values[example]);
            shown |= 1U << world;
            occurring |= 1U << values[example][0] | 1U << values[example][1];
        }
        ns_identifiability audit = audit_of(&knowledge, values[0], examples * OBJECTS, BUDGET);
        for (int injective = 0; injective < 2; injective++) {
            rivals r = enumerate(&knowledge, shown, occurring, injective);
            compare_part(&audit, &audit.parts[injective], &r);
            impossible += audit.parts[injective].examples.kind == NS_REMEDY_IMPOSSIBLE;
            several += audit.parts[injective].examples.count > 1;
        }
        ns_identifiability_free(&audit);
        ns_knowledge_free(&knowledge);
    }
    CU_ASSERT(impossible >= 5 && several >= 5);
}

/* One world in 3^14 has the label 1, so no sample shows what tells 2 from the other values. */
TEST(worlds_that_a_sample_misses_still_count)
{
    char text[400] = "d[0] == 2";
    for (int object = 1; object < 14; object++)
        sprintf(text + strlen(text), " and d[%d] == 2", object);
    CU_ASSERT(counts_are(text, 14, 3, NULL, 0, 4, 2));

    ns_knowledge knowledge;
    test_compile(&knowledge, text, 14, 3, &(ns_error){""});
    ns_identifiability audit = audit_of(&knowledge, (int32_t[14]){0, 1, 2}, 14, BUDGET);
    CU_ASSERT(audit.parts[true].shortcuts.count == 6 && audit.parts[true].labels.count == 2);
    CU_ASSERT(audit.parts[true].examples.kind == NS_REMEDY_IMPOSSIBLE);
    ns_identifiability_free(&audit);
    ns_knowledge_free(&knowledge);
}

TEST(past_the_budget_counts_are_lower_bounds_and_many_shortcuts_still_get_a_remedy)
{
    ns_knowledge knowledge;
    test_compile(&knowledge, "d[0] == d[1]", 2, 8, &(ns_error){""});
    ns_identifiability audit = audit_of(&knowledge, NULL, 0, 2000);
    const ns_audit_part *part = &audit.parts[true];
    CU_ASSERT(!part->shortcuts.exact && part->shortcuts.count > 1 && part->shortcuts.count < 40320);
    CU_ASSERT(part->labels.kind == NS_REMEDY_UNFINISHED);
    ns_identifiability_free(&audit);
    audit = audit_of(&knowledge, NULL, 0, BUDGET);
    CU_ASSERT(part->shortcuts.exact && part->shortcuts.count == 40320);
    CU_ASSERT(part->labels.count == 7 && part->labels.kind <= NS_REMEDY_ENOUGH);
    ns_identifiability_free(&audit);
    ns_knowledge_free(&knowledge);
}
