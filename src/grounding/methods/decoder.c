/* The EGP paper's SoftenSG+R (Section 4.6, Appendix B.6): the reconstruction term of equation (5)
 * in pixels. Beside SoftenSG, or the semantic loss, a decoder rebuilds each image from a soft
 * Gumbel draw of its symbols alone. */
#include "grounding/methods/image_decoder.h"
#include "grounding/methods/semantic.h"
#include "grounding/methods/softensg.h"
#include "tensor/latent.h"

#define MIN_TEMPERATURE 0.1
#define CHANNELS "method.decoder.channels"

typedef enum { BESIDE_SOFTENSG, BESIDE_SEMANTIC } base_method;
#define BASE_METHOD_NAMES "softensg, semantic"

typedef struct {
    base_method beside;
    const ns_int_table *channels;
    double weight;
    double cooling; /* a factor on the Gumbel temperature each epoch */
    ns_softensg_settings softensg;
} decoder_settings;

static const ns_key keys[] = {
    {"method.decoder.beside", NS_KEY_CHOICE, "softensg", .choices = BASE_METHOD_NAMES,
     .meaning = "The main loss, beside which the decoder learns."},
    {CHANNELS, NS_KEY_LIST, "[32, 64, 128]", .low = 1, .high = 4096,
     .meaning = "The channels of the convolutions that the decoder mirrors."},
    {"method.decoder.weight", NS_KEY_REAL, "1", .high = 1e6,
     .meaning = "The weight of the reconstruction loss, which is the mean squared pixel error."},
    {"method.decoder.cooling", NS_KEY_REAL, "0.99", .high = 1,
     .meaning = "Multiplies the Gumbel-softmax temperature each epoch, from 1 down to 0.1."},
    {0},
};

static void read_settings(void *settings, const ns_config *config)
{
    *(decoder_settings *)settings =
        (decoder_settings){.beside = (base_method)ns_config_choice(config, "method.decoder.beside"),
                           .channels = ns_config_table(config, CHANNELS),
                           .weight = ns_config_real(config, "method.decoder.weight"),
                           .cooling = ns_config_real(config, "method.decoder.cooling"),
                           .softensg = ns_softensg_settings_from(config)};
}

static ns_status declare(ns_classifier *classifier, ns_error *err)
{
    const decoder_settings *own = classifier->settings->method_settings;
    NS_TRY(ns_classifier_add_layers(classifier, err));
    return ns_decoder_declare(classifier, own->channels, CHANNELS, 0, err);
}

static ns_status check(const ns_trainer_args *args, ns_error *err)
{
    const ns_grounding_settings *settings = args->classifier->settings;
    const decoder_settings *own = settings->method_settings;
    if (settings->egp.mode == NS_EGP_SAMPLING && own->beside != BESIDE_SOFTENSG)
        return ns_config_fail(settings->config, "method.decoder.beside", err,
                              "has no sampler for egp.mode = \"sampling\" to guide");
    return NS_OK;
}

static void add_phases(ns_trainer *trainer)
{
    const decoder_settings *own = trainer->settings->method_settings;
    if (own->beside == BESIDE_SOFTENSG)
        ns_add_softensg_phases(trainer, &own->softensg);
    else
        ns_add_semantic_phase(trainer, "semantic");
}

static void plan_temperature(ns_trainer *trainer, ns_step_plan *plan)
{
    const decoder_settings *own = trainer->settings->method_settings;
    plan->state.relaxation = (float)fmax(MIN_TEMPERATURE, pow(own->cooling, (double)plan->epoch));
}

static void reconstruction_loss(ns_trainer *trainer, ns_tape *tape, const ns_batch *batch)
{
    if (!batch->plan->learn)
        return;
    const ns_classifier *classifier = trainer->args.classifier;
    const decoder_settings *own = trainer->settings->method_settings;
    const ns_vocabulary *vocabulary = trainer->vocabulary;
    const ns_classifier_output *output = &trainer->output;
    ns_tensor *symbols = ns_gumbel(
        tape, ns_joined_log_probs(tape, vocabulary, output->logits),
        (ns_gumbel_layout){trainer->logic.diagram.slot_first, vocabulary->concepts, 1, false});
    double weight = own->weight / ns_values_per_image(&classifier->like) / vocabulary->objects;
    ns_weighted_error(tape, ns_decode(classifier, tape, NULL, symbols), output->pixels,
                      output->owners, (float)weight, false);
}

const ns_method ns_decoder_method = {
    .name = "decoder",
    .keys = keys,
    .settings_size = sizeof(decoder_settings),
    .state_size = sizeof(ns_softensg_state),
    .has_sampler = true,
    .read_settings = read_settings,
    .declare = declare,
    .check = check,
    .add_phases = add_phases,
    .plan_aux_loss = plan_temperature,
    .aux_loss = reconstruction_loss,
};
