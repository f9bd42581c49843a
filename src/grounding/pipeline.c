#include "grounding/pipeline.h"

#include "core/memory.h"
#include "data/images/withheld.h"
#include "grounding/init.h"
#include "grounding/input_shape.h"
#include "grounding/model_file.h"
#include "grounding/search/pseudo_labels.h"
#include "grounding/trainer.h"
#include "grounding/verdict/judge.h"
#include "grounding/verdict/sensitivity.h"

#define MAX_BATCH_INSTANCES 1e7

static ns_status prepare(ns_grounding_task *task, const ns_config *config, ns_data_depth depth,
                         ns_comm *host, ns_error *err)
{
    NS_TRY(ns_grounding_task_load_to_depth(task, config, depth, host, err));
    const ns_grounding_settings *settings = &task->settings;
    const ns_vocabulary *vocabulary = &task->knowledge.vocabulary;
    if ((double)settings->training.loop.batch * vocabulary->objects > MAX_BATCH_INSTANCES)
        return ns_config_fail(config, "train.batch", err, "more than %g pictures a batch",
                              MAX_BATCH_INSTANCES);
    if (ns_searches(settings) && !ns_names_a_proxy(&settings->proxy))
        return ns_check_cluster_count(config, vocabulary, err);
    if (!ns_needs_proxy(settings))
        return NS_OK;
    return ns_plan_proxies(&task->plan, &settings->proxy, &task->dataset.splits[NS_TRAIN],
                           vocabulary, host, err);
}

ns_status ns_grounding_prepare(ns_grounding_task *task, const ns_config *config, ns_comm *host,
                               ns_error *err)
{
    return ns_comm_agree(host, prepare(task, config, NS_WHOLE_DATA, host, err), err);
}

ns_status ns_grounding_outline(ns_grounding_task *task, const ns_config *config, ns_comm *host,
                               ns_error *err)
{
    return prepare(task, config, NS_DATA_OUTLINE, host, err);
}

static void score(const ns_grounding_task *task, const ns_context *context, ns_outcome *outcome)
{
    for (ns_split_id id = NS_VALIDATION; id < NS_SPLITS; id++)
        outcome->scores[id] = ns_score_split(task, context, id);
}

static ns_status save_model(const ns_grounding_task *task, const ns_verdict *verdict,
                            const char *folder, ns_error *err)
{
    NS_TRY(ns_input_shape_write(&task->dataset.splits[NS_TRAIN].images, task->dataset.levels,
                                folder, err));
    return ns_model_save(&task->classifier, &task->frozen_backbone, ns_verdict_names[verdict->kind],
                         &task->supervised, folder, err);
}

static void judge(const ns_grounding_task *task, const ns_context *context, ns_outcome *outcome)
{
    outcome->observations = ns_observe(&task->classifier, context, &task->dataset, &outcome->naming,
                                       outcome->fitted.bindings);
    outcome->verdict =
        ns_judge(&outcome->observations, &task->dataset.splits[NS_TRAIN],
                 task->settings.data.withheld_share, task->settings.egp.naming_budget);
}

static void take_binding(ns_outcome *outcome, const ns_grounding_task *task)
{
    outcome->proxy_count = task->knowledge.vocabulary.concepts;
    outcome->proxies = outcome->fitted.bindings.proxies +
                       (int64_t)outcome->naming.best.maps[0].binding * outcome->proxy_count;
    outcome->clusters = NS_NEW(ns_cluster_score, outcome->proxy_count);
}

/* Without egp.align naming still chooses among bindings, and its names go unused. Returns whether
 * it did either. */
static bool name(const ns_grounding_task *task, ns_outcome *outcome)
{
    bool align = task->settings.egp.align, names = align || outcome->fitted.bindings.count > 1;
    if (names)
        outcome->naming = ns_name_clusters(
            outcome->fitted.bindings, &task->dataset.splits[NS_TRAIN], &task->knowledge,
            task->settings.egp.naming_budget, ns_subkey(task->settings.seed, NS_FOR_NAMING));
    if (!align)
        ns_keep_only_binding(&outcome->naming);
    take_binding(outcome, task);
    return names;
}

static ns_status find_proxies(const ns_grounding_task *task, ns_run *run,
                              ns_naming_listener *on_named, ns_outcome *outcome, ns_error *err)
{
    NS_TRY(outcome->searched
               ? ns_choose_grounding(&outcome->choice, &outcome->fitted, task, run, err)
               : ns_fit_plan(&outcome->fitted, &task->plan, run, &task->settings.proxy, err));
    if (name(task, outcome))
        on_named(task, outcome);
    return NS_OK;
}

/* None where the search trusts no grounding and finds none better than the plain loss's: the
 * classifier then trains as if there had been no search. */
static ns_pseudo_labels pseudo_labels(const ns_grounding_task *task, const ns_context *context,
                                      const ns_outcome *outcome)
{
    const ns_split *train = &task->dataset.splits[NS_TRAIN];
    if (outcome->searched && (!ns_choice_is_idle(&outcome->choice) || outcome->naming.renames))
        return ns_infer_pseudo_labels(context, &task->knowledge, train, outcome->proxies,
                                      outcome->naming.best.maps[0].symbol_of);
    if (outcome->searched || !task->settings.egp.align)
        return (ns_pseudo_labels){0};
    return (ns_pseudo_labels){.assignments =
                                  ns_named_assignments(&outcome->naming, outcome->proxies, train,
                                                       &task->knowledge.vocabulary)};
}

/* Where the labels are blind, nothing but the warm start carries the concept labels over to the
 * other images. */
static double warm_start_share(const ns_grounding_task *task, const int32_t *assignments)
{
    const ns_split *train = &task->dataset.splits[NS_TRAIN];
    double usual = task->settings.egp.warm_start, longer = task->settings.egp.blind_warm_start;
    bool extends = usual > 0 && longer > usual && assignments && train->given &&
                   ns_searches(&task->settings) &&
                   ns_blind_share(&task->knowledge, train, assignments) > 0.5;
    return extends ? longer : usual;
}

static ns_status train_classifier(ns_grounding_task *task, ns_run *run, ns_outcome *outcome,
                                  ns_error *err)
{
    const ns_split *validation = &task->dataset.splits[NS_VALIDATION];
    ns_trainer_args args = {.classifier = &task->classifier,
                            .train = &task->dataset.splits[NS_TRAIN],
                            .validation = validation->examples > 0 ? validation : NULL,
                            .proxies = outcome->proxies,
                            .egp_share = 1,
                            .label_noise = &outcome->label_noise};
    if (task->settings.egp.trace) {
        outcome->trace =
            ns_trace_new(task, outcome->proxies, run,
                         ns_classifier_loop_settings(args.classifier, args.train).epochs);
        args.observe = ns_trace_observe;
        args.observer = &outcome->trace;
    }
    ns_grounding_task searched = ns_searched_task(task);
    ns_pseudo_labels labels = pseudo_labels(&searched, run->context, outcome);
    args.pseudo_labels = labels.assignments;
    args.warm_start = warm_start_share(&searched, labels.assignments);
    if (task->settings.search.label_prior)
        args.log_priors = labels.log_priors;
    if (outcome->searched) {
        args.proxies = labels.proxies;
        args.egp_share = ns_choice_trust(&outcome->choice) / outcome->proxy_count;
        args.egp_rises = true;
    }
    ns_status status = ns_train_classifier(&args, run, &outcome->training, err);
    ns_pseudo_labels_free(&labels);
    return status;
}

ns_status ns_grounding_train(ns_grounding_task *task, ns_run *run, ns_naming_listener *on_named,
                             ns_outcome *outcome, ns_error *err)
{
    *outcome = (ns_outcome){.trained = true, .searched = ns_searches(&task->settings)};
    NS_TRY(ns_grounding_task_extract_features(task, run->context, err));
    NS_TRY(ns_classifier_init(&task->classifier, &task->dataset.splits[NS_TRAIN], task->init,
                              run->context, err));
    if (task->init)
        NS_TRY(ns_init_classifier(task, &task->classifier, run->context, err));
    ns_grounding_task searched = ns_searched_task(task);
    if (ns_needs_proxy(&task->settings))
        NS_TRY(find_proxies(&searched, run, on_named, outcome, err));
    NS_TRY(train_classifier(task, run, outcome, err));
    judge(task, run->context, outcome);
    ns_comm *host = run->context->host;
    if (run->request.folder)
        NS_TRY(ns_comm_agree(
            host,
            host->rank == 0 ? save_model(task, &outcome->verdict, run->request.folder, err) : NS_OK,
            err));

    score(task, run->context, outcome);
    outcome->suspects = ns_find_suspects(task, run->context);
    if (outcome->proxy_count > 0)
        outcome->agreement = ns_measure_agreement(task, outcome->proxies, run->context);
    for (int c = 0; c < outcome->proxy_count; c++)
        outcome->clusters[c] = ns_score_clusters(task, c, &outcome->proxies[c]);
    return NS_OK;
}

static ns_status open_model(ns_safetensors **file, const ns_context *context, const char *folder,
                            ns_error *err)
{
    return ns_comm_agree(context->host, ns_model_open(file, folder, err), err);
}

ns_status ns_grounding_evaluate(ns_grounding_task *task, const ns_context *context,
                                const char *folder, ns_outcome *outcome, ns_error *err)
{
    *outcome = (ns_outcome){0};
    ns_safetensors *file;
    ns_status status = open_model(&file, context, folder, err);
    if (status == NS_OK)
        status = ns_grounding_task_load_model(task, context, file, NS_VALIDATION, NS_SPLITS, err);
    ns_safetensors_close(file);
    NS_TRY(status);
    score(task, context, outcome);
    return NS_OK;
}

static ns_status restore_proxies(const ns_grounding_task *task, const ns_context *context,
                                 const char *folder, ns_outcome *outcome, ns_error *err)
{
    ns_checkpoint *checkpoint = ns_checkpoint_new(context, folder);
    ns_status status = ns_checkpoint_load(checkpoint, err);
    if (status == NS_OK &&
        (outcome->searched
             ? ns_restore_choice(&outcome->choice, &outcome->fitted, task, checkpoint, err)
             : ns_restore_plan(&outcome->fitted, &task->plan, checkpoint, &task->settings.proxy,
                               err)) != NS_OK)
        status = ns_fail(err, NS_BAD_INPUT, "%s: %s", folder, err->message);
    ns_checkpoint_free(checkpoint);
    if (status == NS_OK)
        name(task, outcome);
    return status;
}

ns_status ns_grounding_judge(ns_grounding_task *task, const ns_context *context, const char *folder,
                             ns_outcome *outcome, ns_error *err)
{
    *outcome = (ns_outcome){.searched = ns_searches(&task->settings)};
    ns_safetensors *file;
    ns_status status = open_model(&file, context, folder, err);
    if (status == NS_OK && ns_model_supervised_images(file, &task->supervised))
        ns_withhold_new_labels(&task->dataset.splits[NS_TRAIN], &task->knowledge.vocabulary,
                               &task->supervised);
    if (status == NS_OK)
        status = ns_grounding_task_load_model(task, context, file, NS_TRAIN, NS_TEST, err);
    ns_safetensors_close(file);
    NS_TRY(status);
    ns_grounding_task searched = ns_searched_task(task);
    if (ns_needs_proxy(&task->settings) && ns_folder_has(folder, NS_RUN_CHECKPOINT))
        NS_TRY(restore_proxies(&searched, context, folder, outcome, err));
    judge(task, context, outcome);
    return NS_OK;
}

void ns_outcome_free(ns_outcome *outcome)
{
    for (int c = 0; c < outcome->proxy_count; c++)
        free(outcome->clusters[c].confusion);
    ns_suspects_free(&outcome->suspects);
    ns_verdict_free(&outcome->verdict);
    ns_observations_free(&outcome->observations);
    ns_fitted_proxies_free(&outcome->fitted);
    free(outcome->clusters);
    free(outcome->trace.rows);
    for (int id = 0; id < NS_SPLITS; id++)
        ns_score_free(&outcome->scores[id]);
    *outcome = (ns_outcome){0};
}
