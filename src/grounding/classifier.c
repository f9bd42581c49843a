#include "grounding/classifier.h"

#include "core/memory.h"

#define MOST_LAYERS 64
#define MANIFEST_SIDE 8

const ns_key ns_classifier_keys[] = {
    {"model.channels", NS_KEY_LIST, "[32, 64, 128]", .low = 1, .high = 4096},
    {"model.kernel", NS_KEY_INT, "4", .low = 2, .high = 15},
    {"model.max_side", NS_KEY_INT, "0", .high = 1e6},
    {"model.hidden", NS_KEY_LIST, "[]", .low = 1, .high = 65536},
    {"model.activation", NS_KEY_CHOICE, "relu", .choices = "relu, tanh, sigmoid"},
    {"model.dropout", NS_KEY_REAL, "0.5", .high = 0.99},
    {"train.shift", NS_KEY_INT, "0", .high = 1000},
    {0},
};

/* The last one repeats while that brings the longer side down towards model.max_side. */
static void add_convolutions(ns_net *net, const ns_config *config)
{
    const ns_int_table *channels = ns_config_table(config, "model.channels");
    int kernel = (int)ns_config_int(config, "model.kernel");
    int64_t side = ns_config_int(config, "model.max_side");
    if (side == 0)
        side = strcmp(ns_config_text(config, "data.format"), "mnist") ? MANIFEST_SIDE : INT32_MAX;
    for (int i = 0; i < channels->columns; i++)
        ns_net_add_conv(net, channels->values[i], kernel);
    while (channels->columns > 0 && NS_MAX(net->height, net->width) > NS_MAX(side, 2))
        ns_net_add_conv(net, net->channels, kernel);
}

/* Dropout follows every hidden layer but the last, as in rsbench's digit encoder. */
ns_status ns_classifier_declare(ns_net *net, const ns_config *config, const ns_pictures *like,
                                const ns_vocabulary *vocabulary, ns_error *err)
{
    const ns_int_table *hidden = ns_config_table(config, "model.hidden");
    *net = ns_net_new(like);
    if (ns_config_table(config, "model.channels")->columns + hidden->columns > MOST_LAYERS)
        return ns_config_fail(config, "model.channels", err,
                              "with model.hidden, more than %d layers", MOST_LAYERS);
    if (!like->features)
        add_convolutions(net, config);
    for (int i = 0; i < hidden->columns; i++)
        ns_net_add_linear(net, hidden->values[i]);
    for (int i = 0; i < net->count; i++) {
        net->layers[i].activation = (ns_activation)ns_config_choice(config, "model.activation");
        net->layers[i].dropout =
            i < net->count - 1 ? (float)ns_config_real(config, "model.dropout") : 0;
    }
    ns_net_add_linear(net, ns_first_value(vocabulary, vocabulary->concepts));
    if (ns_net_check_size(net, err) != NS_OK)
        return ns_config_blame(config, hidden->columns ? "model.hidden" : "model.channels", err);
    return NS_OK;
}

ns_tensor **ns_concept_beliefs(ns_tape *tape, const ns_vocabulary *vocabulary, ns_tensor *logits)
{
    ns_tensor **parts =
        ns_arena_take(&tape->host_memory, (size_t)vocabulary->concepts * sizeof(ns_tensor *));
    for (int c = 0, first = 0; c < vocabulary->concepts; first += vocabulary->sizes[c++])
        parts[c] =
            ns_log_softmax(tape, ns_slice_columns(tape, logits, first, vocabulary->sizes[c]));
    return parts;
}

static ns_tensor *all_beliefs(ns_tape *tape, ns_tensor *logits, const void *vocabulary)
{
    return ns_join_columns(tape, ns_concept_beliefs(tape, vocabulary, logits),
                           ((const ns_vocabulary *)vocabulary)->concepts);
}

float *ns_classify(const ns_net *classifier, const ns_vocabulary *vocabulary,
                   const ns_context *context, const ns_pictures *pictures)
{
    return ns_net_infer(classifier, classifier->count, (ns_net_head){all_beliefs, vocabulary},
                        context, pictures);
}

/* An absent object has the one value 0, whose weight is then 1. */
void ns_example_beliefs(const ns_vocabulary *vocabulary, const float *log_q,
                        const int32_t *pictures, float *beliefs)
{
    int64_t values = ns_first_value(vocabulary, vocabulary->concepts);
    for (int object = 0; object < vocabulary->objects; object++, beliefs += values) {
        if (pictures[object] == NS_PADDING)
            memset(beliefs, 0, (size_t)values * sizeof *beliefs);
        else
            memcpy(beliefs, log_q + pictures[object] * values, (size_t)values * sizeof *beliefs);
    }
}
