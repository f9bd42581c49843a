#include "neurorule/init.h"
#include "tests/support/scene_sets.h"

/* Saves a new model with one number of one array replaced, and loads it. */
static ns_status load_edited(const ns_neurorule_task *task, const char *array, int at, float value,
                             ns_error *err)
{
    ns_scene_model model;
    ns_model_init(&model, task, BACKEND, 1);
    for (ns_param *p = model.params.list; p < model.params.list + model.params.count; p++) {
        if (strcmp(p->name, array) == 0)
            BACKEND->upload(BACKEND, p->tensor.data + at, &value, sizeof value);
    }
    ns_status status = ns_params_save(&model.params, test_path("model"), err);
    ns_model_free(&model);
    if (status == NS_OK)
        status = test_load_model(&model, task, test_path("model"), err);
    ns_model_free(&model);
    return status;
}

#define WORD(type, member) ((int)(offsetof(type, member) / sizeof(int32_t)))
#define SIZE(member) "sizes", WORD(ns_model_sizes, member)
#define VISION_SIZE(member) "vision.sizes", WORD(ns_feature_extractor_sizes, member)

TEST(a_model_file_with_impossible_sizes_or_rules_is_refused)
{
    ns_neurorule_task task = {0};
    ns_error err;
    test_write_scenes("train.json", (test_scene_set){.images = 8});
    ASSERT_OK(test_load_neurorule_task(&task, "", &err));
    ASSERT_OK(load_edited(&task, SIZE(classes), 3, &err));
    ASSERT_REFUSED(load_edited(&task, SIZE(classes), 9e6f, &err), "sizes: classes is 9000000");
    ASSERT_REFUSED(load_edited(&task, SIZE(predicates), -2, &err), "sizes: predicates is -2");
    ASSERT_REFUSED(load_edited(&task, SIZE(templates[1]), -2, &err), "sizes: a count of templates");
    ASSERT_REFUSED(load_edited(&task, SIZE(templates[2]), 999, &err), "sizes: the sum of");
    ASSERT_REFUSED(load_edited(&task, SIZE(given.evidence), 1, &err), "sizes: evidence is 1");
    ASSERT_REFUSED(load_edited(&task, SIZE(given.features), 9e6f, &err), "entity.weight is F32");

    /* There are two pair rules and then two chains of 2, each with the heads 0 and 1. */
    int words = NS_RULE_WORDS, shape = WORD(ns_rule, shape);
    ASSERT_REFUSED(load_edited(&task, "soft.rules", 0, 2, &err), "that it lacks");
    ASSERT_REFUSED(load_edited(&task, "soft.rules", 3 * words + shape, NS_CHAIN_4, &err),
                   "soft.rules");
    ASSERT_REFUSED(load_edited(&task, "soft.rules", 3 * words, -1, &err), "soft.rules");
    ASSERT_REFUSED(load_edited(&task, "format", 0, 3, &err), "the format is 3");
    ASSERT_REFUSED(load_edited(&task, "format", 1, 1001, &err), "the room for hardened rules");
    ns_rule_condition last = {NS_BEST_SUBJECT, 1, true, true};
    ASSERT_OK(load_edited(&task, "soft.conditions", 0, (float)ns_condition_code(last), &err));
    ASSERT_REFUSED(
        load_edited(&task, "soft.conditions", 0, (float)ns_condition_code(last) + 1, &err),
        "that it lacks");
    ASSERT_REFUSED(load_edited(&task, "soft.conditions", 0, -5, &err), "that it lacks");
    test_neurorule_task_free(&task);
}

TEST(a_model_file_whose_vision_does_not_fit_its_rules_is_refused)
{
    ns_neurorule_task task = {0};
    ns_error err;
    test_write_scenes("train.json", (test_scene_set){8, .files = "%d.png"});
    for (int i = 0; i < 8; i++)
        test_noise_png(test_format("%d.png", i), i, 8, 1);
    ASSERT_OK(test_load_neurorule_task(&task, TEST_EXTRACTOR, &err));
    ASSERT_OK(ns_neurorule_task_ready(&task, ns_comm_solo(), &err));
    ASSERT_OK(load_edited(&task, VISION_SIZE(mask2former.classes), 3, &err));
    ASSERT_REFUSED(load_edited(&task, VISION_SIZE(mask2former.classes), 9e6f, &err),
                   "vision.sizes");
    ASSERT_REFUSED(load_edited(&task, VISION_SIZE(mask2former.width), 64, &err), "vision.sizes");
    test_neurorule_task_free(&task);
}

/* Declaring too many is fatal, and the loads rely on never getting there. */
TEST(the_deepest_model_that_the_keys_allow_can_be_declared)
{
    ns_neurorule_settings settings = {.model = {1, NS_MAX_HIDDEN_LAYERS}, .vision.size = {32, 32}};
    for (int i = 0; i < NS_MAX_HIDDEN_LAYERS; i++)
        settings.model.hidden[i] = 1;
    const int32_t deep = NS_MAX_DEPTH;
    ns_feature_extractor_sizes vision = {
        .mask2former = {{4, 8, 2, {deep, deep, deep, deep}, {1, 1, 1, 1}},
                        32,
                        1,
                        2,
                        {deep, 1},
                        {deep, 1},
                        1,
                        1},
        .levels = {0, 1}};
    ns_scene_model model;
    ns_model_declare(&model, &settings,
                     (ns_model_sizes){1, 1, {32, 0}, 1, true, {1, 1, 1, 1}, NS_MODEL_FORMAT, 4},
                     &vision);
    CU_ASSERT(model.params.count > 3000);
    ns_model_free(&model);
}
