#include "tests/support/worlds.h"

TEST(operators_have_their_documented_meaning_and_order)
{
    static const struct {
        const char *text;
        int32_t value;
    } cases[] = {{"1 + d[0] * d[1]", 7},  {"(1 + d[0]) * d[1]", 9}, {"d[1] - d[0] - 1", 0},
                 {"-d[1] / d[0]", -2},    {"-d[1] % d[0]", 1},      {"d[1] % -d[0]", -1},
                 {"12 / d[0] / d[1]", 2}, {"d[0] <= 2", 1},         {"d[0] >= d[1]", 0},
                 {"d[1] > d[0]", 1},      {"d[0] != d[1 - 0]", 1},  {"not d[0] == 3", 1},
                 {"d[0] and d[1]", 1},    {"d[0] xor d[1]", 0},     {"1 or 1 and 0", 1},
                 {"1 xor 1 or 1", 1},     {"(d[0] or 0) + 1", 2},   {"2 * (3 * d[0] + 1) * 2", 28}};
    for (int i = 0; i < NS_COUNT(cases); i++) {
        ns_error err;
        ns_knowledge knowledge;
        ASSERT_OK(test_compile(&knowledge, cases[i].text, 2, 4, &err));
        int32_t label, z[] = {2, 3};
        CU_ASSERT(ns_knowledge_label(&knowledge, z, &label) && label == cases[i].value);
        CU_ASSERT(ns_diagram_holds(&knowledge.diagram, z, &cases[i].value));
        ns_knowledge_free(&knowledge);
    }
}

TEST(faults_point_at_their_column)
{
    char *deep = HOST(char, 1000);
    memset(deep, '(', 999);
    const char *const cases[][2] = {
        {"d[0] + e[1]", "column 8: unknown concept e; did you mean d?"},
        {"d[0] + d[2]", "column 10: expected an object number from 0 to 1"},
        {"d[d[0]]", "column 3: expected an object number"},
        {"d[0] +", "column 7: expected a number, a concept or (, but the expression ends"},
        {"d[0] = 1", "column 6: expected an operator or the end, found \"=\""},
        {"d + 1", "column 3: expected an object number in [ ]"},
        {"(d[0]", "expected an operator or )"},
        {"[d[0] d[1]]", "expected an operator, a comma or ]"},
        {"0 < d[0] < 2", "column 10: comparisons do not chain"},
        {"", "column 1"},
        {"99999999999999999999", "more than 64 bits"},
        {"d[0] * 4000000000", "more than 32 bits"},
        {"d[0] * 9000000000000000000 > 0", "more than 64 bits"},
        {"d[0] / 0", "divides by zero for every assignment"},
        {deep, "nested more than"},
    };
    for (int i = 0; i < NS_COUNT(cases); i++) {
        ns_error err;
        ns_knowledge knowledge;
        ASSERT_REFUSED(test_compile(&knowledge, cases[i][0], 2, 4, &err), cases[i][1]);
        ns_knowledge_free(&knowledge);
    }
}

static void write_random_formula(FILE *out, int depth, int objects)
{
    static const char *const infixes[] = {
        "+", "+", "-", "*", "/", "%", "==", "!=", "<", ">=", "and", "or", "xor"};
    if (depth == 0 || test_between(0, 7) == 0) {
        if (test_between(0, 3) > 0)
            fprintf(out, "d[%d]", test_between(0, objects - 1));
        else
            fprintf(out, "%d", test_between(1, 3));
        return;
    }
    fputs(test_between(0, 7) ? "(" : "(not ", out);
    write_random_formula(out, depth - 1, objects);
    fprintf(out, " %s ", infixes[test_between(0, NS_COUNT(infixes) - 1)]);
    write_random_formula(out, depth - 1, objects);
    fputc(')', out);
}

static void compare_with_enumeration(const ns_knowledge *knowledge, const int32_t *label,
                                     int symbols)
{
    const ns_diagram *d = &knowledge->diagram;
    const float *log_q = test_distributions(d->slots, symbols, true);
    float *below = HOST(float, 2 * d->nodes), *marginals = HOST(float, d->width),
          *expected = HOST(float, d->width);
    double total, *posterior = test_posterior(knowledge, log_q, label, 1, &total);
    int32_t z[8];
    for (int world = 0; world < lround(pow(symbols, d->slots)); world++) {
        test_decode_world(world, d->slots, symbols, z);
        CU_ASSERT_EQUAL(ns_diagram_holds(d, z, label), posterior[world] > 0);
        for (int slot = 0; slot < d->slots; slot++)
            expected[slot * symbols + z[slot]] += (float)posterior[world];
    }
    CU_ASSERT_DOUBLE_EQUAL(expf(ns_diagram_log_mass(d, log_q, label, below)), total, 1e-5 * total);
    CU_ASSERT_EQUAL(ns_knowledge_satisfiable(knowledge, label), total > 0);
    ns_diagram_marginals(d, log_q, label, below, below + d->nodes, marginals);
    ASSERT_NEAR(marginals, expected, d->width, 1e-5);
}

TEST(random_formulas_match_enumeration)
{
    int compared = 0;
    for (int trial = 0; trial < 300; trial++) {
        int objects = test_between(1, 4), symbols = test_between(2, 4);
        char text[2000];
        FILE *out = fmemopen(text, sizeof text, "w");
        for (int component = test_between(1, 3), first = 1; component > 0; component--, first = 0) {
            fputs(first ? "[" : ", ", out);
            write_random_formula(out, 3, objects);
        }
        fputc(']', out);
        fclose(out);
        ns_error err;
        ns_knowledge knowledge;
        ns_status status = test_compile(&knowledge, text, objects, symbols, &err);
        if (status != NS_OK)
            ASSERT_REFUSED(status, "divides by zero");
        int32_t z[4], label[3];
        test_decode_world(test_between(0, 255), objects, symbols, z);
        if (status == NS_OK && ns_knowledge_label(&knowledge, z, label)) {
            compare_with_enumeration(&knowledge, label, symbols);
            label[0] += test_between(1, 2); /* often impossible */
            compare_with_enumeration(&knowledge, label, symbols);
            compared++;
        }
        ns_knowledge_free(&knowledge);
    }
    CU_ASSERT(compared > 150);
}

TEST(samples_follow_the_posterior)
{
    ns_error err;
    ns_knowledge knowledge;
    ASSERT_OK(test_compile(&knowledge, "[(d[2] + d[0]) % 2, d[0] + d[1] > 2]", 3, 4, &err));
    const ns_diagram *d = &knowledge.diagram;
    const float *log_q = test_distributions(3, 4, true);
    int32_t label[] = {1, 1}, z[3];
    float *below = HOST(float, d->nodes);
    ns_diagram_log_mass(d, log_q, label, below);
    int counts[64] = {0};
    for (int draw = 0; draw < 100000; draw++) {
        ns_diagram_sample(d, log_q, label, below, &test_random, z);
        counts[test_encode_world(z, 3, 4)]++;
    }
    CU_ASSERT(
        test_counts_fit(counts, test_posterior(&knowledge, log_q, label, 1, &(double){0}), 64));
    CU_ASSERT_FALSE(
        test_counts_fit(counts, test_posterior(&knowledge, log_q, label, 0.9, &(double){0}), 64));
    ns_knowledge_free(&knowledge);
}

TEST(fifteen_digit_addition_stays_small_and_exact_in_log_space)
{
    enum { DIGITS = 15 };
    char *carry = ns_format("0"), *text = ns_format("[");
    for (int i = 0; i < DIGITS; i++) {
        char *longer = ns_format("%s(%s + d[%d] + d[%d]) %% 10, ", text, carry, i, DIGITS + i);
        char *next = ns_format("(%s + d[%d] + d[%d]) / 10", carry, i, DIGITS + i);
        free(text);
        free(carry);
        text = longer;
        carry = next;
    }
    char *whole = ns_format("%s%s]", text, carry);
    ns_error err;
    ns_knowledge knowledge;
    ASSERT_OK(test_compile(&knowledge, whole, 2 * DIGITS, 10, &err));
    CU_ASSERT(knowledge.diagram.nodes < 40 * DIGITS);

    /* 10^15 pairs sum to fifteen nines, each of weight e^(−10 · 30): far below any float. */
    int32_t label[DIGITS + 1] = {0};
    float log_q[20 * DIGITS];
    for (int i = 0; i < 20 * DIGITS; i++) {
        label[i % DIGITS] = 9;
        log_q[i] = -10;
    }
    float mass =
        ns_diagram_log_mass(&knowledge.diagram, log_q, label, HOST(float, knowledge.diagram.nodes));
    CU_ASSERT_DOUBLE_EQUAL(mass, DIGITS * log(10) - 300, 1e-3);
    ns_knowledge_free(&knowledge);
    free(whole);
    free(text);
    free(carry);
}

TEST(a_diagram_past_the_limit_is_refused)
{
    ns_error err;
    ns_knowledge knowledge;
    ASSERT_REFUSED(test_compile(&knowledge, "d[0] + 200 * d[1] + 40000 * d[2]", 3, 200, &err),
                   "too large");
    ns_knowledge_free(&knowledge);
}
