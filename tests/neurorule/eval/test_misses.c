/* What no model is shown counts as missed. An untrained model hits all of so few triplets without
 * the graph constraint, so each figure is the share that was shown. */
#include "core/text.h"
#include "neurorule/eval/scoring.h"
#include "neurorule/init.h"
#include "neurorule/output/dropped.h"
#include "neurorule/validation.h"
#include "tests/support/scene_sets.h"

#define ASSERT_CLOSE(actual, expected) CU_ASSERT_DOUBLE_EQUAL(actual, expected, 1e-6)

typedef struct {
    ns_recall_figures figures;
    double ap50, in_training;
    const char *printed, *json;
} outcome;

static const char *kept(char *text)
{
    const char *copy = test_format("%s", text);
    free(text);
    return copy;
}

static outcome score(const char *assignments)
{
    ns_neurorule_task task = {0};
    ns_error err;
    ns_comm *solo = ns_comm_solo();
    ASSERT_OK(test_load_neurorule_task(
        &task, test_format("eval.graph_constraint=false %s", assignments), &err));
    ASSERT_OK(ns_neurorule_task_ready(&task, solo, &err));
    ns_scene_model model;
    ns_model_init(&model, &task, BACKEND, 1);
    ns_scene_scores scores = {0};
    ns_validation validation;
    ASSERT_OK(ns_score_scenes(&scores, &model, &task.scenes, solo, &err));
    ASSERT_OK(
        ns_validate_scenes(&validation, &model, &task.scenes, solo, NS_SOFT_RULES, NULL, &err));
    const ns_split_scores *split = &scores.splits[NS_VALIDATION];
    outcome o = {ns_recall_result_of(&split->tallies[NS_RANK_ALL][NS_BY_MODEL]).main, split->ap50,
                 .in_training = validation.accuracy};
    ns_text_builder builder;
    ns_print_dropped_scenes(ns_text_begin(&builder), &task);
    o.printed = kept(ns_text_end(&builder));
    ns_json *json = ns_json_new(false);
    ns_dropped_scenes_to_json(json, &task);
    o.json = kept(ns_json_finish(json));
    ns_scene_scores_free(&scores);
    ns_model_free(&model);
    test_neurorule_task_free(&task);
    return o;
}

/* Training knows q(a, b) alone. Each validation scene has q(a, b), p(a, c), q(a, a) and p(a, b). */
static const char *write_sets(const char *files)
{
    test_write_scenes("train.json", (test_scene_set){4, .entities = 2, .files = files});
    return test_write_scenes("validation.json",
                             (test_scene_set){2, 4, 4, .entities = 5, .files = files});
}

TEST(relations_past_the_entity_limit_are_missed_in_every_figure)
{
    write_sets(NULL);
    outcome whole = score(""), cut = score("data.max_entities=4");
    ASSERT_CLOSE(whole.figures.recall[NS_AT_50], 1);
    CU_ASSERT(strstr(whole.json, "\"dropped_endpoint\":0") && !strstr(whole.printed, "dropped"));
    ASSERT_CLOSE(cut.figures.recall[NS_AT_50], 0.75);
    ASSERT_CLOSE(cut.in_training, 0.75);
    ASSERT_CLOSE(cut.figures.zero_shot[NS_AT_50], 2.0 / 3);
    ASSERT_CLOSE(score("data.max_entities=2").figures.mean_recall[NS_AT_50], (0.5 + 0) / 2);
    ASSERT_CLOSE(score("data.max_entities=4 defaults=1").figures.recall[NS_AT_50], 0.75);
    CU_ASSERT(strstr(cut.json, "\"surplus_entity\":2") &&
              strstr(cut.json, "\"dropped_endpoint\":2"));
    CU_ASSERT(strstr(cut.printed, "dropped from validation: relations of a dropped entity: 2") !=
              NULL);
}

TEST(skipped_relations_and_boxes_are_missed)
{
    const char *text = write_sets(NULL);
    test_json("validation.json", test_edit(text, "'object_id': 1", "'object_id': 9"));
    outcome dangling = score("data.skip_dangling=true");
    ASSERT_CLOSE(dangling.figures.recall[NS_AT_50], (0.75 + 1) / 2);
    CU_ASSERT(strstr(dangling.json, "\"dangling\":1") != NULL);
    test_json("validation.json",
              test_edit(text, "'width': 64, 'height': 64", "'width': 3, 'height': 3"));
    ASSERT_CLOSE(score("data.misscaled_boxes=skip").figures.recall[NS_AT_50], 0.5);
}

TEST(entities_past_the_limit_are_missed_in_ap50)
{
    const char *text = write_sets(NULL);
    ns_text_builder builder;
    FILE *found = ns_text_begin(&builder);
    for (const char *at = text; (at = strstr(at + 1, "'image_id': ")) && strstr(at, "bbox");) {
        if (at[-3] < '3') /* the entity's id */
            fprintf(found, "{'score': 1, %.*s\n", (int)(strchr(at, '}') + 1 - at), at);
    }
    test_json("found.json", kept(ns_text_end(&builder)));
    /* Half of a and of b is found, and all of c. */
    double expected = (51.0 / 101 + 51.0 / 101 + 1) / 3;
    ASSERT_CLOSE(score("task=sgdet data.detections=@/found.json").ap50, expected);
    ASSERT_CLOSE(score("task=sgdet data.detections=@/found.json data.max_entities=3").ap50,
                 expected);
}

TEST(the_scene_of_a_skipped_image_is_missed)
{
    write_sets("%d.png");
    for (int i = 0; i < 5; i++)
        test_noise_png(test_format("%d.png", i), i, 8, 1);
    outcome o = score(TEST_EXTRACTOR "data.skip_bad_pictures=true");
    ASSERT_CLOSE(o.figures.recall[NS_AT_50], 0.5);
    ASSERT_CLOSE(o.in_training, 0.5);
    CU_ASSERT(strstr(o.json, "\"bad_picture\":1") && strstr(o.printed, "missed the 4 relations"));
}
