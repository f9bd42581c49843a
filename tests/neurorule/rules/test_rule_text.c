#include <math.h>

#include "core/text.h"
#include "neurorule/rules/rule_text.h"
#include "neurorule/rules/written_rules.h"
#include "tests/support/test.h"

enum { WEAR, HAS, NEXT_TO, WATCH, PREDICATES = 12, NEUTRAL = 2 * PREDICATES };
enum { PERSON, T_SHIRT, A_WATCH, CLASSES = 8, ANY = CLASSES };
#define INVERSE(predicate) (PREDICATES + (predicate))

static const ns_scene_vocabulary vocabulary = {
    .classes = {CLASSES, (const char *const[]){"person", "t-shirt", "watch", "true", "niño", "3d",
                                               "a # b", "it's \"x\"(y)"}},
    .predicates = {PREDICATES,
                   (const char *const[]){"wear", "has", "next to", "watch", "and", "not", "1e5",
                                         "back\\x41\\", "two\nlines\x1b[0m", "<-", "inf", "if"}}};

static ns_status read_text(ns_rule_list *written, const char *text, ns_error *err)
{
    return ns_written_rules_read(written, test_file("rules.txt", text, strlen(text)), &vocabulary,
                                 NULL, err);
}

static char *printed(const ns_rule_base *rule_base)
{
    ns_text_builder builder;
    ns_print_rules(ns_text_begin(&builder), rule_base, &vocabulary);
    return ns_text_end(&builder);
}

static int place_of(const ns_rule *rule, const ns_rule *rules, int count)
{
    for (int r = 0; r < count; r++) {
        if (memcmp(rule, &rules[r], sizeof *rule) == 0)
            return r;
    }
    return -1;
}

TEST(rules_go_by_cost_and_without_one_by_head_and_strength)
{
    ns_rule_base rule_base = {
        .predicates = PREDICATES,
        .classes = CLASSES,
        .count = 4,
        .rules =
            (ns_rule[]){
                {WATCH, NS_PAIR_RULE, {NEUTRAL, NEUTRAL}, .guards = {ANY, ANY}},
                {WEAR, NS_CHAIN_2, {WEAR, HAS}, .guards = {PERSON, ANY, ANY}},
                {WEAR, NS_PAIR_RULE, {HAS, INVERSE(NEXT_TO)}, .guards = {ANY, A_WATCH}},
                {WATCH, NS_CHAIN_4, {HAS, INVERSE(HAS), HAS, HAS}, .guards = {ANY, 1, ANY, 0, 0}}},
        .weights = (float[]){0.5f, 2.31f, -3, 0.25f},
        .rule_gains = (float[PREDICATES]){[WEAR] = 1.25f, [WATCH] = -0.5f},
        .support = (float[]){1200, 41.2f, 0, 3},
        .precision = (float[]){0.01f, 0.63f, NAN, 1},
        .costs = (float[]){NAN, NAN, NAN, NAN},
        .advice = "Too few.\nFar too few.\n"};
    char *text = printed(&rule_base);
    CU_ASSERT_PTR_NOT_NULL(
        strstr(text, "\n# Too few.\n# Far too few.\n# wear: gain 1.25\n# watch: gain -0.5\n"
                     "-3     wear(x, y) <- has(x, y), \"next to\"(y, x), watch(y)                  "
                     "      # support 0.0\n"
                     " 2.31  wear(x, y) <- person(x), wear(x, z), has(z, y)                        "
                     "    # support 41.2, "
                     "precision 0.63\n 0.5   watch(x, y) <- true  "));
    CU_ASSERT_PTR_NOT_NULL(strstr(text,
                                  " 0.25  watch(x, y) <- has(x, z), \"t-shirt\"(z), has(w, z), "
                                  "has(w, v), person(v), has(v, y), person(y)  #"));
    free(text);
    rule_base.costs = (float[]){7, -1, NAN, 12.5f};
    int *order = ns_rule_order(&rule_base);
    CU_ASSERT(memcmp(order, (int[]){3, 0, 1, 2}, 4 * sizeof *order) == 0);
    free(order);
    CU_ASSERT_PTR_NOT_NULL(strstr(text = printed(&rule_base), "precision 1.00, cost 12.5\n 0.5 "));
    free(text);
}

/* As hardening makes them: any permitted atoms, then normalised. */
static bool draw_rule(ns_rule *rule)
{
    *rule = (ns_rule){.head = test_between(0, PREDICATES - 1),
                      .shape = test_between(0, NS_RULE_SHAPES - 1)};
    for (int slot = 0; slot < ns_rule_atoms(rule->shape); slot++) {
        do
            rule->atoms[slot] = test_between(0, 4) ? test_between(0, NEUTRAL) : NEUTRAL;
        while (!ns_atom_allowed(rule, PREDICATES, slot, rule->atoms[slot]));
    }
    for (int v = 0; v < ns_rule_guards(rule->shape); v++)
        rule->guards[v] = test_between(0, 1) ? ANY : test_between(0, CLASSES - 1);
    if (!ns_rule_normalise(rule, PREDICATES, CLASSES))
        return false;
    for (int left = test_between(0, NS_RULE_CONDITIONS); left > 0; left--) {
        ns_rule_condition c = {test_between(0, NS_IS_OF_CLASS), test_between(0, CLASSES - 1),
                               test_between(0, 1), test_between(0, 1)};
        c.negated |= c.kind == NS_IS_OF_CLASS;
        if (ns_condition_allowed(c, rule->head))
            ns_rule_add_literal(rule, c, PREDICATES, CLASSES);
    }
    return ns_rule_normalise(rule, PREDICATES, CLASSES);
}

static float draw_weight(void)
{
    uint32_t bits = (uint32_t)ns_random_next(&test_random);
    float any;
    memcpy(&any, &bits, sizeof any);
    return isfinite(any) && test_between(0, 1) ? any : ns_random_normal(&test_random);
}

TEST(printed_rules_read_back_exactly_up_to_the_limit)
{
    ns_rule_base rule_base = {.predicates = PREDICATES,
                              .classes = CLASSES,
                              .rules = HOST(ns_rule, NS_MAX_RULES),
                              .weights = HOST(float, NS_MAX_RULES),
                              .rule_gains = test_normals(PREDICATES),
                              .support = test_normals(NS_MAX_RULES),
                              .costs = test_normals(NS_MAX_RULES),
                              .precision = test_normals(NS_MAX_RULES)};
    while (rule_base.count < NS_MAX_RULES) {
        ns_rule *rule = &rule_base.rules[rule_base.count];
        if (draw_rule(rule) && place_of(rule, rule_base.rules, rule_base.count) < 0)
            rule_base.weights[rule_base.count++] = draw_weight();
    }
    ns_error err;
    ns_rule_list written;
    char *text = printed(&rule_base);
    CU_ASSERT_PTR_NULL(strchr(text, '\x1b'));
    ASSERT_OK(read_text(&written, text, &err));
    int same = 0;
    for (int r = 0; r < rule_base.count; r++) {
        int place = place_of(&rule_base.rules[r], written.rules, written.count);
        same += place >= 0 && written.weights[place] == rule_base.weights[r];
    }
    CU_ASSERT(written.count == rule_base.count && same == rule_base.count);
    ns_rule_list_free(&written);

    char *longer = ns_format("%swear(x, y) <- has(x, a), has(a, b), has(b, c), has(c, y)", text);
    ASSERT_REFUSED(read_text(&written, longer, &err), "more than 1000 rules");
    CU_ASSERT(written.count == 0 && !written.rules);
    free(longer);
    free(text);
}

TEST(a_rule_may_be_typed_in_many_ways)
{
    const ns_rule meant = {
        WEAR, NS_CHAIN_2, {HAS, INVERSE(NEXT_TO)}, .guards = {PERSON, T_SHIRT, ANY}};
    static const struct {
        const char *text;
        float weight;
    } cases[] = {
        {"wear(x,y)<-person(x),has(x,z),t-shirt(z),\"next to\"(y,z)", 1},
        {"% Prolog\n0.5::wear(A, B) :- 'next to'(B, C), t-shirt(C), has(A, C), person(A).\n", 0.5f},
        {"\xef\xbb\xbf-2 wear(y, x) ⇐ has(y, y') ∧ “next to”(x, y') ∧ person(y) ∧ t-shirt(y')\r\n",
         -2},
        {"\r\r+1e-2:\thas(?s, ?m) & t-shirt(?m) && person(?s) ^ \"next to\"(?o, ?m) => wear(?s, "
         "?o)",
         0.01f},
        {".5\u00a0wear (who, what) IF person(who) AND has(who, it) and has(who, it) and true and "
         "t-shirt(it) and \"next\\x20to\" ( what , it ); // twice\n\n  # the end",
         0.5f},
    };
    for (int i = 0; i < NS_COUNT(cases); i++) {
        ns_error err;
        ns_rule_list written;
        ASSERT_OK(read_text(&written, cases[i].text, &err));
        CU_ASSERT(written.count == 1 && place_of(&meant, written.rules, 1) == 0);
        CU_ASSERT(written.weights[0] == cases[i].weight);
        ns_rule_list_free(&written);
    }
}

TEST(conditions_may_be_typed_in_many_ways_and_print_in_one)
{
    static const char *const cases[][2] = {
        {"wear(x, y) <- not wear(_, y)", "wear(x, y) <- not wear(_, y)"},
        {"wear(A, B) :- \\+ wear(Other, B).", "wear(x, y) <- not wear(_, y)"},
        {"wear(a, b) <- NOT (wear(z, b)), ¬wear(_, b)", "wear(x, y) <- not wear(_, y)"},
        {"wear(x, y) <- has(_, x), has(y, _)", "wear(x, y) <- has(y, _), has(_, x)"},
        {"wear(x, y) <- !person(y) & wear(x, best y)",
         "wear(x, y) <- wear(x, best y), not person(y)"},
        {"wear(best, y) <- ~has(best y, best), has(best, y)",
         "wear(x, y) <- has(x, y), not has(best y, x)"},
        {"wear(x, y) <- not(x, y), not not(y, x)", "wear(x, y) <- not(x, y), not not(y, x)"},
        {"wear(x, y) <- has(y, x), wear(y, x), has(x, y)",
         "wear(x, y) <- has(x, y), wear(y, x), has(y, x)"},
        {"wear(x, y) <- has(y, x), has(x, z), not has(w, y), has(z, y)",
         "wear(x, y) <- has(x, z), has(z, y), has(y, x), not has(_, y)"},
        {"new wear(x, y) <- true", "wear(x, y) <- true"},
    };
    for (int i = 0; i < NS_COUNT(cases); i++) {
        ns_error err;
        ns_rule_list written;
        ASSERT_OK(read_text(&written, cases[i][0], &err));
        char *text = ns_rule_text(written.rules, &vocabulary);
        CU_ASSERT_STRING_EQUAL(text, cases[i][1]);
        free(text);
        ns_rule_list_free(&written);
    }
}

TEST(a_new_predicate_is_added_or_skipped_and_no_body_reads_it)
{
    const char *text = "wear(x, y) <- has(y, x)\nunder(x, y) <- has(x, y)\nnew under(x, y) <- true";
    for (ns_new_predicate_policy policy = NS_NEW_SKIPPED; policy <= NS_NEW_ADDED; policy++) {
        ns_error err;
        ns_rule_list written;
        ns_new_predicates fresh = {.policy = policy};
        ASSERT_OK(ns_written_rules_read(&written, test_file("new.txt", text, strlen(text)),
                                        &vocabulary, &fresh, &err));
        bool added = policy == NS_NEW_ADDED;
        CU_ASSERT(fresh.names.count == PREDICATES + 1 && written.count == (added ? 3 : 1));
        CU_ASSERT_EQUAL(written.rules[0].atoms[0], PREDICATES + added + HAS);
        ns_rule_list_free(&written);
        ns_text_list_free(&fresh.names);
    }
    text = "new under(x, y) <- true\nwear(x, y) <- under(x, y)";
    ns_error err;
    ns_new_predicates fresh = {.policy = NS_NEW_ADDED};
    ASSERT_REFUSED(ns_written_rules_read(&(ns_rule_list){0},
                                         test_file("new.txt", text, strlen(text)), &vocabulary,
                                         &fresh, &err),
                   ":2:15: no body can read a new predicate");
    ns_text_list_free(&fresh.names);
}

TEST(faults_name_their_line_column_and_cause)
{
    ns_text_builder builder;
    FILE *out = ns_text_begin(&builder);
    for (int i = 0; i < 500; i++)
        fputs(i ? ", has(x, y)" : "wear(x, y) <- true", out);
    char *endless = ns_text_end(&builder);
    const char *const cases[][2] = {
        {"\r\n#\r\nwaer(x, y) <- true",
         "rules.txt:3:1: unknown predicate waer; did you mean wear? To define it, write new"},
        {"new under(x, y) <- true", ":1:5: training takes no new predicate"},
        {"wear(x, y) ⇐ next_to(x, y)",
         ":1:14: unknown predicate next_to; did you mean \"next to\"?"},
        {"wear(x, y) <- Person(x)", ":1:15: unknown class Person; did you mean person?"},
        {"wear(x, y) <- person(x, y)", ":1:15: person is a class, and takes one variable"},
        {"wear(x, y) <- has(x)", ":1:15: has is a predicate, and takes two variables"},
        {"wear(x, y) <- next to(x, y)", ":1:15: expected ( after next; a name with spaces needs"},
        {"wear(x, y) <- \"next to(x, y)", ":1:15: this quotation mark is never closed"},
        {"person(x) <- wear(x, y)", ":1:1: the head must be a predicate of two"},
        {"wear(x, x) <- true", ":1:9: no entity has a relation with itself"},
        {"wear(x, y) <- has(x, y), wear(x, y)", ":1:26: the body reads its own head"},
        {"wear(x, y) <- has(w, y), has(z, w), wear(x, z)",
         ":1:37: the body reads its own head where"
         " z is y"},
        {"wear(x, y) <- has(x, _), has(y, _), has(_, x), has(_, y)", ":1:48: the body is too long"},
        {"has(a, f) <- has(a, b), has(b, c), has(c, d), has(d, e), has(e, f)",
         ":1:58: the body is too long"},
        {endless, "the body is too long"},
        {"wear(x, y) <- has(x, z)", ":1:22: the body is not a chain from x to y: no atom leads on "
                                    "from z"},
        {"wear(x, y) <- has(y, z)", ":1:6: the body is not a chain from x to y: no atom leads"},
        {"wear(x, y) <- has(x, z), has(z, y), has(x, w)",
         ":1:37: the body is not a chain from x to y: it branches at x"},
        {"wear(x, y) <- has(x, z), has(z, y), has(y, w)",
         ":1:37: the body is not a chain from x to y: this"},
        {"wear(x, y) <- person(x), watch(x)", ":1:26: x has two classes"},
        {"wear(x, y) <- person(z)", ":1:22: z is in neither the head nor"},
        {"\nhas(x, y) <- wear(x, y), has(y, x)\n2 has(b, a) <- has(a, b), wear(b, a)",
         ":3:3: this rule repeats that of line 2"},
        {"wear(x, y) <- not wear(x, y)", ":1:19: the body reads its own head"},
        {"not wear(x, y) <- true", ":1:5: a head has no \"not\""},
        {"wear(x, y) <- has(x, z), has(z, y), not wear(z, y)",
         ":1:46: not, _ and best speak only of the head's x and y"},
        {"wear(x, y) <- not (has(x, y), has(y, x))", ":1:29: expected ), as not takes one atom"},
        {"wear(x, y) <- not person(z)",
         ":1:19: a class is of a variable that the rule has elsewhere"},
        {"wear(x, _) <- true", ":1:1: the head takes two named variables"},
        {"wear(x, y) <- has(x, y); has(y, x)", ":1:24: a body has no \"or\""},
        {"wear(x, y) <- has(best x, _)", ":1:15: only one of an atom's two variables"},
        {"wear(x, y) <- has(x, y, z)", ":1:24: a predicate has two variables"},
        {"wear(x, y), has(x, y) <- true", ":1:23: the arrow must point at one atom"},
        {"wear(x, y) = has(x, y)", ":1:12: expected the arrow <-, found ="},
        {"wear(x, y) <- has(x, z),\n has(z, y)", ":1:25: expected a predicate or a class, but the"},
        {"wear(x, y) <- has(x, y) person(x)", ":1:25: expected a comma or the end of the line"},
        {"wear(x y) <- true", ":1:8: expected a comma or ), found y)"},
        {"2,5 wear(x, y) <- true", ":1:1: write the weight with a decimal point"},
        {"1e39 wear(x, y) <- true", ":1:1: this weight is too large"},
        {"", "rules.txt: is empty"},
        {"wear(x, y) <- ni\xf1o(x)", "not UTF-8"},
    };
    for (int i = 0; i < NS_COUNT(cases); i++) {
        ns_error err;
        ns_rule_list written;
        ASSERT_REFUSED(read_text(&written, cases[i][0], &err), cases[i][1]);
    }
    free(endless);
}
