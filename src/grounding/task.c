#include "grounding/task.h"

#include "core/memory.h"
#include "data/load.h"
#include "grounding/methods.h"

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
    return ns_plan_proxies(&task->plan, config, &task->dataset.splits[NS_TRAIN],
                           &task->knowledge.vocabulary, err);
}

/* Of any kind, if none is wanted. */
static ns_status check_resnet(const ns_config *config, const char *key, ns_resnet_kind kind,
                              ns_error *err)
{
    const char *folder = ns_config_text(config, key);
    if (!*folder)
        return ns_config_fail(
            config, key, err,
            "give the folder of a pretrained ResNet; tools/download_model.sh fetches one");
    ns_status status = kind == NS_NO_RESNET ? ns_resnet_identify(&kind, folder, err) : NS_OK;
    if (status == NS_OK) {
        ns_params params = {0};
        ns_resnet resnet = ns_resnet_declare(&params, kind);
        status = ns_resnet_load(&resnet, NULL, folder, err);
        ns_params_free(&params);
    }
    return status == NS_OK ? NS_OK : ns_config_blame(config, key, err);
}

ns_status ns_task_check_weights(const ns_task *task, const ns_config *config, ns_error *err)
{
    if (task->classifier.resnet.kind != NS_NO_RESNET)
        NS_TRY(check_resnet(config, "model.weights", task->classifier.resnet.kind, err));
    for (int i = 0; i < task->plan.count; i++) {
        if (task->plan.sources[i].encoder == NS_ENCODER_RESNET)
            return check_resnet(config, "egp.proxy.weights", NS_NO_RESNET, err);
    }
    return NS_OK;
}

ns_status ns_task_extract_features(ns_task *task NS_UNUSED, const ns_context *context NS_UNUSED,
                                   ns_error *err NS_UNUSED)
{
    return NS_OK;
}

ns_status ns_task_load_model(ns_task *task, const ns_context *context, const char *path,
                             ns_error *err)
{
    ns_params *params = &task->classifier.net.params;
    ns_params_build(params, context->backend, 0);
    return ns_comm_agree(context->host, ns_params_load(params, path, err), err);
}

void ns_task_free(ns_task *task)
{
    ns_proxy_plan_free(&task->plan);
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
    for (int i = 0; i < task->plan.count; i++) {
        if (task->plan.sources[i].imported.values)
            key = ns_proxy_source_hash(key, &task->plan.sources[i]);
    }
    return key;
}
