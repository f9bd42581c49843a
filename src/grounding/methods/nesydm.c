#include "grounding/methods/nesydm.h"

#include "core/memory.h"
#include "grounding/methods/diffusion.h"
#include "grounding/trainer.h"

#define MAX_CONTEXT_VALUES 1e8
#define MAX_TALLIES 1e7
#define ACCURATE_ENOUGH 0.9

/* The entropy of q itself, or of q given the label. */
typedef enum { ENTROPY_UNCONDITIONAL, ENTROPY_CONDITIONAL } entropy_kind;
#define ENTROPY_NAMES "unconditional, conditional"

typedef struct {
    int candidates, samples, test_samples, rounds;
    float beta, concept_weight, entropy_weight;
    entropy_kind entropy;
    bool floor;     /* EGP-Sampling cannot outweigh a label */
    bool stability; /* selects the epoch, in place of the label accuracy */
} nesydm_settings;

static const ns_key keys[] = {
    {"method.nesydm.candidates", NS_KEY_INT, "1024", .low = 1, .high = 1e6,
     .meaning = "Assignments drawn in each round of the labelled sampler."},
    {"method.nesydm.samples", NS_KEY_INT, "1024", .low = 2, .high = 1e6,
     .meaning = "Samples for the REINFORCE estimate of the label's gradient."},
    {"method.nesydm.test_samples", NS_KEY_INT, "1000", .low = 1, .high = 1e6,
     .meaning = "Samples for a prediction."},
    {"method.nesydm.rounds", NS_KEY_INT, "8", .low = 1, .high = 1000,
     .meaning = "Rounds of unmasking. With more slots than this, a round unmasks several."},
    {"method.nesydm.beta", NS_KEY_REAL, "10", .high = 1e6,
     .meaning = "β: a candidate weighs exp(−β · the parts of the label that it misses)."},
    {"method.nesydm.concept_weight", NS_KEY_REAL, "1.5e-6", .high = 1e6,
     .meaning = "γ_c, the weight of the concepts' unmasking loss."},
    {"method.nesydm.entropy_weight", NS_KEY_REAL, "1.6", .high = 1e6,
     .meaning = "γ_H, the weight of the entropy bonus."},
    {"method.nesydm.entropy", NS_KEY_CHOICE, "conditional", .choices = ENTROPY_NAMES,
     .meaning = "Whether the entropy of the bonus is conditional on the label."},
    {"method.nesydm.floor", NS_KEY_BOOL, .default_value = "true",
     .meaning = "Limits EGP's weights in the sampler, so that together they repay at most half of "
                "a missed label."},
    {"method.nesydm.stability", NS_KEY_BOOL, .default_value = "true",
     .meaning = "Keeps the epoch at which the fewest validation examples changed their symbols, "
                "averaged over five epochs, among those with 90% of the best label accuracy."},
    {0},
};

static void read_settings(void *settings, const ns_config *config)
{
    *(nesydm_settings *)settings = (nesydm_settings){
        .candidates = (int)ns_config_int(config, "method.nesydm.candidates"),
        .samples = (int)ns_config_int(config, "method.nesydm.samples"),
        .test_samples = (int)ns_config_int(config, "method.nesydm.test_samples"),
        .rounds = (int)ns_config_int(config, "method.nesydm.rounds"),
        .beta = (float)ns_config_real(config, "method.nesydm.beta"),
        .concept_weight = (float)ns_config_real(config, "method.nesydm.concept_weight"),
        .entropy_weight = (float)ns_config_real(config, "method.nesydm.entropy_weight"),
        .entropy = (entropy_kind)ns_config_choice(config, "method.nesydm.entropy"),
        .floor = ns_config_bool(config, "method.nesydm.floor"),
        .stability = ns_config_bool(config, "method.nesydm.stability")};
}

void ns_stability_open(ns_stability *s, const ns_vocabulary *vocabulary, const ns_split *validation,
                       ns_checkpoint *checkpoint, ns_arena *host_memory)
{
    int64_t count = validation->examples * vocabulary->objects * vocabulary->concepts;
    *s = (ns_stability){vocabulary, validation,
                        .predicted = ns_arena_take(host_memory, (size_t)count * sizeof(int32_t))};
    for (int64_t at = 0; at < count; at++)
        s->predicted[at] = NS_UNKNOWN;
    for (int age = 0; age < NS_STABILITY_WINDOW; age++)
        s->history.changes[age] = 1;
    ns_checkpoint_track(checkpoint, "stability", "predicted", NS_ON_HOST, NS_I32, count,
                        s->predicted);
    ns_checkpoint_track(checkpoint, "stability", "history", NS_ON_HOST, NS_F64,
                        sizeof s->history / sizeof(double), &s->history);
}

static bool update_object(ns_stability *s, const ns_predictions *predictions, int64_t instance)
{
    const ns_vocabulary *vocabulary = s->vocabulary;
    const float *log_q = ns_instance_log_probs(predictions, vocabulary, s->validation, instance);
    int32_t *predicted = s->predicted + instance * vocabulary->concepts;
    bool changed = false;
    for (int c = 0; c < vocabulary->concepts; log_q += vocabulary->sizes[c++]) {
        int32_t value = ns_argmax(log_q, vocabulary->sizes[c]);
        changed |= value != predicted[c];
        predicted[c] = value;
    }
    return changed;
}

void ns_stability_observe(ns_stability *s, const ns_predictions *predictions)
{
    int objects = s->vocabulary->objects;
    int64_t changes = 0;
    for (int64_t example = 0; example < s->validation->examples; example++) {
        bool changed = false;
        for (int64_t at = example * objects; at < (example + 1) * objects; at++)
            changed |=
                s->validation->image_of[at] != NS_PADDING && update_object(s, predictions, at);
        changes += changed;
    }
    for (int age = NS_STABILITY_WINDOW - 1; age > 0; age--)
        s->history.changes[age] = s->history.changes[age - 1];
    s->history.changes[0] = (double)changes / (double)s->validation->examples;
}

bool ns_stability_prefers(ns_stability *s, ns_validation now, const ns_validation *kept)
{
    double change = 0;
    for (int age = 0; age < NS_STABILITY_WINDOW; age++)
        change += s->history.changes[age] / NS_STABILITY_WINDOW;
    s->history.best_accuracy = fmax(s->history.best_accuracy, now.accuracy);
    double least = ACCURATE_ENOUGH * s->history.best_accuracy;
    /* The margin keeps the order of a sum from breaking a tie. */
    bool better = !kept || (now.accuracy >= least &&
                            (kept->accuracy < least || change < s->history.kept_change - 1e-12));
    if (better)
        s->history.kept_change = change;
    return better;
}

typedef struct {
    ns_diffusion diffusion;
    ns_stability stability;
} nesydm_state;

static ns_tensor *context_of(const ns_classifier *classifier)
{
    return &classifier->net.params.list[classifier->own_weights].tensor;
}

/* The context's weights belong to the output layer, and start like its others. */
static ns_status declare(ns_classifier *classifier, ns_error *err)
{
    NS_TRY(ns_classifier_add_layers(classifier, err));
    const ns_knowledge *knowledge = classifier->knowledge;
    int width = knowledge->diagram.width;
    if ((double)width * fmax(ns_classifier_values(classifier), knowledge->vocabulary.objects) >
        MAX_CONTEXT_VALUES)
        return ns_config_fail(classifier->settings->config, "method.name", err,
                              "an example's slots have %d values together, too many for nesydm",
                              width);
    if ((double)width * knowledge->reasoner.program.check_count > MAX_TALLIES)
        return ns_config_fail(classifier->settings->config, "method.name", err,
                              "%d values in %d parts of the label are too many for nesydm", width,
                              knowledge->reasoner.program.check_count);
    ns_net *net = &classifier->net;
    classifier->own_weights =
        ns_params_declare(&net->params, ns_format("context"),
                          (ns_shape){2, {width, ns_classifier_values(classifier)}},
                          net->params.list[net->layers[net->count - 1].weight].spread);
    return NS_OK;
}

static void loss(ns_trainer *trainer, ns_tape *tape, const ns_batch *batch NS_UNUSED,
                 const ns_concept_log_probs *log_probs)
{
    const nesydm_settings *own = trainer->settings->method_settings;
    const nesydm_state *state = trainer->state;
    ns_diffusion_loss(tape, log_probs, &state->diffusion);
    ns_entropy_loss(tape, log_probs, own->entropy == ENTROPY_CONDITIONAL, own->entropy_weight);
}

static bool selects_by_stability(const ns_trainer *trainer)
{
    const nesydm_settings *own = trainer->settings->method_settings;
    return own->stability && trainer->args.validation;
}

static void add_phases(ns_trainer *trainer)
{
    const nesydm_settings *own = trainer->settings->method_settings;
    const ns_vocabulary *vocabulary = trainer->vocabulary;
    nesydm_state *state = trainer->state;
    state->diffusion = (ns_diffusion){.vocabulary = vocabulary,
                                      .context = context_of(trainer->args.classifier),
                                      .candidates = own->candidates,
                                      .samples = own->samples,
                                      .rounds = own->rounds,
                                      .beta = own->beta,
                                      .concept_weight = own->concept_weight};
    /* All pairs of G (kernels/grounding/egp.h) together then gain at most β / 2, half of what a
     * missed label costs. The paper has no such limit. */
    int pairs = vocabulary->concepts * vocabulary->objects * (vocabulary->objects - 1) / 2;
    if (own->floor && pairs > 0)
        trainer->affinity_limit = own->beta / (float)(2 * pairs);
    if (selects_by_stability(trainer))
        ns_stability_open(&state->stability, vocabulary, trainer->args.validation,
                          trainer->run->checkpoint, &trainer->host_memory);
    ns_trainer_add_phase(trainer, "nesydm", ns_job_steps(&trainer->job), NULL, loss);
}

static void predict_by_sampling(const ns_classifier *classifier, const ns_context *context,
                                const ns_split *split, ns_predictions *predictions)
{
    const nesydm_settings *own = classifier->settings->method_settings;
    ns_diffusion_predict(classifier->knowledge, context_of(classifier), own->test_samples, context,
                         split, predictions);
}

static void observe_stability(ns_trainer *trainer, const ns_predictions *predictions)
{
    ns_stability_observe(&((nesydm_state *)trainer->state)->stability, predictions);
}

static bool is_more_stable(ns_trainer *trainer, ns_validation now, const ns_validation *kept)
{
    return ns_stability_prefers(&((nesydm_state *)trainer->state)->stability, now, kept);
}

const ns_method ns_nesydm_method = {
    .name = "nesydm",
    .keys = keys,
    .settings_size = sizeof(nesydm_settings),
    .state_size = sizeof(nesydm_state),
    .has_sampler = true,
    .read_settings = read_settings,
    .declare = declare,
    .add_phases = add_phases,
    .selects_epoch = selects_by_stability,
    .refine = predict_by_sampling,
    .on_validation = observe_stability,
    .prefers = is_more_stable,
};
