#include "grounding/search/baselines.h"

#include <stdlib.h>

#include "core/memory.h"
#include "grounding/egp/naming/map_evidence.h"
#include "grounding/methods/semantic.h"
#include "grounding/verdict/readings.h"

/* Of egp.naming_budget. Clusters that need more are too poor to be chosen. */
#define BUDGET_SHARE 20

/* A copy that borrows from the task's, and is not to be freed. */
static ns_grounding_settings plain_settings(const ns_grounding_task *task)
{
    const ns_split *train = &task->dataset.splits[NS_TRAIN];
    ns_loop_settings loop = ns_classifier_loop_settings(&task->classifier, train);
    double steps = (double)loop.epochs * (double)ns_ceil_div(train->examples, loop.batch);
    ns_grounding_settings plain = task->settings;
    plain.method = &ns_semantic_method;
    plain.method_settings = NULL;
    plain.egp.mode = NS_EGP_OFF;
    plain.training.loop.max_steps = (int64_t)ceil(plain.search.plain_share * steps);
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
                               const ns_grounding_settings *plain, ns_run *run, ns_error *err)
{
    const ns_split *train = &task->dataset.splits[NS_TRAIN];
    NS_TRY(ns_comm_agree(
        run->context->host,
        ns_classifier_declare(classifier, plain, &train->images, &task->knowledge, err), err));
    NS_TRY(ns_classifier_init(classifier, train, NULL, run->context, err));
    ns_trainer_args args = {classifier, train, .name = "plain"};
    return ns_train_classifier(&args, run, &(ns_job_result){0}, err);
}

ns_status ns_read_by_plain_loss(const ns_search_sample *sample, const ns_grounding_task *task,
                                ns_run *run, int16_t *reading, ns_error *err)
{
    ns_grounding_settings plain = plain_settings(task);
    ns_classifier classifier;
    ns_status status = train_plainly(&classifier, task, &plain, run, err);
    if (status == NS_OK)
        ns_read_by_classifier(sample, task, &classifier, reading);
    ns_net_free(&classifier.net);
    return status;
}

static void name_clusters(const ns_search_sample *s, const ns_split *train,
                          const ns_grounding_settings *settings, ns_bindings bindings, float *probs)
{
    ns_cluster_map best = ns_best_naming(bindings, train, s->knowledge,
                                         ns_ceil_div(settings->egp.naming_budget, BUDGET_SHARE),
                                         ns_subkey(settings->seed, NS_FOR_NAMING));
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
                              ns_run *run, int16_t *reading, float *probs, bool *found,
                              ns_error *err)
{
    ns_split train = task->dataset.splits[NS_TRAIN];
    train.images = *sample->features.source;
    ns_proxy_plan usual = {0};
    const ns_proxy_plan *plan = task->plan.count > 0 ? &task->plan : &usual;
    ns_error unfit;
    *found = plan != &usual ||
             ns_plan_proxies(&usual, &task->settings.proxy, &train, &task->knowledge.vocabulary,
                             run->context->host, &unfit) == NS_OK;
    ns_fitted_proxies fitted = {0};
    ns_status status = *found ? ns_fit_plan(&fitted, plan, run, &task->settings.proxy, err) : NS_OK;
    if (*found && status == NS_OK) {
        name_clusters(sample, &train, &task->settings, fitted.bindings, probs);
        read_likeliest(sample, probs, reading);
    }
    for (int i = 0; i < fitted.count; i++)
        ns_proxy_forget(run->checkpoint, &plan->sources[i]);
    ns_fitted_proxies_free(&fitted);
    ns_proxy_plan_free(&usual);
    return status;
}
