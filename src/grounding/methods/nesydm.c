/* NeSyDM (van Krieken et al., NeurIPS 2025): a masked diffusion over an example's slots, so that
 * they need not be independent. kernels/grounding/diffusion.h has the formulas. */
#include "core/memory.h"
#include "grounding/method.h"
#include "grounding/methods/diffusion.h"
#include "grounding/methods/stability.h"

#define MAX_CONTEXT_VALUES 1e8

static const ns_key keys[] = {
    {"method.nesydm.candidates", NS_KEY_INT, "1024", .low = 1, .high = 1e6},
    {"method.nesydm.samples", NS_KEY_INT, "1024", .low = 2, .high = 1e6},
    {"method.nesydm.test_samples", NS_KEY_INT, "1000", .low = 1, .high = 1e6},
    {"method.nesydm.rounds", NS_KEY_INT, "8", .low = 1, .high = 1000},
    {"method.nesydm.beta", NS_KEY_REAL, "10", .high = 1e6},
    {"method.nesydm.concept_weight", NS_KEY_REAL, "1.5e-6", .high = 1e6},
    {"method.nesydm.entropy_weight", NS_KEY_REAL, "1.6", .high = 1e6},
    {"method.nesydm.entropy", NS_KEY_CHOICE, "conditional",
     .choices = "unconditional, conditional"},
    {"method.nesydm.floor", NS_KEY_BOOL, .default_value = "true"},
    {"method.nesydm.stability", NS_KEY_BOOL, .default_value = "true"},
    {0},
};

typedef struct {
    ns_diffusion diffusion;
    ns_stability stability;
} nesydm;

static ns_tensor *context_of(const ns_classifier *classifier)
{
    return &classifier->net.params.list[classifier->own_weights].tensor;
}

static void reconsider(const ns_classifier *classifier, const ns_context *context,
                       const ns_split *split, ns_predictions *predictions)
{
    ns_diffusion_predict(classifier->knowledge, context_of(classifier),
                         (int)ns_config_int(classifier->config, "method.nesydm.test_samples"),
                         context, split, predictions);
}

/* The context's weights belong to the output layer, and start like its others. */
static ns_status declare(ns_classifier *classifier, ns_error *err)
{
    NS_TRY(ns_classifier_add_layers(classifier, err));
    const ns_knowledge *knowledge = classifier->knowledge;
    int width = knowledge->diagram.width;
    if ((double)width * fmax(ns_classifier_values(classifier), knowledge->vocabulary.objects) >
        MAX_CONTEXT_VALUES)
        return ns_config_fail(classifier->config, "method.name", err,
                              "an example's slots have %d values together, too many for nesydm",
                              width);
    ns_net *net = &classifier->net;
    classifier->own_weights =
        ns_params_declare(&net->params, ns_format("context"),
                          (ns_shape){2, {width, ns_classifier_values(classifier)}},
                          net->params.list[net->layers[net->count - 1].weight].spread);
    classifier->reconsider = reconsider;
    return NS_OK;
}

static void loss(void *self, ns_tape *tape, const ns_batch *batch)
{
    ns_trainer *trainer = self;
    const ns_config *config = trainer->args.config;
    const nesydm *m = trainer->method;
    ns_concept_log_probs log_probs = ns_trainer_forward(trainer, tape, batch);
    ns_diffusion_loss(tape, &log_probs, &m->diffusion);
    ns_entropy_loss(tape, &log_probs, ns_config_choice(config, "method.nesydm.entropy"),
                    (float)ns_config_real(config, "method.nesydm.entropy_weight"));
}

static void on_validation(ns_trainer *trainer, const ns_predictions *predictions)
{
    ns_stability_observe(&((nesydm *)trainer->method)->stability, predictions);
}

static bool is_steadier(void *trainer, ns_validation now, const ns_validation *kept)
{
    return ns_stability_prefers(&((nesydm *)((ns_trainer *)trainer)->method)->stability, now, kept);
}

static void add_phases(ns_trainer *trainer)
{
    const ns_trainer_args *args = &trainer->args;
    const ns_config *config = args->config;
    const ns_vocabulary *vocabulary = &args->knowledge->vocabulary;
    nesydm *m = trainer->method = ns_arena_take(&trainer->host_memory, sizeof *m);
    m->diffusion = (ns_diffusion){
        .vocabulary = vocabulary,
        .context = context_of(args->classifier),
        .candidates = (int)ns_config_int(config, "method.nesydm.candidates"),
        .samples = (int)ns_config_int(config, "method.nesydm.samples"),
        .rounds = (int)ns_config_int(config, "method.nesydm.rounds"),
        .beta = (float)ns_config_real(config, "method.nesydm.beta"),
        .concept_weight = (float)ns_config_real(config, "method.nesydm.concept_weight")};
    /* All of G's terms together then repay at most half of a missed label. */
    int terms = vocabulary->concepts * vocabulary->objects * (vocabulary->objects - 1) / 2;
    if (ns_config_bool(config, "method.nesydm.floor") && terms > 0)
        trainer->affinity_limit = m->diffusion.beta / (float)(2 * terms);
    if (args->validation && ns_config_bool(config, "method.nesydm.stability")) {
        ns_stability_open(&m->stability, vocabulary, args->validation, trainer->run->checkpoint,
                          &trainer->host_memory);
        trainer->on_validation = on_validation;
        trainer->job.prefers = is_steadier;
    }
    ns_trainer_add_phase(trainer, "nesydm", ns_job_steps(&trainer->job), loss);
}

const ns_method ns_nesydm_method = {
    .keys = keys, .samples = true, .declare = declare, .add_phases = add_phases};
