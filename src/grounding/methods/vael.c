/* VAEL (Misino, Marra and Sansone, NeurIPS 2022). A variational autoencoder's latent has a part
 * that gives the symbols and a style; the decoder gets the style and one drawn world.
 *
 *     L = 0.1 Σ |x − x̂| + 1e-5 KL − ln P(label) */
#include "core/memory.h"
#include "grounding/method.h"
#include "grounding/methods/image_decoder.h"
#include "tensor/latent.h"

#define HIDDEN 20
#define MOST_WORLDS 65536
#define CHANNELS "method.vael.channels"

static const ns_key keys[] = {
    {CHANNELS, NS_KEY_LIST, "[64, 128, 256]", .low = 1, .high = 4096},
    {"method.vael.joined", NS_KEY_BOOL, .fallback = "false"},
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

/* A joined example's pictures already lie one below the other. */
static void look(const ns_classifier *classifier, ns_tape *tape, ns_sight *sight)
{
    int64_t pictures = ns_rows(sight->pixels), rows = pictures / classifier->joined;
    ns_shape shape = sight->pixels->shape;
    shape.sizes[0] = rows;
    shape.sizes[1] *= classifier->joined;
    sight->pixels = ns_reshape(tape, sight->pixels, shape);
    if (classifier->joined > 1 && sight->owners) {
        sight->owners = sight->examples;
        ns_feed_key_examples(tape, sight->examples, (int)rows);
    }
    int head = classifier->layers - 2;
    ns_tensor *moments = ns_net_forward(&classifier->net, head, tape, sight->pixels);
    int dims = ns_columns(moments) / 2, symbolic = dims - classifier->style_dims;
    double weight = tape->mode == NS_TAPE_LEARN
                        ? ns_config_real(classifier->config, "method.vael.kl_weight")
                        : 0;
    ns_tensor *latent = tape->mode == NS_TAPE_INFER
                            ? ns_slice_columns(tape, moments, 0, dims)
                            : ns_draw_latent(tape, moments, sight->owners, (float)weight);
    sight->style =
        ns_dropout(tape, ns_slice_columns(tape, latent, symbolic, classifier->style_dims),
                   dropout_of(classifier));
    ns_tensor *logits = ns_net_run(&classifier->net, head, classifier->layers, tape,
                                   ns_slice_columns(tape, latent, 0, symbolic));
    sight->logits =
        ns_reshape(tape, logits, (ns_shape){2, {pictures, ns_classifier_values(classifier)}});
}

static ns_status join_objects(ns_classifier *classifier, ns_error *err)
{
    const ns_vocabulary *vocabulary = &classifier->knowledge->vocabulary;
    double worlds = 1;
    for (int c = 0; c < vocabulary->concepts; c++)
        worlds *= pow(vocabulary->sizes[c], vocabulary->objects);
    if (vocabulary->optional_objects > 0 || worlds > MOST_WORLDS)
        return ns_config_fail(classifier->config, "method.vael.joined", err,
                              "needs a fixed number of objects, with at most %d assignments",
                              MOST_WORLDS);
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
    classifier->look = look;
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

static void plan(ns_learner *learner NS_UNUSED, ns_step_plan *plan)
{
    plan->state.relaxation = 1;
}

static void reconstruction_loss(ns_learner *learner, ns_tape *tape, const ns_batch *batch NS_UNUSED)
{
    const ns_classifier *classifier = learner->lesson.classifier;
    const ns_vocabulary *vocabulary = &classifier->knowledge->vocabulary;
    const ns_sight *sight = &learner->sight;
    int slots = classifier->joined * vocabulary->concepts;
    ns_shape worlds = {
        2,
        {ns_rows(sight->pixels), (int64_t)classifier->joined * ns_classifier_values(classifier)}};
    ns_tensor *log_q = ns_reshape(tape, ns_all_beliefs(tape, vocabulary, sight->logits), worlds);
    ns_gumbel_layout layout = {learner->logic.diagram.slot_first, slots,
                               classifier->joined > 1 ? slots : 1, true};
    ns_weighted_error(tape,
                      ns_decode(classifier, tape, sight->style, ns_gumbel(tape, log_q, layout)),
                      sight->pixels, sight->owners,
                      (float)ns_config_real(classifier->config, "method.vael.pixel_weight"), true);
}

static bool has_lower_loss(void *learner NS_UNUSED, ns_validation now, const ns_validation *kept)
{
    return !kept || now.loss < kept->loss;
}

static void add_phases(ns_learner *learner)
{
    learner->plan_addition = plan;
    learner->addition = reconstruction_loss;
    learner->job.prefers = has_lower_loss;
    ns_semantic_method.add_phases(learner);
    learner->phases[learner->phase_count - 1].name = "vael";
}

const ns_method ns_vael_method = {
    .keys = keys, .declare = declare, .check = check, .add_phases = add_phases};
