/* The EGP paper's SoftenSG+R: beside SoftenSG, or the semantic loss, a decoder rebuilds each
 * image from a soft Gumbel draw of its symbols alone. */
#include "grounding/method.h"
#include "grounding/methods/image_decoder.h"
#include "tensor/latent.h"

#define COLDEST 0.1

static const ns_key keys[] = {
    {"method.decoder.beside", NS_KEY_CHOICE, "softensg", .choices = "softensg, semantic"},
    {"method.decoder.channels", NS_KEY_LIST, "[32, 64, 128]", .low = 1, .high = 4096},
    {"method.decoder.weight", NS_KEY_REAL, "1", .high = 1e6},
    {"method.decoder.cooling", NS_KEY_REAL, "0.99", .high = 1},
    {0},
};

static const ns_method *partner(const ns_config *config)
{
    return ns_config_choice(config, "method.decoder.beside") ? &ns_semantic_method
                                                             : &ns_softensg_method;
}

static ns_status declare(ns_classifier *classifier, ns_error *err)
{
    NS_TRY(ns_classifier_add_layers(classifier, err));
    return ns_decoder_declare(classifier, "method.decoder.channels", 0, err);
}

static ns_status check(const ns_classifier *classifier, const ns_split *train NS_UNUSED,
                       ns_error *err)
{
    if (ns_egp_mode_of(classifier->config) == NS_EGP_SAMPLING &&
        !partner(classifier->config)->samples)
        return ns_config_fail(classifier->config, "method.decoder.beside", err,
                              "has no sampler for egp.mode = \"sampling\" to guide");
    return NS_OK;
}

static void plan(ns_trainer *trainer, ns_step_plan *plan)
{
    double cooling = ns_config_real(trainer->args.config, "method.decoder.cooling");
    plan->state.relaxation = (float)fmax(COLDEST, pow(cooling, (double)plan->epoch));
}

static void reconstruction_loss(ns_trainer *trainer, ns_tape *tape, const ns_batch *batch)
{
    if (!batch->plan->learn)
        return;
    const ns_classifier *classifier = trainer->args.classifier;
    const ns_vocabulary *vocabulary = &classifier->knowledge->vocabulary;
    const ns_classifier_output *output = &trainer->output;
    ns_tensor *symbols = ns_gumbel(
        tape, ns_joined_log_probs(tape, vocabulary, output->logits),
        (ns_gumbel_layout){trainer->logic.diagram.slot_first, vocabulary->concepts, 1, false});
    double weight = ns_config_real(classifier->config, "method.decoder.weight") /
                    ns_values_per_image(&classifier->like) / vocabulary->objects;
    ns_weighted_error(tape, ns_decode(classifier, tape, NULL, symbols), output->pixels,
                      output->owners, (float)weight, false);
}

static void add_phases(ns_trainer *trainer)
{
    trainer->plan_aux_loss = plan;
    trainer->aux_loss = reconstruction_loss;
    partner(trainer->args.config)->add_phases(trainer);
}

const ns_method ns_decoder_method = {
    .keys = keys, .samples = true, .declare = declare, .check = check, .add_phases = add_phases};
