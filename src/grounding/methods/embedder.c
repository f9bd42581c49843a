#include "grounding/methods/embedder.h"

#include "core/memory.h"

#define BLOCKS 4

/* A concept's parameters outside its layers. */
enum { GAIN, BIAS, RUNNING_MEAN, RUNNING_VARIANCE, NORM_WEIGHTS };
enum { KEPT = BLOCKS * NORM_WEIGHTS, FREE, OWN_WEIGHTS };

static ns_tensor *own(const ns_classifier *classifier, int concept, int place)
{
    place += classifier->own_weights + concept * OWN_WEIGHTS;
    return &classifier->net.params.list[place].tensor;
}

ns_tensor *ns_kept_prototypes(const ns_classifier *classifier, int concept)
{
    return own(classifier, concept, KEPT);
}

ns_tensor *ns_free_prototypes(const ns_classifier *classifier, int concept)
{
    return own(classifier, concept, FREE);
}

ns_tensor *ns_embed(const ns_classifier *classifier, int concept, ns_tape *tape, ns_peers peers,
                    ns_tensor *pixels, const int32_t *owners)
{
    const ns_net *net = &classifier->net;
    ns_tensor *x = pixels;
    for (int block = 0; block < BLOCKS; block++) {
        const ns_layer *layer = &net->layers[concept * BLOCKS + block];
        int norm = block * NORM_WEIGHTS;
        x = ns_conv(tape, layer->conv, x, &net->params.list[layer->weight].tensor,
                    &net->params.list[layer->bias].tensor);
        x = ns_batch_norm(tape, peers, x, owners,
                          (ns_norm_weights){own(classifier, concept, norm + GAIN),
                                            own(classifier, concept, norm + BIAS),
                                            own(classifier, concept, norm + RUNNING_MEAN),
                                            own(classifier, concept, norm + RUNNING_VARIANCE)});
        x = ns_activate(tape, layer->pools ? ns_max_pool(tape, x) : x, NS_RELU, 0);
    }
    return ns_reshape(tape, x, (ns_shape){2, {ns_rows(x), ns_columns(x)}});
}

void ns_embedder_forward(const ns_classifier *classifier, ns_tape *tape,
                         ns_classifier_output *output)
{
    int concepts = classifier->knowledge->vocabulary.concepts;
    ns_tensor **logits = ns_arena_take(&tape->host_memory, (size_t)concepts * sizeof(ns_tensor *));
    for (int c = 0; c < concepts; c++)
        logits[c] = ns_prototype_logits(
            tape, ns_embed(classifier, c, tape, (ns_peers){0}, output->pixels, NULL),
            ns_kept_prototypes(classifier, c));
    output->logits = ns_join_columns(tape, logits, concepts);
}

/* Normalising cancels a bias. Its gradient is rounding noise, which Adam would follow. */
static void add_block(ns_net *net, int channels)
{
    int place = ns_net_add_pooled_conv(net, channels, 3)->bias;
    ns_param *bias = &net->params.list[place];
    bias->spread = 0;
    bias->tensor.needs_grad = false;
}

static void declare_norm(ns_params *params, int layer, int channels)
{
    ns_shape shape = {1, {channels}};
    int gain = ns_params_declare(params, ns_format("norms.%d.weight", layer), shape, 0);
    params->list[gain].mean = 1;
    ns_params_declare(params, ns_format("norms.%d.bias", layer), shape, 0);
    ns_params_declare_fixed(params, ns_format("norms.%d.running_mean", layer), shape, 0);
    ns_params_declare_fixed(params, ns_format("norms.%d.running_var", layer), shape, 1);
}

ns_status ns_embedder_declare(ns_classifier *classifier, int channels, ns_error *err)
{
    NS_TRY(ns_classifier_needs_images(classifier, err));
    const ns_vocabulary *vocabulary = &classifier->knowledge->vocabulary;
    const ns_image_set *like = &classifier->like;
    ns_net *net = &classifier->net;
    for (int c = 0; c < vocabulary->concepts; c++) {
        ns_net_branch(net, like->height, like->width, like->channels);
        for (int block = 0; block < BLOCKS; block++)
            add_block(net, channels);
    }
    if (ns_net_check_size(net, err) != NS_OK)
        return ns_config_blame(classifier->settings->config, "method.protonesy.channels", err);
    classifier->own_weights = net->params.count;
    for (int c = 0; c < vocabulary->concepts; c++) {
        for (int block = 0; block < BLOCKS; block++)
            declare_norm(&net->params, c * BLOCKS + block, channels);
        ns_shape shape = {2, {vocabulary->sizes[c], (int64_t)net->height * net->width * channels}};
        ns_params_declare_fixed(&net->params, ns_format("prototypes.%d", c), shape, 0);
        ns_params_declare(&net->params, ns_format("free_prototypes.%d", c), shape, 0);
    }
    return NS_OK;
}
