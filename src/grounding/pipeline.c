#include "grounding/pipeline.h"

#include "core/memory.h"
#include "grounding/learner.h"
#include "grounding/picture_shape.h"
#include "grounding/pseudo_labels.h"
#include "grounding/search_settings.h"

#define MOST_BATCH_INSTANCES 1e7

static bool needs_proxy(const ns_config *config)
{
    return ns_egp_mode_of(config) != NS_EGP_OFF || ns_config_bool(config, "egp.align") ||
           ns_config_bool(config, "egp.trace");
}

static ns_status prepare(ns_task *task, const ns_config *config, ns_comm *host, ns_error *err)
{
    NS_TRY(ns_task_load(task, config, host, err));
    if ((double)ns_config_int(config, "train.batch") * task->knowledge.vocabulary.objects >
        MOST_BATCH_INSTANCES)
        return ns_config_fail(config, "train.batch", err, "more than %g pictures a batch",
                              MOST_BATCH_INSTANCES);
    if (ns_searches(config) && !ns_names_a_proxy(config))
        return ns_check_cluster_count(config, &task->knowledge.vocabulary, err);
    return needs_proxy(config) ? ns_task_plan_proxies(task, config, err) : NS_OK;
}

ns_status ns_grounding_prepare(ns_task *task, const ns_config *config, ns_comm *host, ns_error *err)
{
    return ns_comm_agree(host, prepare(task, config, host, err), err);
}

static void score(const ns_task *task, const ns_context *context, ns_outcome *outcome)
{
    for (ns_split_id id = NS_VALIDATION; id < NS_SPLITS; id++)
        outcome->scores[id] = ns_score_split(task, context, id);
}

static ns_status save_model(const ns_task *task, const char *folder, ns_error *err)
{
    NS_TRY(ns_picture_shape_write(&task->dataset.splits[NS_TRAIN].pictures, folder, err));
    char *path = ns_run_path(folder, NS_RUN_MODEL);
    ns_status status = ns_task_save_model(task, path, err);
    free(path);
    return status;
}

static void take_binding(ns_outcome *outcome, const ns_task *task)
{
    outcome->proxy_count = task->knowledge.vocabulary.concepts;
    outcome->proxies = outcome->fitted.bindings.proxies +
                       (int64_t)outcome->naming.best.maps[0].binding * outcome->proxy_count;
    outcome->clusters = NS_NEW(ns_cluster_score, outcome->proxy_count);
}

static void name(const ns_task *task, const ns_config *config, ns_outcome *outcome)
{
    outcome->naming =
        ns_name_clusters(outcome->fitted.bindings, &task->dataset.splits[NS_TRAIN],
                         &task->knowledge, ns_config_int(config, "egp.naming_budget"),
                         ns_subkey((uint64_t)ns_config_int(config, "seed"), NS_FOR_NAMING));
    const ns_choice *choice = &outcome->choice;
    if (outcome->searched && choice->counts.kind != NS_CHOSE_CLUSTERS)
        ns_doubt_guided_clusters(
            &outcome->naming, outcome->fitted.proxies, outcome->fitted.count,
            (int)choice->counts.rivals,
            (ns_question){(int32_t)choice->counts.picture, (int32_t)choice->counts.concept});
}

/* Without egp.align naming still chooses among bindings, and its names go unused. */
static ns_status find_proxies(const ns_task *task, const ns_config *config, ns_run *run,
                              ns_verdict_listener *on_named, ns_outcome *outcome, ns_error *err)
{
    NS_TRY(outcome->searched
               ? ns_choose_grounding(&outcome->choice, &outcome->fitted, task, config, run, err)
               : ns_fit_plan(&outcome->fitted, &task->plan, run, config, err));
    bool align = ns_config_bool(config, "egp.align");
    if (align || outcome->fitted.bindings.count > 1) {
        name(task, config, outcome);
        if (!align)
            ns_keep_only_binding(&outcome->naming);
        on_named(task, outcome);
    }
    take_binding(outcome, task);
    return NS_OK;
}

/* None where the search trusts no grounding and finds none better than the plain loss's: the
 * classifier then trains as if there had been no search. */
static ns_pseudo_labels pseudo_labels(const ns_task *task, const ns_config *config,
                                      const ns_context *context, const ns_outcome *outcome)
{
    const ns_split *train = &task->dataset.splits[NS_TRAIN];
    if (outcome->searched && (!ns_choice_is_idle(&outcome->choice) || outcome->naming.renames))
        return ns_infer_pseudo_labels(context, &task->knowledge, train, outcome->proxies,
                                      outcome->naming.best.maps[0].symbol_of);
    if (outcome->searched || !ns_config_bool(config, "egp.align"))
        return (ns_pseudo_labels){0};
    return (ns_pseudo_labels){.assignments =
                                  ns_named_assignments(&outcome->naming, outcome->proxies, train,
                                                       &task->knowledge.vocabulary)};
}

ns_status ns_grounding_train(ns_task *task, const ns_config *config, ns_run *run,
                             ns_verdict_listener *on_named, ns_outcome *outcome, ns_error *err)
{
    *outcome = (ns_outcome){.trained = true, .searched = ns_searches(config)};
    NS_TRY(ns_task_extract_features(task, run->context, err));
    if (needs_proxy(config))
        NS_TRY(find_proxies(task, config, run, on_named, outcome, err));
    const ns_split *validation = &task->dataset.splits[NS_VALIDATION];
    ns_lesson lesson = {.config = config,
                        .knowledge = &task->knowledge,
                        .train = &task->dataset.splits[NS_TRAIN],
                        .validation = validation->examples > 0 ? validation : NULL,
                        .classifier = &task->classifier,
                        .egp_share = outcome->searched
                                         ? ns_choice_trust(&outcome->choice) / outcome->proxy_count
                                         : 1,
                        .egp_rises = outcome->searched};
    if (ns_config_bool(config, "egp.trace")) {
        outcome->trace = ns_trace_new(
            task, outcome->proxies, run,
            ns_classifier_loop_settings(config, lesson.train, &task->knowledge.vocabulary).epochs);
        lesson.observe = ns_trace_observe;
        lesson.observer = &outcome->trace;
    }
    NS_TRY(ns_classifier_start(&task->classifier, lesson.train, run->context, err));
    ns_pseudo_labels taught = pseudo_labels(task, config, run->context, outcome);
    lesson.named = taught.assignments;
    if (ns_config_bool(config, "search.label_prior"))
        lesson.log_priors = taught.log_priors;
    lesson.proxies = outcome->searched ? taught.proxies : outcome->proxies;
    ns_status status = ns_learn(&lesson, run, &outcome->training, err);
    ns_pseudo_labels_free(&taught);
    NS_TRY(status);
    ns_comm *host = run->context->host;
    if (run->request.folder)
        NS_TRY(ns_comm_agree(
            host, host->rank == 0 ? save_model(task, run->request.folder, err) : NS_OK, err));

    score(task, run->context, outcome);
    if (outcome->proxy_count > 0)
        outcome->agreement = ns_measure_agreement(task, outcome->proxies, run->context);
    for (int c = 0; c < outcome->proxy_count; c++)
        outcome->clusters[c] = ns_score_clusters(task, c, &outcome->proxies[c]);
    return NS_OK;
}

ns_status ns_grounding_evaluate(ns_task *task, const ns_context *context, const char *model_path,
                                ns_outcome *outcome, ns_error *err)
{
    *outcome = (ns_outcome){0};
    NS_TRY(ns_task_load_model(task, context, model_path, err));
    score(task, context, outcome);
    return NS_OK;
}

static ns_status recall_proxies(const ns_task *task, const ns_config *config,
                                ns_checkpoint *checkpoint, const char *folder, ns_outcome *outcome,
                                ns_error *err)
{
    if (!needs_proxy(config))
        return ns_fail(
            err, NS_BAD_INPUT,
            "%s: was trained without clusters, since egp.mode is off and egp.align false", folder);
    NS_TRY(ns_checkpoint_load(checkpoint, err));
    ns_status status =
        outcome->searched
            ? ns_recall_choice(&outcome->choice, &outcome->fitted, task, checkpoint, err)
            : ns_recall_plan(&outcome->fitted, &task->plan, checkpoint, config, err);
    if (status != NS_OK)
        return ns_fail(err, NS_BAD_INPUT, "%s: %s", folder, err->message);
    return NS_OK;
}

ns_status ns_grounding_rename(const ns_task *task, const ns_config *config, const char *folder,
                              ns_outcome *outcome, ns_error *err)
{
    *outcome = (ns_outcome){.searched = ns_searches(config)};
    ns_context alone = {.host = ns_comm_solo()};
    ns_checkpoint *checkpoint = ns_checkpoint_new(&alone, folder);
    ns_status status = recall_proxies(task, config, checkpoint, folder, outcome, err);
    ns_checkpoint_free(checkpoint);
    NS_TRY(status);
    name(task, config, outcome);
    take_binding(outcome, task);
    return NS_OK;
}

void ns_outcome_free(ns_outcome *outcome)
{
    for (int c = 0; c < outcome->proxy_count; c++)
        free(outcome->clusters[c].confusion);
    ns_fitted_free(&outcome->fitted);
    free(outcome->clusters);
    free(outcome->trace.rows);
    for (int id = 0; id < NS_SPLITS; id++)
        ns_score_free(&outcome->scores[id]);
    *outcome = (ns_outcome){0};
}
