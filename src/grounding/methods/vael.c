/* VAEL (Misino, Marra and Sansone, NeurIPS 2022). A variational autoencoder's latent has a part
 * that gives the symbols and a style; the decoder gets the style and one drawn world.
 *
 *     L = 0.1 Σ |x − x̂| + 1e-5 KL − ln P(label) */
#include "core/memory.h"
#include "grounding/methods/image_decoder.h"
#include "grounding/methods/semantic.h"
#include "tensor/latent.h"

#define HIDDEN 20
#define MAX_WORLDS 65536
#define CHANNELS "method.vael.channels"

typedef struct {
    const ns_int_table *channels;
    bool joined; /* it sees an example's objects as one image */
    int symbolic_dims, style_dims;
    float pixel_weight, kl_weight;
} vael_settings;

static const ns_key keys[] = {
    {CHANNELS, NS_KEY_LIST, "[64, 128, 256]", .low = 1, .high = 4096,
     .meaning = "The channels of the encoder's convolutions, which the decoder mirrors."},
    {"method.vael.joined", NS_KEY_BOOL, .default_value = "false",
     .meaning =
         "Encodes an example's pictures as one, as VAEL's authors do. It needs a fixed number of "
         "objects and at most 65,536 worlds, and cannot learn from concept labels."},
    {"method.vael.symbolic_dims", NS_KEY_INT, "15", .low = 1, .high = 4096,
     .meaning = "The size of the latent's part that gives the symbols."},
    {"method.vael.style_dims", NS_KEY_INT, "8", .low = 1, .high = 4096,
     .meaning = "The size of the latent's part that gives the style."},
    {"method.vael.pixel_weight", NS_KEY_REAL, "0.1", .high = 1e6,
     .meaning = "The weight of the reconstruction loss, which is the summed absolute pixel error."},
    {"method.vael.kl_weight", NS_KEY_REAL, "1e-5", .high = 1e6,
     .meaning = "The weight of the KL divergence."},
    {0},
};

static void read_settings(void *settings, const ns_config *config)
{
    *(vael_settings *)settings =
        (vael_settings){.channels = ns_config_table(config, CHANNELS),
                        .joined = ns_config_bool(config, "method.vael.joined"),
                        .symbolic_dims = (int)ns_config_int(config, "method.vael.symbolic_dims"),
                        .style_dims = (int)ns_config_int(config, "method.vael.style_dims"),
                        .pixel_weight = (float)ns_config_real(config, "method.vael.pixel_weight"),
                        .kl_weight = (float)ns_config_real(config, "method.vael.kl_weight")};
}

/* A joined example's images already lie one below the other. */
static void forward(const ns_classifier *classifier, ns_tape *tape, ns_classifier_output *output)
{
    const vael_settings *own = classifier->settings->method_settings;
    int64_t images = ns_rows(output->pixels), rows = images / classifier->joined;
    ns_shape shape = output->pixels->shape;
    shape.sizes[0] = rows;
    shape.sizes[1] *= classifier->joined;
    output->pixels = ns_reshape(tape, output->pixels, shape);
    if (classifier->joined > 1 && output->owners) {
        output->owners = output->examples;
        ns_feed_key_examples(tape, output->examples, (int)rows);
    }
    int head = classifier->layers - 2;
    ns_tensor *moments = ns_net_forward(&classifier->net, head, tape, output->pixels);
    int dims = ns_columns(moments) / 2, symbolic = dims - classifier->style_dims;
    float weight = tape->mode == NS_TAPE_TRAIN ? own->kl_weight : 0;
    ns_tensor *latent = tape->mode == NS_TAPE_INFER
                            ? ns_slice_columns(tape, moments, 0, dims)
                            : ns_draw_latent(tape, moments, output->owners, weight);
    output->style =
        ns_dropout(tape, ns_slice_columns(tape, latent, symbolic, classifier->style_dims),
                   classifier->settings->model.dropout);
    ns_tensor *logits = ns_net_run(&classifier->net, head, classifier->layers, tape,
                                   ns_slice_columns(tape, latent, 0, symbolic));
    output->logits =
        ns_reshape(tape, logits, (ns_shape){2, {images, ns_classifier_values(classifier)}});
}

static ns_status join_objects(ns_classifier *classifier, ns_error *err)
{
    const ns_vocabulary *vocabulary = &classifier->knowledge->vocabulary;
    double worlds = 1;
    for (int c = 0; c < vocabulary->concepts; c++)
        worlds *= pow(vocabulary->sizes[c], vocabulary->objects);
    if (vocabulary->optional_objects > 0 || worlds > MAX_WORLDS)
        return ns_config_fail(classifier->settings->config, "method.vael.joined", err,
                              "needs a fixed number of objects, with at most %d assignments",
                              MAX_WORLDS);
    classifier->joined = vocabulary->objects;
    return NS_OK;
}

static ns_status declare(ns_classifier *classifier, ns_error *err)
{
    const vael_settings *own = classifier->settings->method_settings;
    const ns_int_table *channels = own->channels;
    float dropout = classifier->settings->model.dropout;
    if (own->joined)
        NS_TRY(join_objects(classifier, err));
    NS_TRY(ns_decoder_check(classifier, channels, CHANNELS, err));
    classifier->style_dims = own->style_dims;
    ns_net *net = &classifier->net;
    ns_net_branch(net, net->height * classifier->joined, net->width, net->channels);
    for (int i = 0; i < channels->columns; i++) {
        ns_layer *layer = ns_net_add_conv(net, channels->values[i], 4);
        layer->activation = NS_RELU;
        layer->dropout = i < channels->columns - 1 ? dropout : 0;
    }
    ns_net_add_linear(net, 2 * ((int64_t)own->symbolic_dims + own->style_dims));
    ns_net_branch(net, 1, 1, own->symbolic_dims);
    ns_net_add_linear(net, HIDDEN)->activation = NS_RELU;
    ns_net_add_linear(net, (int64_t)classifier->joined * ns_classifier_values(classifier));
    classifier->layers = net->count;
    NS_TRY(ns_decoder_declare(classifier, channels, CHANNELS, dropout, err));
    /* Most pixels' median is 0, so the absolute error drives a sigmoid to black for good. */
    net->layers[net->count - 1].activation = NS_IDENTITY;
    return NS_OK;
}

static ns_status check(const ns_trainer_args *args, ns_error *err)
{
    const ns_grounding_settings *settings = args->classifier->settings;
    if (args->classifier->joined > 1 && args->train->given && settings->training.concept_weight > 0)
        return ns_config_fail(settings->config, "method.vael.joined", err,
                              "sees whole examples, so it cannot learn from the concept label of "
                              "one picture; set train.concept_weight = 0");
    return NS_OK;
}

static void add_phases(ns_trainer *trainer)
{
    ns_add_semantic_phase(trainer, "vael");
}

static void plan_temperature(ns_trainer *trainer NS_UNUSED, ns_step_plan *plan)
{
    plan->state.relaxation = 1;
}

static void reconstruction_loss(ns_trainer *trainer, ns_tape *tape, const ns_batch *batch NS_UNUSED)
{
    const ns_classifier *classifier = trainer->args.classifier;
    const ns_vocabulary *vocabulary = &classifier->knowledge->vocabulary;
    const vael_settings *own = classifier->settings->method_settings;
    const ns_classifier_output *output = &trainer->output;
    int slots = classifier->joined * vocabulary->concepts;
    ns_shape worlds = {
        2,
        {ns_rows(output->pixels), (int64_t)classifier->joined * ns_classifier_values(classifier)}};
    ns_tensor *log_q =
        ns_reshape(tape, ns_joined_log_probs(tape, vocabulary, output->logits), worlds);
    ns_gumbel_layout layout = {trainer->logic.diagram.slot_first, slots,
                               classifier->joined > 1 ? slots : 1, true};
    ns_weighted_error(tape,
                      ns_decode(classifier, tape, output->style, ns_gumbel(tape, log_q, layout)),
                      output->pixels, output->owners, own->pixel_weight, true);
}

static bool has_lower_loss(ns_trainer *trainer NS_UNUSED, ns_validation now,
                           const ns_validation *kept)
{
    return !kept || now.loss < kept->loss;
}

const ns_method ns_vael_method = {
    .name = "vael",
    .keys = keys,
    .settings_size = sizeof(vael_settings),
    .read_settings = read_settings,
    .declare = declare,
    .check = check,
    .add_phases = add_phases,
    .plan_aux_loss = plan_temperature,
    .forward = forward,
    .aux_loss = reconstruction_loss,
    .prefers = has_lower_loss,
};
