#include "report/metrics.h"

char *ns_task_json(const ns_task *task)
{
    const ns_pictures *pictures = &task->dataset.splits[NS_TRAIN].pictures;
    ns_json *json = ns_json_new(true);
    ns_json_int(json, "format_version", NS_JSON_VERSION);
    ns_json_object(json, "knowledge");
    ns_json_int(json, "objects", task->knowledge.vocabulary.objects);
    ns_json_int(json, "symbols", ns_symbols(&task->knowledge));
    ns_json_int(json, "nodes", task->knowledge.diagram.nodes);
    ns_json_int(json, "edges", task->knowledge.diagram.edges);
    ns_json_end_object(json);
    ns_json_ints(json, "picture_size",
                 (int32_t[]){pictures->height, pictures->width, pictures->channels}, 3);
    ns_json_int(json, "parameters", ns_params_total(&task->classifier.params));
    for (int id = 0; id < NS_SPLITS; id++) {
        const ns_split *split = &task->dataset.splits[id];
        if (split->examples == 0)
            continue;
        ns_json_object(json, ns_split_names[id]);
        ns_json_int(json, "examples", split->examples);
        ns_json_int(json, "pictures", split->pictures.count);
        ns_json_text(json, "file", split->file);
        ns_json_end_object(json);
    }
    return ns_json_finish(json);
}

static void add_confusion(ns_json *json, const int32_t *counts, int rows, int columns)
{
    ns_json_array(json, "confusion");
    for (int64_t row = 0; row < rows; row++)
        ns_json_ints(json, NULL, counts + row * columns, columns);
    ns_json_end_array(json);
}

static void add_score(ns_json *json, const char *name, const ns_score *score, int symbols)
{
    ns_json_object(json, name);
    ns_json_int(json, "examples", score->examples);
    ns_json_real(json, "acc_y", score->labels.accuracy);
    ns_json_real(json, "acc_z", score->acc_z);
    ns_json_real(json, "acc_z_renamed", score->acc_z_renamed);
    ns_json_real(json, "label_loss", score->labels.loss);
    add_confusion(json, score->confusion, symbols, symbols);
    ns_json_end_object(json);
}

static void add_naming(ns_json *json, const ns_task *task, const ns_naming *naming)
{
    ns_json_object(json, "naming");
    ns_json_text(json, "verdict", ns_verdict_names[naming->verdict]);
    ns_json_real(json, "explained", ns_naming_explained(naming, 0));
    if (naming->verdict != NS_NAMING_OFF) {
        ns_json_real(json, "per_object", naming->per_object);
        ns_json_bool(json, "exact", naming->best.exact);
        ns_json_int(json, "tied", naming->tied);
        ns_json_array(json, "maps");
        for (int place = 0; place < naming->best.count; place++) {
            ns_json_object(json, NULL);
            ns_json_ints(json, "symbols", naming->best.maps[place].symbol_of, naming->clusters);
            ns_json_real(json, "explained", ns_naming_explained(naming, place));
            ns_json_end_object(json);
        }
        ns_json_end_array(json);
    }
    if (naming->verdict == NS_AMBIGUOUS)
        ns_json_int(json, "deciding_picture",
                    task->dataset.splits[NS_TRAIN].place[naming->deciding_picture]);
    ns_json_end_object(json);
}

static void add_training(ns_json *json, const ns_task *task, const ns_outcome *outcome)
{
    ns_json_training(json, &outcome->training);
    if (outcome->proxy.clusters > 0) {
        ns_json_object(json, "proxy");
        ns_json_int(json, "clusters", outcome->proxy.clusters);
        ns_json_bool(json, "cached", outcome->proxy.cached);
        ns_json_real(json, "purity", outcome->clusters.purity);
        add_confusion(json, outcome->clusters.confusion, outcome->proxy.clusters,
                      ns_symbols(&task->knowledge));
        ns_json_end_object(json);
    }
    add_naming(json, task, &outcome->naming);
}

char *ns_metrics_json(const ns_context *context, const ns_task *task, const ns_outcome *outcome,
                      double total_seconds)
{
    ns_json *json = ns_json_for(context);
    ns_json_object(json, "timing");
    ns_json_real(json, "total_s", total_seconds);
    if (outcome->trained) {
        ns_json_real(json, "proxy_s", outcome->proxy.seconds);
        ns_json_pace(json, &outcome->training);
    }
    ns_json_end_object(json);
    if (outcome->trained)
        add_training(json, task, outcome);
    for (int id = 0; id < NS_SPLITS; id++) {
        if (outcome->scores[id].examples > 0)
            add_score(json, ns_split_names[id], &outcome->scores[id], ns_symbols(&task->knowledge));
    }
    ns_json_environment(json, context);
    return ns_json_finish(json);
}
