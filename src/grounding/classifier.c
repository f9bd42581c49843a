#include "grounding/classifier.h"

#include <assert.h>

#include "core/memory.h"
#include "data/images/set_builder.h"
#include "vision/backbones/backbone_files.h"

#define MAX_LAYERS 64
#define MANIFEST_SIDE 8

/* The last one repeats while that brings the longer side down towards model.max_side. */
static void add_convolutions(ns_net *net, const ns_grounding_settings *settings)
{
    const ns_model_settings *model = &settings->model;
    int side = model->max_side;
    if (side == 0)
        side = settings->data.format == NS_MNIST_FORMAT ? INT32_MAX : MANIFEST_SIDE;
    for (int i = 0; i < model->channels->columns; i++)
        (model->pool ? ns_net_add_pooled_conv : ns_net_add_conv)(net, model->channels->values[i],
                                                                 model->kernel);
    while (model->channels->columns > 0 && NS_MAX(net->height, net->width) > NS_MAX(side, 2))
        ns_net_add_conv(net, net->channels, model->kernel);
}

/* model.resnet keeps even a frozen backbone among the parameters, where its runs have it. */
static void add_backbone(ns_classifier *classifier)
{
    const ns_model_settings *model = &classifier->settings->model;
    ns_backbone *backbone = &classifier->backbone;
    ns_backbone_spec spec = backbone->spec;
    if (!classifier->extracted)
        (*model->pretrained ? ns_backbone_declare_with_spec : ns_backbone_declare)(
            backbone, &classifier->net.params, &spec, backbone->size);
    for (int i = 0; i < backbone->param_count; i++)
        backbone->params[i].lr_scale =
            (float)(*model->pretrained ? model->pretrained_lr_scale : model->resnet_lr_scale);
    backbone->features = ns_backbone_feature_count(&spec);
    ns_net_branch(&classifier->net, 1, 1, backbone->features);
}

/* Dropout follows every hidden layer but the last, as in rsbench's digit encoder. */
ns_status ns_classifier_add_layers(ns_classifier *classifier, ns_error *err)
{
    const ns_grounding_settings *settings = classifier->settings;
    const ns_model_settings *model = &settings->model;
    bool vectors = classifier->like.features || *model->pretrained;
    bool feature_hidden = vectors && model->hidden->columns == 0;
    const char *hidden_key = feature_hidden ? "model.feature_hidden" : "model.hidden";
    const ns_int_table *hidden = feature_hidden ? model->feature_hidden : model->hidden;
    ns_net *net = &classifier->net;
    if (model->channels->columns + hidden->columns > MAX_LAYERS)
        return ns_config_fail(settings->config, "model.channels", err,
                              "with %s, more than %d layers", hidden_key, MAX_LAYERS);
    if (ns_classifier_has_backbone(classifier))
        add_backbone(classifier);
    else if (!vectors)
        add_convolutions(net, settings);
    if (vectors && model->standardise)
        classifier->scaler = ns_scaler_declare(&net->params, net->channels);
    for (int i = 0; i < hidden->columns; i++)
        ns_net_add_linear(net, hidden->values[i]);
    for (int i = 0; i < net->count; i++) {
        net->layers[i].activation = model->activation;
        net->layers[i].dropout = i < net->count - 1 ? model->dropout : 0;
    }
    ns_net_add_linear(net, ns_classifier_values(classifier));
    classifier->layers = net->count;
    if (ns_net_check_size(net, err) != NS_OK)
        return ns_config_blame(settings->config, hidden->columns ? hidden_key : "model.channels",
                               err);
    return NS_OK;
}

ns_status ns_classifier_needs_images(const ns_classifier *classifier, ns_error *err)
{
    const ns_grounding_settings *settings = classifier->settings;
    if (classifier->like.features)
        return ns_config_fail(settings->config, "method.name", err,
                              "%s needs pictures, and the data has feature vectors",
                              settings->method->name);
    if (classifier->extracted)
        return ns_config_fail(
            settings->config, "method.name", err,
            "%s needs pixels, and a frozen model.pretrained gives it only features",
            settings->method->name);
    return NS_OK;
}

static void run_layers(const ns_classifier *classifier, ns_tape *tape, ns_classifier_output *output)
{
    ns_tensor *x = output->pixels;
    const ns_backbone *backbone = &classifier->backbone;
    if (backbone->param_count > 0) {
        ns_tape_mode mode = tape->mode;
        tape->mode = backbone->params->lr_scale > 0 ? mode : NS_TAPE_INFER;
        x = ns_backbone_features(backbone, tape, x);
        tape->mode = mode;
    }
    x = ns_scaler_apply(classifier->scaler, tape, x);
    output->logits = ns_net_forward(&classifier->net, classifier->layers, tape, x);
}

void ns_classifier_forward(const ns_classifier *classifier, ns_tape *tape,
                           ns_classifier_output *output)
{
    const ns_method *method = classifier->settings->method;
    (method->forward ? method->forward : run_layers)(classifier, tape, output);
}

ns_status ns_describe_pretrained(ns_backbone_spec *spec, ns_extent *size,
                                 const ns_grounding_settings *settings, ns_error *err)
{
    if (ns_backbone_describe(spec, settings->model.pretrained, err) != NS_OK)
        return ns_config_blame(settings->config, "model.pretrained", err);
    const ns_int_table *given = settings->data.size;
    *size = given->columns > 0 ? (ns_extent){given->values[0], given->values[given->columns - 1]}
                               : spec->size;
    if (NS_MIN(size->height, size->width) < spec->vit.patch)
        return ns_config_fail(settings->config, "data.size", err,
                              "%s needs at least one patch, of %d x %d pixels",
                              ns_backbone_name(spec), spec->vit.patch, spec->vit.patch);
    return NS_OK;
}

/* Sets its spec and its size. */
static ns_status choose_backbone(ns_classifier *classifier, ns_error *err)
{
    const ns_config *config = classifier->settings->config;
    const ns_model_settings *model = &classifier->settings->model;
    ns_backbone *backbone = &classifier->backbone;
    bool pretrained = *model->pretrained, tuned = model->pretrained_lr_scale > 0;
    if (tuned && !pretrained)
        return ns_config_fail(config, "model.pretrained_rate_scale", err, "needs model.pretrained");
    if (model->resnet == NS_NO_RESNET && !pretrained)
        return NS_OK;
    if (classifier->like.features)
        return ns_config_fail(config, ns_backbone_key(model), err,
                              "it needs pictures, and the data has feature vectors");
    if (!pretrained) {
        backbone->spec = ns_plain_resnet(model->resnet);
        backbone->size = (ns_extent){classifier->like.height, classifier->like.width};
        return NS_OK;
    }
    if (model->resnet != NS_NO_RESNET)
        return ns_config_fail(config, "model.resnet", err,
                              "model.pretrained names the backbone already; set this to \"none\"");
    classifier->extracted = !tuned;
    return ns_describe_pretrained(&backbone->spec, &backbone->size, classifier->settings, err);
}

const char *ns_backbone_key(const ns_model_settings *model)
{
    return *model->pretrained ? "model.pretrained" : "model.resnet";
}

ns_status ns_classifier_declare(ns_classifier *classifier, const ns_grounding_settings *settings,
                                const ns_image_set *like, const ns_knowledge *knowledge,
                                ns_error *err)
{
    *classifier = (ns_classifier){
        .settings = settings,
        .knowledge = knowledge,
        .like = {0, like->height, like->width, like->channels, .features = like->features},
        .net = ns_net_new(like),
        .joined = 1};
    NS_TRY(choose_backbone(classifier, err));
    const ns_method *method = settings->method;
    NS_TRY((method->declare ? method->declare : ns_classifier_add_layers)(classifier, err));
    if (ns_classifier_has_backbone(classifier) && classifier->backbone.features == 0)
        return ns_config_fail(settings->config, ns_backbone_key(&settings->model), err,
                              "this method has a network of its own");
    return NS_OK;
}

ns_split ns_classifier_input(const ns_classifier *classifier, const ns_split *split)
{
    ns_split input = *split;
    if (classifier->extracted && !split->images.features) {
        assert(split->features.count == split->images.count);
        input.images = split->features;
    }
    return input;
}

/* Into layers that start at random and normalise nothing, so they fail where contrast is low. */
static bool takes_pixels(const ns_classifier *classifier)
{
    return !classifier->like.features && !ns_classifier_has_backbone(classifier) &&
           !classifier->settings->method->forward;
}

/* The last parameters, so that the others start as they would without them. */
static void add_pixel_scaler(ns_classifier *classifier)
{
    classifier->scaler =
        ns_scaler_declare(&classifier->net.params, ns_values_per_image(&classifier->like));
}

ns_status ns_classifier_init(ns_classifier *classifier, const ns_split *train,
                             const ns_safetensors *init, const ns_context *context, ns_error *err)
{
    const ns_model_settings *model = &classifier->settings->model;
    if (takes_pixels(classifier) &&
        (init ? ns_has_scaler(init) : model->standardise && ns_has_low_contrast(&train->images)))
        add_pixel_scaler(classifier);
    ns_params_build(&classifier->net.params, context->backend,
                    ns_subkey(classifier->settings->seed, NS_FOR_CLASSIFIER));
    if (!takes_pixels(classifier))
        ns_scaler_fit(classifier->scaler, context->backend,
                      train->images.features ? &train->images : &train->features);
    else if (classifier->scaler.mean && !init)
        ns_scaler_fit_pixels(classifier->scaler, context->backend, &train->images);
    if (classifier->backbone.param_count == 0)
        return NS_OK;
    const char *folder = *model->pretrained ? model->pretrained : model->resnet_weights;
    return ns_comm_agree(
        context->host, ns_backbone_load(&classifier->backbone, context->backend, folder, err), err);
}

ns_status ns_classifier_load(ns_classifier *classifier, ns_frozen_backbone *frozen_backbone,
                             ns_backend *backend, const ns_safetensors *file, ns_error *err)
{
    if (takes_pixels(classifier) && ns_has_scaler(file))
        add_pixel_scaler(classifier);
    ns_params_build(&classifier->net.params, backend, 0);
    NS_TRY(ns_params_take(&classifier->net.params, file, err));
    if (!classifier->extracted)
        return NS_OK;
    ns_frozen_backbone_open(frozen_backbone, &classifier->backbone.spec, classifier->backbone.size,
                            backend);
    return ns_params_take(&frozen_backbone->params, file, err);
}

ns_tensor **ns_log_probs_by_concept(ns_tape *tape, const ns_vocabulary *vocabulary,
                                    ns_tensor *logits)
{
    ns_tensor **parts =
        ns_arena_take(&tape->host_memory, (size_t)vocabulary->concepts * sizeof(ns_tensor *));
    for (int c = 0, first = 0; c < vocabulary->concepts; first += vocabulary->sizes[c++])
        parts[c] =
            ns_log_softmax(tape, ns_slice_columns(tape, logits, first, vocabulary->sizes[c]));
    return parts;
}

ns_tensor *ns_joined_log_probs(ns_tape *tape, const ns_vocabulary *vocabulary, ns_tensor *logits)
{
    return ns_join_columns(tape, ns_log_probs_by_concept(tape, vocabulary, logits),
                           vocabulary->concepts);
}

static ns_tensor *infer_log_probs(ns_tape *tape, ns_tensor *pixels, const void *self)
{
    const ns_classifier *classifier = self;
    ns_shape apart = pixels->shape;
    apart.sizes[0] *= classifier->joined;
    apart.sizes[1] /= classifier->joined;
    ns_classifier_output output = {.pixels = ns_reshape(tape, pixels, apart)};
    ns_classifier_forward(classifier, tape, &output);
    return ns_joined_log_probs(tape, &classifier->knowledge->vocabulary, output.logits);
}

typedef struct {
    const ns_split *split;
    int objects;
} joining;

static void join_objects(const void *self, int64_t first, int64_t count, uint8_t *pixels)
{
    const ns_split *split = ((const joining *)self)->split;
    int objects = ((const joining *)self)->objects;
    for (int64_t at = first * objects; at < (first + count) * objects; at++) {
        int64_t image = split->image_of[split->image_of[at] == NS_PADDING ? at - at % objects : at];
        ns_images_read(&split->images, image, 1, pixels);
        pixels += ns_bytes_per_image(&split->images);
    }
}

/* One image an example, in which its first object stands in for any that it lacks. */
static ns_image_set join_images(ns_comm *host, const ns_split *split, int objects)
{
    ns_image_set joined = ns_images_like(&split->images, split->examples);
    joined.height *= objects;
    return ns_build_images(host, &joined, join_objects, &(joining){split, objects});
}

ns_predictions ns_classify(const ns_classifier *classifier, const ns_context *context,
                           const ns_split *split)
{
    ns_predictions predictions = {.per_instance = classifier->joined > 1};
    ns_image_set images = predictions.per_instance
                              ? join_images(context->host, split, classifier->joined)
                              : ns_classifier_input(classifier, split).images;
    ns_net_head model = {infer_log_probs, classifier};
    int64_t columns = (int64_t)classifier->joined * ns_classifier_values(classifier);
    predictions.log_q =
        classifier->backbone.param_count > 0 && *classifier->settings->model.pretrained
            ? ns_infer_in_batches(model, columns,
                                  ns_backbone_batch(&classifier->backbone, context->backend),
                                  context, &images)
            : ns_infer(model, columns, context, &images);
    if (predictions.per_instance)
        ns_image_set_free(&images);
    const ns_method *method = classifier->settings->method;
    if (method->refine)
        method->refine(classifier, context, split, &predictions);
    return predictions;
}
