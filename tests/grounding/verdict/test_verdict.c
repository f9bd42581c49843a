#include "tests/support/observations.h"

#define SUM_OF(values) "objects = 2; concepts = { d = " #values "; }; label = \"sum(d)\";"
#define COARSE "objects = 2; concepts = { d = 5; }; label = \"count(v >= 3 for v in d)\";"
#define JUDGE(...) (&test_judge((test_model){.knowledge = __VA_ARGS__})->verdict)

static void among(const int32_t (*pairs)[2], int count, int32_t *values)
{
    int pair = test_between(0, count - 1), first = test_between(0, 1);
    values[0] = pairs[pair][first];
    values[1] = pairs[pair][!first];
}

static void half(int32_t *values)
{
    among((const int32_t[][2]){{0, 0}, {0, 1}, {2, 3}, {2, 4}}, 4, values);
}

static void even_odd(int32_t *values)
{
    among((const int32_t[][2]){{0, 6}, {2, 8}, {4, 6}, {4, 8}, {1, 5}, {3, 7}, {1, 9}, {3, 9}}, 8,
          values);
}

static void half_shortcut(int32_t *value)
{
    *value = (int32_t[]){0, 1, 3, 2, 3}[*value];
}

static void five_more(int32_t *value)
{
    *value = (*value + 5) % 10;
}

/* A letter for each value: L, P or C for what pins it, or else its state's. */
static bool values_are(const ns_verdict *verdict, const char *expected)
{
    char found[64] = "";
    for (int v = 0; v < verdict->value_count; v++)
        found[v] = verdict->values[v].state == NS_VALUE_PINNED
                       ? "LPC"[verdict->values[v].pinned_by]
                       : " -tm?cxu"[verdict->values[v].state];
    if (strcmp(found, expected) != 0)
        printf("values are %s, for the cause %s\n", found, ns_cause_names[verdict->cause]);
    return strcmp(found, expected) == 0;
}

TEST(half_is_pinned_by_the_logic_and_the_images_and_its_shortcut_is_seen)
{
    const ns_verdict *v = JUDGE(SUM_OF(5), half, .error = 0.02f);
    CU_ASSERT(v->kind == NS_IDENTIFIED && values_are(v, "LLPPP") && v->question_count == 0);
    v = JUDGE(SUM_OF(5), half, half_shortcut);
    CU_ASSERT(v->explained == v->examples && v->kind == NS_UNRELIABLE &&
              v->cause == NS_CAUSE_MERGED);
    CU_ASSERT(values_are(v, "????u") && v->values[3].two_things && !v->values[2].two_things);
    CU_ASSERT(v->basis == NS_BY_NOTHING && v->question_count > 0);
    test_judge_end();
}

static void two_sums(int32_t *values)
{
    among((const int32_t[][2]){{0, 2}, {3, 5}}, 2, values);
}

static void their_means(int32_t *value)
{
    *value = *value < 3 ? 1 : 4;
}

static void without_3_and_7(int32_t *values)
{
    for (int i = 0; i < 2; i++)
        values[i] = (int32_t[]){0, 1, 2, 4, 5, 6, 8, 9}[test_between(0, 7)];
}

TEST(values_that_never_occur_are_told_from_values_merged_under_one_label)
{
    const ns_verdict *v = JUDGE(SUM_OF(10), without_3_and_7, .error = 0.03f);
    CU_ASSERT(v->kind == NS_IDENTIFIED && values_are(v, "LLL-LLL-LL"));
    v = JUDGE(SUM_OF(6), two_sums, their_means);
    CU_ASSERT(v->explained == v->examples && v->cause == NS_CAUSE_MERGED);
    test_judge_end();
}

static void never_4(int32_t *value)
{
    *value = NS_MIN(*value, 3);
}

static void rare_4(int32_t *values)
{
    for (int i = 0; i < 2; i++)
        values[i] = test_between(0, 24) == 0 ? 4 : test_between(0, 3);
}

TEST(a_rare_value_that_the_model_never_learned_is_missed)
{
    const ns_verdict *v = JUDGE(SUM_OF(5), rare_4, never_4);
    CU_ASSERT(v->kind == NS_UNRELIABLE && v->values[4].state == NS_VALUE_UNREAD);
    v = JUDGE(SUM_OF(5), rare_4, .error = 0.01f);
    CU_ASSERT(v->kind == NS_IDENTIFIED && v->balanced.low > 0 && v->balanced.low < v->accuracy.low);
    test_judge_end();
}

TEST(a_tie_takes_one_label_and_a_label_that_the_model_only_memorised_names_nothing)
{
    const ns_verdict *v = JUDGE(SUM_OF(10), even_odd, five_more, .error = 0.02f);
    CU_ASSERT(v->kind == NS_AMBIGUOUS && values_are(v, "tttttttttt") &&
              v->values[2].trades_with[7]);
    CU_ASSERT(v->question_count == 1 && v->basis == NS_FROM_LABELS_RENAMED);
    ns_shortcuts ties = ns_count_rivals(&v->rivals, true, 50000000);
    CU_ASSERT(ties.exact && ties.count == 2);
    free(ties.maps);
    v = JUDGE(SUM_OF(10), even_odd, .error = 0.02f, .labels = 1);
    CU_ASSERT(v->kind == NS_IDENTIFIED && values_are(v, "CCCCCCCCCC") &&
              v->basis == NS_FROM_LABELS);
    v = JUDGE(SUM_OF(10), even_odd, five_more, .error = 0.02f, .labels = 1, .memorises = true);
    CU_ASSERT(v->contradicted == 0 && v->kind == NS_AMBIGUOUS && v->question_count > 0);
    test_judge_end();
}

static void swappable(int32_t *values)
{
    among((const int32_t[][2]){{0, 0}, {1, 1}, {2, 3}, {4, 4}}, 4, values);
}

TEST(questions_are_about_the_values_in_doubt)
{
    const test_judged *j = test_judge((test_model){SUM_OF(5), .draw = swappable});
    CU_ASSERT_FATAL(values_are(&j->verdict, "LLttL") && j->verdict.question_count == 1);
    CU_ASSERT(j->observations.train.values[j->verdict.questions->image] / 2 == 1);
    test_judge_end();
}

/* The same within each group that the label sees. */
static void scramble_low_values(int32_t *value)
{
    *value = *value < 3 && test_between(0, 1) ? test_between(0, 2) : *value;
}

TEST(where_the_labels_are_blind_only_withheld_concept_labels_measure)
{
    const ns_verdict *v = JUDGE(COARSE, .error = 0.01f);
    CU_ASSERT(v->kind == NS_AMBIGUOUS && v->basis == NS_BY_NOTHING && v->question_count == 90);
    v = JUDGE(COARSE, .error = 0.01f, .labels = 12);
    CU_ASSERT(v->kind == NS_AMBIGUOUS && v->basis == NS_BY_NOTHING);
    v = JUDGE(COARSE, .error = 0.01f, .labels = 120);
    CU_ASSERT(v->kind == NS_IDENTIFIED && values_are(v, "CCCCC") &&
              v->basis == NS_FROM_CONCEPT_LABELS);
    v = JUDGE(COARSE, NULL, scramble_low_values, .labels = 600, .memorises = true);
    CU_ASSERT(v->accuracy.low < 0.8 && 0.8 < v->accuracy.high && v->accuracy.high < 0.9);
    test_judge_end();
}

TEST(concept_labels_that_the_model_contradicts_lower_the_verdict)
{
    const ns_verdict *v = JUDGE(SUM_OF(5), .labels = 200, .wrong_labels = 40);
    CU_ASSERT(v->kind == NS_UNRELIABLE && v->cause == NS_CAUSE_CONTRADICTED &&
              v->contradicted == 40);
    CU_ASSERT(JUDGE(SUM_OF(5), .labels = 200, .wrong_labels = 1)->kind == NS_IDENTIFIED);
    test_judge_end();
}

static void few_ones(int32_t *values)
{
    for (int i = 0; i < 5; i++)
        values[i] = test_between(0, 9) == 0;
}

static void guess(int32_t *value)
{
    *value = test_between(0, 9) == 0;
}

TEST(a_model_must_beat_a_constant_answer)
{
    const char *bags = "objects = 5; concepts = { d = 2; }; label = \"any(d)\";";
    const ns_verdict *v = JUDGE(bags, few_ones, guess);
    CU_ASSERT(v->cause == NS_CAUSE_CONSTANT && v->basis == NS_BY_NOTHING && v->noise == 0);
    CU_ASSERT(JUDGE(bags, few_ones, .error = 0.01f)->kind == NS_IDENTIFIED);
    v = JUDGE(SUM_OF(5), .held_out = 2);
    CU_ASSERT(v->kind == NS_AMBIGUOUS && v->question_count > 0);
    test_judge_end();
}

TEST(noisy_labels_are_told_from_a_poor_model)
{
    const ns_verdict *v = JUDGE(SUM_OF(10), .error = 0.03f, .noise = 0.2f, .held_out = 400);
    CU_ASSERT(v->kind == NS_IDENTIFIED && fabs(v->noise - 0.2) < 0.06 && v->accuracy.value > 0.93);
    v = JUDGE(SUM_OF(10), .error = 0.3f, .held_out = 400);
    CU_ASSERT(v->cause == NS_CAUSE_ERRORS && v->noise == 0 && !v->noise_is_cause);
    v = JUDGE(SUM_OF(10), .error = 0.03f, .noise = 0.65f, .held_out = 400);
    CU_ASSERT(v->kind == NS_UNRELIABLE && v->noise_is_cause);
    test_judge_end();
}

TEST(the_interval_holds_the_true_accuracy_and_is_narrow)
{
    int held = 0, trials = 12;
    for (int trial = 0; trial < trials; trial++) {
        float error = 0.01f * (float)trial;
        const ns_verdict *v = JUDGE(SUM_OF(5), trial % 2 ? half : NULL, .error = error,
                                    .noise = trial % 3 == 0 ? 0.1f : 0);
        CU_ASSERT(v->basis == NS_FROM_LABELS && v->accuracy.high - v->accuracy.low < 0.13);
        held += v->accuracy.low <= 1 - error && 1 - error <= v->accuracy.high;
    }
    CU_ASSERT(held >= trials - 1);
    const ns_verdict *v = JUDGE(SUM_OF(5), .shares_images = true);
    CU_ASSERT(v->images_seen && v->basis == NS_BY_NOTHING);
    test_judge_end();
}

static void a_only_without_b(int32_t *values)
{
    values[0] &= !values[1];
}

TEST(concepts_that_hide_one_another_are_pinned_only_if_their_features_carry_over)
{
    const char *rule =
        "objects = 1; concepts = { a = 2; b = 2; }; label = \"[a[0] and not b[0], b[0]]\";";
    const ns_verdict *v = JUDGE(rule, .error = 0.005f);
    CU_ASSERT(v->kind == NS_IDENTIFIED && values_are(v, "PPLL"));
    v = JUDGE(rule, NULL, a_only_without_b);
    CU_ASSERT(v->explained == v->examples && v->cause == NS_CAUSE_BLIND && values_are(v, "mmLL"));
    v = JUDGE("objects = 1; concepts = { red = 2; person = 2; }; label = \"red[0] or person[0]\";",
              .error = 0);
    CU_ASSERT(v->kind == NS_AMBIGUOUS && values_are(v, "mmmm"));
    test_judge_end();
}

TEST(concepts_that_can_change_places_are_told_apart_by_their_proxies_or_one_label)
{
    const char *rule = "objects = 2; concepts = { a = 2; b = 2; }; "
                       "label = \"4 * (a[0] * b[1] + a[1] * b[0]) + a[0] + b[0]\";";
    const ns_verdict *v = JUDGE(rule, .bindings = 0);
    CU_ASSERT(v->kind == NS_AMBIGUOUS && v->traded[0] != v->traded[1] && values_are(v, "mmmm"));
    v = JUDGE(rule, .bindings = 1);
    CU_ASSERT(v->kind == NS_IDENTIFIED && values_are(v, "PPPP"));
    const test_judged *j = test_judge((test_model){rule, .bindings = 2});
    CU_ASSERT_FATAL(j->verdict.cause == NS_CAUSE_TIED && j->verdict.question_count == 1);
    const int32_t *asked = j->observations.train.values + 2 * (int64_t)j->verdict.questions->image;
    CU_ASSERT(asked[0] != asked[1]);
    test_judge_end();
}
