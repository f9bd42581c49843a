#include "grounding/task.h"
#include "tests/support/test.h"

TEST(half_has_its_splits_and_validation_shares_no_image_with_training)
{
    ns_config *config = test_config(NULL);
    ns_grounding_task task;
    ns_error err;
    ASSERT_OK(ns_grounding_task_load(&task, config, ns_comm_solo(), &err));
    const ns_split *splits = task.dataset.splits;
    CU_ASSERT(splits[NS_TRAIN].examples == 2940 && splits[NS_VALIDATION].examples == 840);
    CU_ASSERT(splits[NS_TRAIN].images.count == 1800 && splits[NS_VALIDATION].images.count == 200);
    CU_ASSERT(splits[NS_TEST].images.count == 500 && splits[NS_OOD2].examples == 0);
    int uses[4000] = {0}, shared = 0;
    for (int id = NS_TRAIN; id <= NS_VALIDATION; id++) {
        for (int64_t image = 0; image < splits[id].images.count; image++)
            shared += uses[splits[id].place[image]]++;
    }
    CU_ASSERT_EQUAL(shared, 0);

    int seen[NS_SPLITS][25] = {0}, wrong = 0;
    for (int id = 0; id < NS_SPLITS; id++) {
        for (int64_t example = 0; example < splits[id].examples; example++) {
            int a = task.dataset.truth[id][splits[id].image_of[2 * example]];
            int b = task.dataset.truth[id][splits[id].image_of[2 * example + 1]];
            wrong += splits[id].labels[example] != a + b;
            seen[id][5 * a + b]++;
        }
    }
    CU_ASSERT_EQUAL(wrong, 0);
    for (int pair = 0; pair < 25; pair++) {
        bool trained = pair == 0 || pair == 1 || pair == 5 || pair == 13 || pair == 17 ||
                       pair == 14 || pair == 22;
        CU_ASSERT_EQUAL(seen[NS_TRAIN][pair], trained ? 420 : 0);
        CU_ASSERT((seen[NS_TEST][pair] > 0) == trained && (seen[NS_OOD1][pair] > 0) != trained);
    }
    ns_grounding_task_free(&task);
    ns_config_free(config);
}

TEST(without_combinations_any_digits_appear_together)
{
    ns_config *config =
        test_config("data.combinations=()", "knowledge.objects=3", "knowledge.concepts.digit=10",
                    "knowledge.label=[digit[0] * digit[1], digit[2]]", NULL);
    ns_grounding_task task;
    ns_error err;
    ASSERT_OK(ns_grounding_task_load(&task, config, ns_comm_solo(), &err));
    const ns_split *train = &task.dataset.splits[NS_TRAIN];
    int largest = 0;
    for (int64_t example = 0; example < train->examples; example++)
        largest = NS_MAX(largest, train->labels[2 * example] + train->labels[2 * example + 1]);
    CU_ASSERT(largest == 90 && task.dataset.splits[NS_OOD1].examples == 0);
    ns_grounding_task_free(&task);
    ns_config_free(config);
}

TEST(combinations_that_the_knowledge_cannot_hold_are_refused)
{
    static const char *const cases[][2] = {
        {"data.combinations=([7, 7])", "[7, 7] has the label 14, which no assignment satisfies"},
        {"data.ood2=([0, 7])", "data.ood2: [0, 7] has a 7"},
        {"knowledge.objects=3", "data.combinations: each entry has 2 numbers"},
        {"knowledge.label=digit[0] / digit[1]", "[0, 0] has no label"},
        {"knowledge.concepts.hue=3", "one concept a picture"},
        {"knowledge.concepts={}", "expected a concept"},
        {"model.hidden=[65536, 65536]", "the limit"},
    };
    for (int i = 0; i < NS_COUNT(cases); i++) {
        ns_config *config = test_config(cases[i][0], NULL);
        ns_grounding_task task;
        ns_error err;
        ASSERT_REFUSED(ns_grounding_task_load(&task, config, ns_comm_solo(), &err), cases[i][1]);
        ns_grounding_task_free(&task);
        ns_config_free(config);
    }
}
