#include <math.h>
#include <string.h>

#include "data/scenes/settings.h"
#include "io/fields.h"
#include "neurorule/eval/recall.h"
#include "neurorule/settings.h"
#include "tests/support/test.h"

enum { ON, NEAR, HOLDING };
static const char *const names[] = {"on", "near", "holding"};

#define ASSERT_CLOSE(actual, expected) CU_ASSERT_DOUBLE_EQUAL(actual, expected, 1e-9)
#define ENTITIES(array) ((ns_entities){.count = NS_COUNT(array), .list = (array)})
#define SCENE(entities, list) \
    ((ns_scene){              \
        .annotated = ENTITIES(entities), .relation_count = NS_COUNT(list), .relations = (list)})

/* Three apart, of classes 0, 1 and 2. */
static const ns_entity three[] = {
    {{0, 0, 1, 1}, 0, .score = 1}, {{4, 0, 5, 1}, 1, .score = 1}, {{8, 0, 9, 1}, 2, .score = 1}};

static ns_config *config_with(const char *assignment, ns_neurorule_settings *settings)
{
    ns_config *config = ns_neurorule_config();
    ns_error err;
    ASSERT_OK(ns_config_set(config, "data.format=psg", &err));
    ASSERT_OK(ns_config_set(config, assignment, &err));
    ASSERT_OK(ns_neurorule_settings_read(settings, config, &err));
    return config;
}

typedef struct {
    ns_recall_settings settings;
    ns_recall_tally tally;
} scorer;

static scorer *scorer_with(int predicates, const char *assignment)
{
    ns_neurorule_settings settings;
    ns_config *config = config_with(assignment, &settings);
    scorer *made = HOST(scorer, 1);
    made->settings = ns_recall_settings_new(&settings.eval, (ns_names){predicates, names});
    made->tally = ns_recall_tally_new(&made->settings);
    ns_config_free(config);
    return made;
}

/* The guesses alone are offered, best first. */
static void add(scorer *to, ns_scene truth, ns_entities predicted, const ns_relation *guesses,
                int count)
{
    int predicates = to->settings.predicates.count,
        size = predicted.count * predicted.count * predicates;
    float *probabilities = HOST(float, size + 1);
    for (int i = 0; i < size; i++)
        probabilities[i] = -1;
    for (int i = 0; i < count; i++) {
        int pair = guesses[i].subject * predicted.count + guesses[i].object;
        probabilities[pair * predicates + guesses[i].predicate] = 1.0f / (float)(i + 1);
    }
    ns_scene_match match = ns_recall_match(&to->settings, &truth, &predicted, NULL);
    ns_recall_add(&to->tally, &match, &(ns_scene_pairs){.entities = match.predicted.count},
                  probabilities);
    ns_scene_match_free(&match);
}

static ns_recall_result finish(scorer *done)
{
    ns_recall_result result = ns_recall_result_of(&done->tally);
    ns_recall_tally_free(&done->tally);
    ns_recall_settings_free(&done->settings);
    return result;
}

/* One scene has two `on` and a `near`, the other one `on`. One `on` is hit in each. */
static scorer *worked_example(int predicates)
{
    static const ns_relation a[] = {{0, 1, ON, 1}, {0, 2, ON, 1}, {1, 2, NEAR, 1}};
    static const ns_relation b[] = {{0, 1, ON, 1}};
    scorer *example = scorer_with(predicates, "eval.protocol=auto");
    add(example, SCENE(three, a), ENTITIES(three), b, 1);
    add(example, SCENE(three, b), ENTITIES(three), b, 1);
    add(example, (ns_scene){.annotated = ENTITIES(three)}, ENTITIES(three), b, 1);
    return example;
}

TEST(recall_averages_scenes_and_mean_recall_predicates)
{
    ns_recall_result result = finish(worked_example(2));
    CU_ASSERT_EQUAL(result.scenes, 2);
    ASSERT_CLOSE(result.main.recall[NS_AT_50], 2.0 / 3);
    ASSERT_CLOSE(result.main.mean_recall[NS_AT_50], 0.375);
    ASSERT_CLOSE(result.main.f[NS_AT_50], 0.48);
}

TEST(json_has_each_figure_and_an_absent_predicate_counts_zero)
{
    scorer *example = worked_example(3);
    ns_json *json = ns_json_new(false);
    ns_predicate_recall_json(json, &example->tally);
    ns_recall_result result = finish(example);
    ns_recall_json(json, &result);
    char *text = ns_json_finish(json);
    const char *path = test_file("recall.json", text, strlen(text));
    free(text);
    ns_fields fields;
    ns_error err;
    ASSERT_OK(ns_fields_read_json(&fields, path, &err));
    CU_ASSERT_STRING_EQUAL(ns_field_text(&fields, "protocol"),
                           "singlempo protocol, boxes, graph constraint");
    CU_ASSERT_EQUAL(ns_field_number(&fields, "predicates_present"), 2);
    CU_ASSERT_EQUAL(ns_field_number(&fields, "mean_recall_50"), 0.25);
    CU_ASSERT_EQUAL(ns_field_number(&fields, "support_recall_50"), 0.75);
    CU_ASSERT_EQUAL(ns_field_number(&fields, "per_predicate.on.recall_100"), 0.75);
    CU_ASSERT_EQUAL(ns_field_number(&fields, "per_predicate.near.scenes"), 1);
    CU_ASSERT_EQUAL(ns_field_find(&fields, "per_predicate.holding.recall_20")->type, NS_FIELD_NULL);
    CU_ASSERT_EQUAL(ns_field_find(&fields, "contact_recall_50")->type, NS_FIELD_NULL);
    CU_ASSERT_PTR_NULL(ns_field_find(&fields, "unseen.recall_50"));
    ns_fields_free(&fields);
}

TEST(a_scene_without_predictions_scores_zero_and_no_scene_gives_no_figure)
{
    static const ns_relation truths[] = {{0, 1, ON, 1}};
    scorer *blind = scorer_with(2, "eval.protocol=auto");
    CU_ASSERT(isnan(ns_recall_result_of(&blind->tally).main.mean_recall[NS_AT_20]));
    add(blind, SCENE(three, truths), (ns_entities){0}, NULL, 0);
    ns_recall_result result = finish(blind);
    CU_ASSERT(result.scenes == 1 && result.main.recall[NS_AT_20] == 0 &&
              result.main.f[NS_AT_20] == 0);
}

TEST(the_graph_constraint_allows_one_predicate_a_pair)
{
    static const ns_relation both[] = {{0, 1, ON, 1}, {0, 1, NEAR, 1}};
    for (int lifted = 0; lifted < 2; lifted++) {
        scorer *s = scorer_with(2, lifted ? "eval.graph_constraint=false" : "eval.protocol=auto");
        add(s, SCENE(three, both), ENTITIES(three), both, 2);
        ns_recall_result result = finish(s);
        CU_ASSERT_EQUAL(result.main.recall[NS_AT_20], lifted ? 1 : 0.5);
        CU_ASSERT_EQUAL(result.ng.recall[NS_AT_20], 1);
    }
}

static const char *const protocols[] = {"eval.protocol=vg", "eval.protocol=openpsg",
                                        "eval.protocol=sgbench", "eval.protocol=singlempo"};

/* Entity 0 of the predictions is the true object, and `subject` is said to be on it. */
static void expect_recalls(ns_scene truth, ns_entities predicted, int subject, bool given,
                           const double *expected)
{
    for (int p = 0; p < NS_COUNT(protocols); p++) {
        scorer *s = scorer_with(2, protocols[p]);
        s->settings.given_regions = given;
        add(s, truth, predicted, &(ns_relation){subject, 0, ON, 1}, 1);
        ASSERT_CLOSE(finish(s).main.recall[NS_AT_20], expected[p]);
    }
}

TEST(the_protocols_differ_as_defined)
{
    static const ns_entity truths[] = {{{20, 0, 30, 10}, 1, .score = 1},
                                       {{0, 0, 10, 10}, 0, .score = 1},
                                       {{0, 0, 10, 9}, 0, .score = 1}};
    static const ns_relation one[] = {{1, 0, ON, 1}}, twins[] = {{1, 0, ON, 1}, {2, 0, ON, 1}};
    static const ns_relation repeated[] = {{0, 1, ON, 1}, {1, 0, ON, 3}};
    ns_scene single = SCENE(truths, one);
    single.annotated.count = 2;
    ns_entity guesses[] = {truths[0], truths[1], truths[1]};
    ns_entities pair = {.count = 2, .list = guesses};

    /* Repeats; a prediction that fits two truths; a duplicate prediction. */
    expect_recalls(SCENE(truths, repeated), pair, 1, false, (double[]){0.75, 0.5, 0.5, 0.5});
    expect_recalls(SCENE(truths, twins), pair, 1, false, (double[]){1, 1, 0.5, 0.5});
    expect_recalls(single, ENTITIES(guesses), 2, false, (double[]){1, 1, 1, 0});

    /* An IoU of 0.5, and one of 0.45 that the longer sides turn into 0.5. */
    guesses[1].box[2] = 5;
    expect_recalls(single, pair, 1, false, (double[]){1, 1, 1, 0});
    guesses[1].box[2] = 4.5f;
    expect_recalls(single, pair, 1, false, (double[]){1, 0, 0, 0});

    /* Given regions: a twin, and a wrong class. */
    expect_recalls(SCENE(truths, one), ENTITIES(truths), 2, true, (double[]){1, 1, 0, 0});
    guesses[1] = truths[1];
    guesses[1].category = 1;
    expect_recalls(single, pair, 1, true, (double[]){0, 0, 0, 0});
}

TEST(the_protocol_follows_the_data_format)
{
    scorer *genome = scorer_with(2, "data.format=vg150"),
           *panoptic = scorer_with(2, "data.format=psg");
    genome->settings.masks = panoptic->settings.masks = true;
    CU_ASSERT(!ns_recall_needs_masks(&genome->settings) &&
              ns_recall_needs_masks(&panoptic->settings));
    CU_ASSERT_STRING_EQUAL(finish(genome).description.text, "vg protocol, boxes, graph constraint");
    CU_ASSERT_STRING_EQUAL(finish(panoptic).description.text,
                           "singlempo protocol, masks, graph constraint");
}

TEST(subsets_count_their_own_triplets)
{
    static const ns_relation trained[] = {{0, 1, ON, 1}, {2, 0, ON, 1}, {1, 0, HOLDING, 1}};
    static const ns_relation truths[] = {
        {0, 1, ON, 1}, {0, 2, ON, 1}, {1, 0, NEAR, 1}, {1, 0, HOLDING, 1}, {2, 0, ON, 1}};
    static const ns_relation guesses[] = {{0, 1, ON, 1}, {0, 2, ON, 1}, {1, 0, HOLDING, 1}};
    scorer *s = scorer_with(3, "eval.containment= near ,,holding");
    s->settings.held_out = (ns_held_out){(bool[3]){[2] = true}, (bool[3]){[NEAR] = true}};
    ns_frequency *training = ns_frequency_new(3);
    ns_scene scene = SCENE(three, trained);
    ns_frequency_add(training, &scene, &s->settings.held_out);
    s->settings.training = training;
    add(s, SCENE(three, truths), ENTITIES(three), guesses, NS_COUNT(guesses));
    ns_recall_result result = finish(s);
    ns_frequency_free(training);
    ASSERT_CLOSE(result.main.zero_shot[NS_AT_50], 1.0 / 3);
    ASSERT_CLOSE(result.groups_50[NS_CONTAINMENT], 0.5);
    ASSERT_CLOSE(result.groups_50[NS_SUPPORT], 2.0 / 3);
    ASSERT_CLOSE(result.groups_50[NS_CONTACT], 1);
    ASSERT_CLOSE(result.seen.recall[NS_AT_50], 1);
    ASSERT_CLOSE(result.seen.mean_recall[NS_AT_50], 1);
    ASSERT_CLOSE(result.unseen.recall[NS_AT_50], 1.0 / 3);
    ASSERT_CLOSE(result.unseen.mean_recall[NS_AT_50], 0.25);
}

TEST(a_mistyped_member_of_a_group_is_refused)
{
    ns_names predicates = {3, names};
    ns_neurorule_settings good, bad;
    ns_config *usual = config_with("eval.contact=wearing, near", &good);
    ns_config *mistyped = config_with("eval.contact=near, holdng", &bad);
    ns_error err;
    ASSERT_OK(ns_check_predicate_groups(&good.eval, predicates, usual, &err));
    ASSERT_REFUSED(ns_check_predicate_groups(&bad.eval, predicates, mistyped, &err),
                   "eval.contact: unknown predicate \"holdng\"; did you mean \"holding\"?");
    ns_config_free(usual);
    ns_config_free(mistyped);
}
