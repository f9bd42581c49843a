#include "grounding/methods/list.h"
#include "grounding/pipeline.h"
#include "tensor/feed.h"
#include "tests/support/test.h"

static void ignore_naming(const ns_grounding_task *task NS_UNUSED,
                          const ns_outcome *outcome NS_UNUSED)
{
}

static float *train(const ns_config *config, bool shuffle_truth, int64_t *size, double *purity)
{
    ns_error err;
    ns_grounding_task task;
    ns_outcome outcome;
    ns_run run;
    CU_ASSERT(test_succeeded(ns_grounding_prepare(&task, config, test_context.host, &err), &err));
    for (int id = 0; shuffle_truth && id < NS_SPLITS; id++)
        ns_shuffle(task.dataset.truth[id], task.dataset.splits[id].images.count, 1);
    ns_run_open_scratch(&run, &test_context);
    CU_ASSERT(test_succeeded(ns_grounding_train(&task, &run, ignore_naming, &outcome, &err), &err));
    *size = task.classifier.net.params.size;
    *purity = outcome.clusters->purity;
    float *values = FETCH(float, task.classifier.net.params.values, *size);
    ns_run_close(&run);
    ns_outcome_free(&outcome);
    ns_grounding_task_free(&task);
    return values;
}

static ns_config *small_config(const char *method)
{
    return test_config(
        method, "data.train_examples=70", "data.validation_examples=14", "data.test_examples=70",
        "model.channels=[4]", "train.epochs=4", "train.batch=16",
        "egp.proxy={channels=[4]; epochs=2; umap_epochs=20;}", "egp.trace=true",
        "data.labelled_per_value=1", "method.vael.channels=[4]", "method.decoder.channels=[4]",
        "method.nesydm={candidates=8; samples=8; test_samples=8;}",
        "method.gedi={buffer=40; steps=1;}",
        "method.protonesy={channels=2; pool=4; support=2; episodes=1; shots=1;}", NULL);
}

TEST(shuffling_the_true_concepts_changes_the_scores_and_not_the_model)
{
#define SETTING(method) "method.name=" #method,
    const char *methods[] = {NS_METHODS(SETTING)};
    for (int i = 0; i < NS_COUNT(methods); i++) {
        ns_config *config = small_config(methods[i]);
        int64_t size;
        double purity[2];
        const float *honest = train(config, false, &size, &purity[0]);
        const float *shuffled = train(config, true, &size, &purity[1]);
        ASSERT_NEAR(shuffled, honest, size, 0);
        CU_ASSERT_NOT_EQUAL(purity[0], purity[1]);
        ns_config_free(config);
    }
}

static size_t nothing_free(ns_backend *backend NS_UNUSED)
{
    return 0;
}

TEST(images_that_do_not_fit_on_the_device_give_the_same_model)
{
    ns_config *config = small_config("method.name=softensg");
    int64_t size;
    const float *resident = train(config, false, &size, &(double){0});
    size_t (*free_bytes)(ns_backend *) = BACKEND->free_bytes;
    BACKEND->free_bytes = nothing_free;
    CU_ASSERT_PTR_NULL(ns_feed_of_images(&(ns_image_set){1, 1, 1, 1, .pixels = (uint8_t[]){0}},
                                         test_device_arena())
                           .device_pixels);
    const float *streamed = train(config, false, &size, &(double){0});
    BACKEND->free_bytes = free_bytes;
    ASSERT_NEAR(streamed, resident, size, 0);
    ns_config_free(config);
}
