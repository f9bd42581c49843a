#include "grounding/search/baselines.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/memory.h"
#include "grounding/egp/naming/map_evidence.h"
#include "grounding/trainer.h"
#include "grounding/verdict/readings.h"

/* Of egp.naming_budget. Clusters that need more are too poor to be chosen. */
#define BUDGET_SHARE 20

static ns_config *plain_config(const ns_config *config, const ns_grounding_task *task, double share)
{
    const ns_split *train = &task->dataset.splits[NS_TRAIN];
    ns_loop_settings loop = ns_classifier_loop_settings(config, train, &task->knowledge.vocabulary);
    double steps = (double)loop.epochs * (double)ns_ceil_div(train->examples, loop.batch);
    char *cut = ns_format("train.max_steps=%" PRId64, (int64_t)ceil(share * steps));
    const char *const changes[] = {"method.name=semantic", "egp.mode=off", cut};
    ns_config *plain = ns_config_copy(config);
    for (int i = 0; i < NS_COUNT(changes); i++) {
        ns_error err;
        if (ns_config_set(plain, changes[i], &err) != NS_OK)
            ns_fatal("bug: %s", err.message);
    }
    free(cut);
    return plain;
}

static void read_likeliest(const ns_search_sample *s, const float *probs, int16_t *reading)
{
    for (int64_t at = 0; at < (int64_t)s->rows * s->concepts; at++) {
        int c = (int)(at % s->concepts);
        int64_t image = s->image_of[at / s->concepts];
        reading[at] = (int16_t)ns_argmax(probs + image * s->values + ns_value_first(s, c),
                                         s->knowledge->vocabulary.sizes[c]);
    }
}

void ns_read_by_classifier(const ns_search_sample *sample, const ns_grounding_task *task,
                           const ns_classifier *classifier, int16_t *reading)
{
    const ns_split *train = &task->dataset.splits[NS_TRAIN];
    ns_readings readings =
        ns_read_images(classifier, sample->context, train, sample->image_of, sample->rows);
    for (int64_t at = 0; at < (int64_t)sample->rows * sample->concepts; at++)
        reading[at] = (int16_t)readings.values[at];
    ns_readings_free(&readings);
}

static ns_status train_plainly(ns_classifier *classifier, const ns_grounding_task *task,
                               const ns_config *plain, ns_run *run, ns_error *err)
{
    const ns_split *train = &task->dataset.splits[NS_TRAIN];
    NS_TRY(ns_comm_agree(
        run->context->host,
        ns_classifier_declare(classifier, plain, &train->images, &task->knowledge, err), err));
    NS_TRY(ns_classifier_init(classifier, train, run->context, err));
    ns_trainer_args args = {plain, &task->knowledge, train, .classifier = classifier,
                            .name = "plain"};
    return ns_train_classifier(&args, run, &(ns_job_result){0}, err);
}

ns_status ns_read_by_plain_loss(const ns_search_sample *sample, const ns_grounding_task *task,
                                const ns_config *config, double share, ns_run *run,
                                int16_t *reading, ns_error *err)
{
    ns_config *plain = plain_config(config, task, share);
    ns_classifier classifier;
    ns_status status = train_plainly(&classifier, task, plain, run, err);
    if (status == NS_OK)
        ns_read_by_classifier(sample, task, &classifier, reading);
    ns_net_free(&classifier.net);
    ns_config_free(plain);
    return status;
}

static void name_clusters(const ns_search_sample *s, const ns_split *train, const ns_config *config,
                          ns_bindings bindings, float *probs)
{
    ns_cluster_map best =
        ns_best_naming(bindings, train, s->knowledge,
                       ns_ceil_div(ns_config_int(config, "egp.naming_budget"), BUDGET_SHARE),
                       ns_subkey((uint64_t)ns_config_int(config, "seed"), NS_FOR_NAMING));
    const int32_t *symbol_of = best.symbol_of;
    for (int c = 0; c < s->concepts; c++) {
        const ns_proxy *proxy = &bindings.proxies[best.binding * s->concepts + c];
        for (int64_t at = 0; at < proxy->images * proxy->clusters; at++)
            probs[at / proxy->clusters * s->values + ns_value_first(s, c) +
                  symbol_of[at % proxy->clusters]] = proxy->responsibilities[at];
        symbol_of += proxy->clusters;
    }
}

ns_status ns_read_by_clusters(const ns_search_sample *sample, const ns_grounding_task *task,
                              const ns_config *config, ns_run *run, int16_t *reading, float *probs,
                              bool *found, ns_error *err)
{
    ns_split train = task->dataset.splits[NS_TRAIN];
    train.images = *sample->features.source;
    ns_proxy_plan usual = {0};
    const ns_proxy_plan *plan = task->plan.count > 0 ? &task->plan : &usual;
    ns_error unfit;
    *found = plan != &usual ||
             ns_plan_proxies(&usual, config, &train, &task->knowledge.vocabulary, &unfit) == NS_OK;
    ns_fitted fitted = {0};
    ns_status status = *found ? ns_fit_plan(&fitted, plan, run, config, err) : NS_OK;
    if (*found && status == NS_OK) {
        name_clusters(sample, &train, config, fitted.bindings, probs);
        read_likeliest(sample, probs, reading);
    }
    for (int i = 0; i < fitted.count; i++)
        ns_proxy_forget(run->checkpoint, &plan->sources[i]);
    ns_fitted_free(&fitted);
    ns_proxy_plan_free(&usual);
    return status;
}
