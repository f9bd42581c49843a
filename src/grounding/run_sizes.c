#include "grounding/run_sizes.h"

#include "grounding/egp/encoders/object_crop.h"
#include "grounding/search/hog.h"
#include "kernels/grounding/circuits.h"
#include "vision/activations.h"

#define RESNET_50_PARAMETERS 24e6
#define IDX_INDEX_BYTES 48   /* for each picture of a file */
#define PROBABILITY_TABLES 4 /* of the search, the proxies, the pseudo-labels and their priors */
#define SCORED_PIXELS (128 * 28 * 28) /* that inference takes at once */

/* For one picture: each layer's output before and after its activation, and their gradients. */
static double net_activations(const ns_net *net, const ns_image_set *like)
{
    double values = 2.0 * ns_values_per_image(like);
    for (const ns_layer *layer = net->layers; layer < net->layers + net->count; layer++) {
        const ns_conv_shape *conv = &layer->conv;
        double channels = (double)ns_shape_count(net->params.list[layer->bias].tensor.shape);
        double area = layer->kind == NS_LAYER_LINEAR ? 1
                      : layer->kind == NS_LAYER_CONV ? (double)conv->out_h * conv->out_w
                                                     : (double)conv->in_h * conv->in_w;
        values += 2.5 * area * channels;
    }
    return values;
}

static bool method_is(const ns_grounding_task *task, const char *name)
{
    return strcmp(task->settings.method->name, name) == 0;
}

static double setting(const ns_grounding_task *task, const char *key)
{
    return (double)ns_config_int(task->settings.config, key);
}

/* For one example: the scratch of the diagram, the parts or the samples. */
static double reasoning_values(const ns_grounding_task *task)
{
    const ns_diagram *diagram = &task->knowledge.diagram;
    const ns_reasoner *reasoner = &task->knowledge.reasoner;
    double chains = method_is(task, "a2g") ? setting(task, "method.a2g.chains") : 1;
    double samples = reasoner->inference == NS_BY_DIAGRAM ? 0 : reasoner->samples;
    if (method_is(task, "nesydm"))
        samples +=
            setting(task, "method.nesydm.candidates") + setting(task, "method.nesydm.samples");
    return (4 + chains) * (diagram->nodes + 4.0 * diagram->width) + reasoner->parts.floats +
           2.0 * reasoner->parts.doubles +
           samples * (diagram->slots + diagram->label_size + 2.0 * reasoner->program.registers + 4);
}

static void add_data(ns_run_sizes *s, const ns_grounding_task *task)
{
    ns_format_id format = task->settings.data.format;
    bool listed = format == NS_MANIFEST_FORMAT || format == NS_VOC_FORMAT;
    const ns_diagram *diagram = &task->knowledge.diagram;
    for (const ns_split *split = task->dataset.splits; split < task->dataset.splits + NS_SPLITS;
         split++) {
        double pictures = (double)split->images.count, examples = (double)split->examples;
        s->pictures += pictures;
        s->listed_rows += listed ? examples * task->knowledge.vocabulary.objects : 0;
        if (listed && !ns_fits_in_memory(&split->images))
            s->cached_bytes += (double)ns_image_set_bytes(&split->images);
        else
            ns_count_set(s, split->images);
        s->copied_bytes += 2 * examples * (diagram->slots + diagram->label_size) * sizeof(int32_t);
        /* Validation shares training's IDX file, which is read whole if it is small. */
        ns_image_set file = ns_images_like(&split->images, split->places);
        if (format == NS_MNIST_FORMAT && split != task->dataset.splits + NS_VALIDATION)
            s->copied_bytes += ns_fits_in_memory(&file) ? (double)ns_image_set_bytes(&file)
                                                        : IDX_INDEX_BYTES * (double)file.count;
    }
    /* Compiling a diagram takes several times what is left of it. */
    s->copied_bytes += 100.0 * diagram->nodes + 40.0 * diagram->edges;
}

static void add_classifier(ns_run_sizes *s, const ns_grounding_task *task)
{
    const ns_classifier *classifier = &task->classifier;
    const ns_backbone *backbone = &classifier->backbone;
    double pixels = ns_values_per_image(&task->dataset.splits[NS_TRAIN].images);
    double picture = net_activations(&classifier->net, &classifier->like);
    double inside = ns_backbone_activations(&backbone->spec, backbone->size);
    if (*task->settings.model.pretrained) {
        ns_params params = {0};
        ns_backbone_declare(&(ns_backbone){0}, &params, &backbone->spec, backbone->size);
        s->frozen_parameters += (double)params.size;
        ns_params_free(&params);
        for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++)
            ns_count_set(
                s, ns_vectors(task->dataset.splits[id].images.count, backbone->features, NULL));
        s->device_bytes +=
            inside * 2 * 224 * 224 / backbone->size.height / backbone->size.width * sizeof(float);
    }
    picture += classifier->extracted ? 0 : inside;
    s->device_bytes += picture * fmax(1, SCORED_PIXELS / pixels) / 2 * sizeof(float);
    if (method_is(task, "gedi")) {
        picture *= 5; /* two views, and the chains' */
        s->copied_bytes += 3 * setting(task, "method.gedi.buffer") * pixels * sizeof(float);
    }
    if (method_is(task, "protonesy"))
        s->device_bytes += picture * setting(task, "method.protonesy.support") *
                           ns_classifier_values(classifier) * sizeof(float);
    s->model = (ns_network_sizes){
        task->settings.training.loop.batch, (double)classifier->net.params.size,
        picture * task->knowledge.vocabulary.objects / NS_MAX(classifier->joined, 1) +
            reasoning_values(task)};
    s->copied_bytes +=
        PROBABILITY_TABLES * s->pictures * ns_classifier_values(classifier) * sizeof(float);
}

/* Returns the size of its embeddings. */
static int add_encoder(ns_run_sizes *s, const ns_proxy_settings *settings,
                       const ns_proxy_source *source)
{
    ns_encoder_declare *declare = ns_encoders[source->encoder].declare;
    int dims = settings->encoder.dims;
    if (source->imported.channels > 0) {
        dims = source->imported.channels;
    } else if (!declare) {
        ns_backbone_spec spec = ns_plain_resnet(NS_RESNET_50);
        dims = ns_backbone_feature_count(&spec);
        s->frozen_parameters += RESNET_50_PARAMETERS;
        s->device_bytes += ns_backbone_activations(&spec, (ns_extent){224, 224}) * sizeof(float);
    } else {
        ns_net net = declare(source->images, &settings->encoder);
        s->proxy.batch = settings->encoder.loop.batch;
        s->proxy.parameters = fmax(s->proxy.parameters, (double)net.params.size);
        s->proxy.example_values =
            fmax(s->proxy.example_values, 2 * net_activations(&net, source->images));
        if (source->encoder >= NS_ENCODER_COLOUR)
            ns_count_set(s, ns_object_crop_shape(source->images, NS_CROP_COLOURED,
                                                 settings->encoder.cutout));
        ns_net_free(&net);
    }
    if (source->imported.channels == 0 || source->owns_imported)
        ns_count_set(s, ns_vectors(source->images->count, dims, NULL));
    return dims;
}

/* The search may fit the paper's proxy too, as a baseline. */
static void add_proxies(ns_run_sizes *s, const ns_grounding_task *task)
{
    const ns_grounding_settings *settings = &task->settings;
    const ns_image_set *images = &task->dataset.splits[NS_TRAIN].images;
    double values = ns_classifier_values(&task->classifier);
    double features = task->classifier.backbone.features;
    if (images->features)
        features = images->channels;
    int dims = 0;
    for (int i = 0; i < task->plan.count; i++) {
        ns_proxy_settings own = ns_proxy_settings_of(&settings->proxy, &task->plan.sources[i]);
        int own_dims = add_encoder(s, &own, &task->plan.sources[i]);
        dims = NS_MAX(dims, own_dims);
    }
    if (task->plan.count == 0)
        dims =
            add_encoder(s, &settings->proxy,
                        &(ns_proxy_source){.images = images, .imported.channels = (int)features});
    const ns_cluster_settings *clustering = &settings->proxy.clustering;
    s->sample_bytes = fmin((double)images->count, (double)clustering->sample) *
                      (3.0 * dims + 8 * clustering->neighbours) * sizeof(float);
    if (ns_searches(settings)) {
        double rows = fmin(settings->search.sample.images,
                           (double)s->examples * task->knowledge.vocabulary.objects);
        double inputs = features > 0 ? features : ns_hog_size(images);
        s->sample_bytes += rows * (inputs + 3 * values * NS_MIXTURES) * sizeof(float);
    }
}

ns_run_sizes ns_grounding_run_sizes(const ns_grounding_task *task)
{
    ns_run_sizes sizes = {.examples = task->dataset.splits[NS_TRAIN].examples,
                          .validates = task->dataset.splits[NS_VALIDATION].examples > 0};
    add_data(&sizes, task);
    add_classifier(&sizes, task);
    if (ns_needs_proxy(&task->settings))
        add_proxies(&sizes, task);
    return sizes;
}
