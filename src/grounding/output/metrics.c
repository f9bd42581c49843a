#include "grounding/output/metrics.h"

#include "data/images/conformity.h"
#include "grounding/output/choice.h"
#include "grounding/output/dropped.h"
#include "grounding/output/inference.h"
#include "grounding/output/mislabelled.h"
#include "grounding/output/verdict.h"

char *ns_grounding_task_json(const ns_grounding_task *task, ns_footprint memory)
{
    const ns_image_set *images = &task->dataset.splits[NS_TRAIN].images;
    ns_json *json = ns_json_new(true);
    ns_json_int(json, "format_version", NS_JSON_VERSION);
    ns_json_object(json, "knowledge");
    ns_json_int(json, "objects", task->knowledge.vocabulary.objects);
    ns_json_int(json, "symbols", task->knowledge.vocabulary.sizes[0]);
    ns_json_int(json, "concepts", task->knowledge.vocabulary.concepts);
    ns_inference_fields(json, &task->knowledge);
    ns_json_end_object(json);
    ns_extent size = ns_classifier_has_backbone(&task->classifier)
                         ? task->classifier.backbone.size
                         : (ns_extent){images->height, images->width};
    ns_json_ints(json, "picture_size", (int32_t[]){size.height, size.width, images->channels}, 3);
    ns_json_int(json, "parameters", ns_params_total(&task->classifier.net.params));
    for (int id = 0; id < NS_SPLITS; id++) {
        const ns_split *split = &task->dataset.splits[id];
        if (split->examples == 0)
            continue;
        ns_json_object(json, ns_split_names[id]);
        ns_json_int(json, "examples", split->examples);
        ns_json_int(json, "pictures", split->images.count);
        ns_json_int(json, "skipped", split->dropped[NS_UNSATISFIABLE]);
        ns_conformity conformity = ns_split_conformity(&task->dataset, &task->knowledge, id);
        ns_json_int(json, "with_true_concepts", conformity.known);
        ns_json_int(json, "contradicting", conformity.contradicting);
        ns_json_text(json, "file", split->file);
        ns_json_end_object(json);
    }
    ns_dropped_json(json, &task->dataset);
    ns_json_footprint(json, memory);
    return ns_json_finish(json);
}

static void add_confusion(ns_json *json, const int32_t *counts, int rows, int columns)
{
    ns_json_array(json, "confusion");
    for (int64_t row = 0; row < rows; row++)
        ns_json_ints(json, NULL, counts + row * columns, columns);
    ns_json_end_array(json);
}

static void add_concept_score(ns_json *json, const ns_concept_score *score)
{
    ns_json_real(json, "acc_z", score->acc_z);
    ns_json_real(json, "acc_z_renamed", score->acc_z_renamed);
    ns_json_real(json, "f1_z", score->f1);
    ns_json_real(json, "collapse", score->collapse);
    ns_json_real(json, "ece_z", score->calibration_error);
}

static void add_score(ns_json *json, const ns_grounding_task *task, ns_split_id id,
                      const ns_score *score)
{
    const ns_vocabulary *vocabulary = &task->knowledge.vocabulary;
    ns_json_object(json, ns_split_names[id]);
    ns_json_int(json, "examples", score->examples);
    ns_json_int(json, "skipped", task->dataset.splits[id].dropped[NS_UNSATISFIABLE]);
    ns_json_int(json, "seen_in_training", task->dataset.splits[id].seen);
    ns_json_real(json, "acc_y", score->labels.accuracy);
    ns_json_real(json, "f1_y", score->labels.f1);
    add_concept_score(json, &score->pooled);
    ns_json_real(json, "constant_acc_y", score->labels.constant_accuracy);
    ns_json_real(json, "constant_acc_z", score->pooled.constant_acc_z);
    ns_json_real(json, "label_loss", score->labels.loss);
    if (!task->knowledge.is_exact)
        ns_json_bool(json, "label_loss_is_estimate", true);
    if (score->concepts[0].instances > 0)
        add_confusion(json, score->concepts[0].confusion, vocabulary->sizes[0],
                      vocabulary->sizes[0]);
    if (vocabulary->concepts > 1) {
        ns_json_object(json, "concepts");
        for (int c = 0; c < vocabulary->concepts; c++) {
            ns_json_object(json, vocabulary->names[c]);
            add_concept_score(json, &score->concepts[c]);
            add_confusion(json, score->concepts[c].confusion, vocabulary->sizes[c],
                          vocabulary->sizes[c]);
            ns_json_end_object(json);
        }
        ns_json_end_object(json);
    }
    ns_json_end_object(json);
}

static void add_proxy(ns_json *json, const ns_grounding_task *task, const ns_outcome *outcome,
                      int concept)
{
    const ns_proxy *proxy = &outcome->proxies[concept];
    const ns_cluster_score *score = &outcome->clusters[concept];
    int binding = outcome->naming.best.maps[0].binding;
    ns_json_text(json, "encoder",
                 outcome->searched
                     ? "search"
                     : ns_proxy_name(ns_bound_source(&task->plan, binding, concept)).text);
    ns_json_int(json, "clusters", proxy->clusters);
    ns_json_bool(json, "cached", proxy->cached);
    ns_json_real(json, "purity", score->purity);
    if (!isnan(score->purity))
        add_confusion(json, score->confusion, proxy->clusters,
                      task->knowledge.vocabulary.sizes[concept]);
}

static void add_proxies(ns_json *json, const ns_grounding_task *task, const ns_outcome *outcome)
{
    ns_json_object(json, "proxy");
    add_proxy(json, task, outcome, 0);
    ns_json_real(json, "direct_term", outcome->agreement.direct);
    ns_json_real(json, "pm_term", outcome->agreement.pm);
    if (outcome->proxy_count > 1) {
        ns_json_object(json, "concepts");
        for (int c = 0; c < outcome->proxy_count; c++) {
            ns_json_object(json, task->knowledge.vocabulary.names[c]);
            add_proxy(json, task, outcome, c);
            ns_json_end_object(json);
        }
        ns_json_end_object(json);
    }
    ns_json_end_object(json);
}

static void add_training(ns_json *json, const ns_grounding_task *task, const ns_outcome *outcome)
{
    ns_json_training(json, &outcome->training);
    ns_json_int(json, "skipped_examples", task->dataset.splits[NS_TRAIN].dropped[NS_UNSATISFIABLE]);
    if (task->search_skipped) {
        ns_json_object(json, "search");
        ns_json_text(json, "chosen", "skipped");
        ns_json_end_object(json);
    }
    if (outcome->searched)
        ns_choice_json(json, &outcome->choice, &task->relaxation);
    if (outcome->proxy_count > 0)
        add_proxies(json, task, outcome);
    ns_verdict_json(json, task, outcome);
    ns_mislabelled_json(json, outcome);
}

char *ns_metrics_json(const ns_context *context, const ns_grounding_task *task,
                      const ns_outcome *outcome, double total_seconds)
{
    ns_json *json = ns_json_for(context);
    ns_json_object(json, "timing");
    ns_json_real(json, "total_s", total_seconds);
    if (outcome->trained) {
        double proxy_seconds = outcome->choice.seconds;
        for (int i = 0; i < outcome->fitted.count; i++)
            proxy_seconds += outcome->fitted.proxies[i].seconds;
        ns_json_real(json, "proxy_s", proxy_seconds);
        ns_json_pace(json, &outcome->training);
    }
    ns_json_end_object(json);
    ns_json_object(json, "knowledge");
    ns_inference_fields(json, &task->knowledge);
    ns_json_end_object(json);
    if (outcome->trained)
        add_training(json, task, outcome);
    for (int id = 0; id < NS_SPLITS; id++) {
        if (outcome->scores[id].examples > 0)
            add_score(json, task, id, &outcome->scores[id]);
    }
    ns_dropped_json(json, &task->dataset);
    ns_json_environment(json, context);
    return ns_json_finish(json);
}
