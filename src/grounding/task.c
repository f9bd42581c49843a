#include "grounding/task.h"

#include "data/load.h"

#define MOST_LAYERS 64

const ns_key ns_task_keys[] = {
    {"model.channels", NS_KEY_LIST, "[32, 64, 128]", .low = 1, .high = 4096},
    {"model.kernel", NS_KEY_INT, "4", .low = 2, .high = 15},
    {"model.hidden", NS_KEY_LIST, "[]", .low = 1, .high = 65536},
    {"model.activation", NS_KEY_CHOICE, "relu", .choices = "relu, tanh, sigmoid"},
    {"model.dropout", NS_KEY_REAL, "0.5", .high = 0.99},
    {"train.shift", NS_KEY_INT, "0", .high = 1000},
    {0},
};

/* Dropout follows every hidden layer but the last, as in rsbench's digit encoder. */
ns_status ns_task_declare_classifier(ns_task *task, const ns_config *config, ns_error *err)
{
    const ns_int_table *channels = ns_config_table(config, "model.channels");
    const ns_int_table *hidden = ns_config_table(config, "model.hidden");
    int layers = channels->columns + hidden->columns;
    if (layers > MOST_LAYERS)
        return ns_config_fail(config, "model.channels", err,
                              "with model.hidden, more than %d layers", MOST_LAYERS);
    ns_net *net = &task->classifier;
    *net = ns_net_new(&task->dataset.splits[NS_TRAIN].pictures);
    for (int i = 0; i < layers; i++) {
        ns_layer *layer = i < channels->columns
                              ? ns_net_add_conv(net, channels->values[i],
                                                (int)ns_config_int(config, "model.kernel"))
                              : ns_net_add_linear(net, hidden->values[i - channels->columns]);
        layer->activation = (ns_activation)ns_config_choice(config, "model.activation");
        layer->dropout = i < layers - 1 ? (float)ns_config_real(config, "model.dropout") : 0;
    }
    ns_net_add_linear(net, ns_symbols(&task->knowledge));
    if (ns_net_check_size(net, err) != NS_OK)
        return ns_config_blame(config, hidden->columns ? "model.hidden" : "model.channels", err);
    return NS_OK;
}

ns_status ns_task_load(ns_task *task, const ns_config *config, ns_comm *host, ns_error *err)
{
    *task = (ns_task){0};
    NS_TRY(ns_comm_agree(host, ns_knowledge_from_config(&task->knowledge, config, err), err));
    NS_TRY(ns_dataset_load(&task->dataset, config, &task->knowledge, host, err));
    return ns_task_declare_classifier(task, config, err);
}

void ns_task_free(ns_task *task)
{
    ns_net_free(&task->classifier);
    ns_dataset_free(&task->dataset);
    ns_knowledge_free(&task->knowledge);
}

uint64_t ns_task_fingerprint(const ns_task *task)
{
    uint64_t key = 0;
    for (ns_split_id id = NS_TRAIN; id <= NS_VALIDATION; id++) {
        const ns_split *split = &task->dataset.splits[id];
        size_t each = (size_t)split->examples * sizeof(int32_t);
        key = ns_pictures_hash(key, &split->pictures);
        key = ns_hash(key, split->picture_of, each * task->knowledge.vocabulary.objects);
        key = ns_hash(key, split->labels, each * task->knowledge.diagram.label_size);
    }
    return key;
}
