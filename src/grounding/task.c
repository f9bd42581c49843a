#include "grounding/task.h"

#include "core/memory.h"
#include "data/load.h"
#include "grounding/methods.h"
#include "logic/maps.h"

ns_status ns_task_load(ns_task *task, const ns_config *config, ns_comm *host, ns_error *err)
{
    *task = (ns_task){0};
    NS_TRY(ns_comm_agree(host, ns_knowledge_from_config(&task->knowledge, config, err), err));
    NS_TRY(ns_dataset_load(&task->dataset, config, &task->knowledge, host, err));
    const ns_split *train = &task->dataset.splits[NS_TRAIN];
    NS_TRY(
        ns_classifier_declare(&task->classifier, config, &train->pictures, &task->knowledge, err));
    return ns_method_check(&task->classifier, train, err);
}

ns_status ns_task_plan_proxies(ns_task *task, const ns_config *config, ns_error *err)
{
    const ns_vocabulary *vocabulary = &task->knowledge.vocabulary;
    const ns_split *train = &task->dataset.splits[NS_TRAIN];
    int values = ns_first_value(vocabulary, vocabulary->concepts);
    if (values > NS_MOST_SOURCES)
        return ns_config_fail(config, "knowledge.concepts", err,
                              "they have %d values together, and clusters serve at most %d", values,
                              NS_MOST_SOURCES);
    task->sources = NS_NEW(ns_proxy_source, vocabulary->concepts);
    for (int c = 0; c < vocabulary->concepts; c++) {
        ns_proxy_source *source = &task->sources[c];
        *source = (ns_proxy_source){c, vocabulary->sizes[c], .pictures = &train->pictures};
        NS_TRY(ns_embeddings_import(&source->imported, config, train, vocabulary, c, err));
        NS_TRY(ns_proxy_check(config, source, err));
    }
    return NS_OK;
}

void ns_task_free(ns_task *task)
{
    for (int c = 0; task->sources && c < task->knowledge.vocabulary.concepts; c++)
        free(task->sources[c].imported.values);
    free(task->sources);
    ns_net_free(&task->classifier.net);
    ns_dataset_free(&task->dataset);
    ns_knowledge_free(&task->knowledge);
}

uint64_t ns_task_fingerprint(const ns_task *task)
{
    const ns_vocabulary *vocabulary = &task->knowledge.vocabulary;
    uint64_t key = 0;
    for (ns_split_id id = NS_TRAIN; id <= NS_VALIDATION; id++) {
        const ns_split *split = &task->dataset.splits[id];
        size_t each = (size_t)split->examples * sizeof(int32_t);
        key = ns_pictures_hash(key, &split->pictures);
        key = ns_hash(key, split->picture_of, each * vocabulary->objects);
        key = ns_hash(key, split->labels, each * task->knowledge.diagram.label_size);
        if (split->given)
            key = ns_hash(key, split->given,
                          (size_t)split->pictures.count * vocabulary->concepts * sizeof(int32_t));
    }
    for (int c = 0; task->sources && c < vocabulary->concepts; c++) {
        if (task->sources[c].imported.values)
            key = ns_proxy_source_hash(key, &task->sources[c]);
    }
    return key;
}
