#include "neurorule/key_use.h"
#include "neurorule/settings.h"
#include "tests/support/test.h"

typedef struct {
    const char *key;
    const char *without, *with; /* assignments under which it is unread, and read */
} dependence;

static bool is_read(const char *assignment, ns_config_purpose purpose, const char *key)
{
    ns_config *config = ns_neurorule_config();
    ns_error err;
    ASSERT_OK(ns_config_set(config, "data.format=coco", &err));
    ASSERT_OK(ns_config_set(config, assignment, &err));
    bool read = !ns_neurorule_unread(config, purpose, key);
    ns_config_free(config);
    return read;
}

TEST(a_key_is_unread_without_what_it_serves)
{
    static const dependence cases[] = {
        {"vision.size", "seed=1", "vision.model=mask2former"},
        {"data.levels", "seed=1", "vision.model=mask2former"},
        {"data.density", "seed=1", "data.format=planted"},
        {"data.max_entities", "data.format=planted", "data.format=rendered"},
        {"data.test_share", "data.test=a.json", "data.validation=a.json"},
        {"data.max_detections", "task=sgdet", "data.detections=a.json"},
        {"data.commonest_classes", "data={format=\"visual_genome\"; classes=\"a\";}",
         "data={format=\"visual_genome\"; predicates=\"a\";}"},
        {"vision.queries",
         "vision={model=\"mask2former\"; weights=\"tests/fixtures/mask2former\";}",
         "vision.model=mask2former"},
        {"train.momentum", "seed=1", "train.optimizer=sgd"},
        {"loss.max_class_weight", "seed=1", "loss.class_weights=true"},
    };
    for (const dependence *c = cases; c < cases + NS_COUNT(cases); c++)
        CU_ASSERT(!is_read(c->without, NS_TO_TRAIN, c->key) &&
                  is_read(c->with, NS_TO_TRAIN, c->key));
}

TEST(an_opened_run_reads_only_what_its_command_needs)
{
    static const struct {
        const char *key;
        bool eval, explain, predict;
    } cases[] = {{"train.epochs", false, false, false},       {"model.hidden", false, false, false},
                 {"rules.depth", true, true, true},           {"eval.protocol", true, false, false},
                 {"eval.graph_constraint", true, true, true}, {"data.dir", true, true, false},
                 {"data.max_detections", false, true, true}};
    for (int i = 0; i < NS_COUNT(cases); i++) {
        CU_ASSERT_EQUAL(is_read("seed=1", NS_TO_EVALUATE, cases[i].key), cases[i].eval);
        CU_ASSERT_EQUAL(is_read("seed=1", NS_TO_EXPLAIN, cases[i].key), cases[i].explain);
        CU_ASSERT_EQUAL(is_read("seed=1", NS_TO_PREDICT, cases[i].key), cases[i].predict);
    }
}
