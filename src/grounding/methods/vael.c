/* VAEL (Misino, Marra and Sansone, NeurIPS 2022). A variational autoencoder's latent has a part
 * that gives the symbols and a style; the decoder gets the style and one drawn world.
 *
 *     L = 0.1 Σ |x − x̂| + 1e-5 KL − ln P(label) */
#include "core/memory.h"
#include "grounding/method.h"
#include "grounding/methods/image_decoder.h"
#include "tensor/latent.h"

#define HIDDEN 20
#define MAX_WORLDS 65536
#define CHANNELS "method.vael.channels"

static const ns_key keys[] = {
    {CHANNELS, NS_KEY_LIST, "[64, 128, 256]", .low = 1, .high = 4096},
    {"method.vael.joined", NS_KEY_BOOL, .default_value = "false"},
    {"method.vael.symbolic_dims", NS_KEY_INT, "15", .low = 1, .high = 4096},
    {"method.vael.style_dims", NS_KEY_INT, "8", .low = 1, .high = 4096},
    {"method.vael.pixel_weight", NS_KEY_REAL, "0.1", .high = 1e6},
    {"method.vael.kl_weight", NS_KEY_REAL, "1e-5", .high = 1e6},
    {0},
};

static float dropout_of(const ns_classifier *classifier)
{
    return (float)ns_config_real(classifier->config, "model.dropout");
}

/* A joined example's images already lie one below the other. */
static void forward(const ns_classifier *classifier, ns_tape *tape, ns_classifier_output *output)
{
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
    double weight = tape->mode == NS_TAPE_TRAIN
                        ? ns_config_real(classifier->config, "method.vael.kl_weight")
                        : 0;
    ns_tensor *latent = tape->mode == NS_TAPE_INFER
                            ? ns_slice_columns(tape, moments, 0, dims)
                            : ns_draw_latent(tape, moments, output->owners, (float)weight);
    output->style =
        ns_dropout(tape, ns_slice_columns(tape, latent, symbolic, classifier->style_dims),
                   dropout_of(classifier));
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
        return ns_config_fail(classifier->config, "method.vael.joined", err,
                              "needs a fixed number of objects, with at most %d assignments",
                              MAX_WORLDS);
    classifier->joined = vocabulary->objects;
    return NS_OK;
}

static ns_status declare(ns_classifier *classifier, ns_error *err)
{
    const ns_config *config = classifier->config;
    if (ns_config_bool(config, "method.vael.joined"))
        NS_TRY(join_objects(classifier, err));
    const ns_int_table *channels = ns_config_table(config, CHANNELS);
    int symbolic = (int)ns_config_int(config, "method.vael.symbolic_dims");
    classifier->style_dims = (int)ns_config_int(config, "method.vael.style_dims");
    ns_net *net = &classifier->net;
    ns_net_branch(net, net->height * classifier->joined, net->width, net->channels);
    for (int i = 0; i < channels->columns; i++) {
        ns_layer *layer = ns_net_add_conv(net, channels->values[i], 4);
        layer->activation = NS_RELU;
        layer->dropout = i < channels->columns - 1 ? dropout_of(classifier) : 0;
    }
    ns_net_add_linear(net, 2 * ((int64_t)symbolic + classifier->style_dims));
    ns_net_branch(net, 1, 1, symbolic);
    ns_net_add_linear(net, HIDDEN)->activation = NS_RELU;
    ns_net_add_linear(net, (int64_t)classifier->joined * ns_classifier_values(classifier));
    classifier->layers = net->count;
    classifier->forward = forward;
    NS_TRY(ns_decoder_declare(classifier, CHANNELS, dropout_of(classifier), err));
    /* Most pixels' median is 0, so the absolute error drives a sigmoid to black for good. */
    net->layers[net->count - 1].activation = NS_IDENTITY;
    return NS_OK;
}

static ns_status check(const ns_classifier *classifier, const ns_split *train, ns_error *err)
{
    if (classifier->joined > 1 && train->given &&
        ns_config_real(classifier->config, "train.concept_weight") > 0)
        return ns_config_fail(classifier->config, "method.vael.joined", err,
                              "sees whole examples, so it cannot learn from the concept label of "
                              "one picture; set train.concept_weight = 0");
    return NS_OK;
}

static void plan(ns_trainer *trainer NS_UNUSED, ns_step_plan *plan)
{
    plan->state.relaxation = 1;
}

static void reconstruction_loss(ns_trainer *trainer, ns_tape *tape, const ns_batch *batch NS_UNUSED)
{
    const ns_classifier *classifier = trainer->args.classifier;
    const ns_vocabulary *vocabulary = &classifier->knowledge->vocabulary;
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
                      output->pixels, output->owners,
                      (float)ns_config_real(classifier->config, "method.vael.pixel_weight"), true);
}

static bool has_lower_loss(void *trainer NS_UNUSED, ns_validation now, const ns_validation *kept)
{
    return !kept || now.loss < kept->loss;
}

static void add_phases(ns_trainer *trainer)
{
    trainer->plan_aux_loss = plan;
    trainer->aux_loss = reconstruction_loss;
    trainer->job.prefers = has_lower_loss;
    ns_semantic_method.add_phases(trainer);
    trainer->phases[trainer->phase_count - 1].name = "vael";
}

const ns_method ns_vael_method = {
    .keys = keys, .declare = declare, .check = check, .add_phases = add_phases};
