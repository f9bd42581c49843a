/* In the style of GEDI (Sansone and Manhaeve, TMLR 2025), whose source we could not read. With the
 * log-density f of kernels/grounding/energy.h, negatives x⁻ and an augmented copy x′:
 *
 *     L = −ln P(label) + λ_gen (mean f(x⁻) − mean f(x)) − λ_inv mean Σ q(x′) ln q(x)
 *         − λ_prior Σ prior · ln mean q + λ_energy (mean f(x)² + mean f(x⁻)²) */
#include "core/memory.h"
#include "grounding/method.h"
#include "grounding/methods/negatives.h"

#define RESTART 0.05f
#define MAX_BUFFER_VALUES 2e9

static const ns_key keys[] = {
    {"method.gedi.generative_weight", NS_KEY_REAL, "1", .high = 1e6},
    {"method.gedi.invariance_weight", NS_KEY_REAL, "1", .high = 1e6},
    {"method.gedi.prior_weight", NS_KEY_REAL, "1", .high = 1e6},
    {"method.gedi.energy_weight", NS_KEY_REAL, "0.001", .high = 1e6},
    {"method.gedi.prior", NS_KEY_LIST, "[]", .low = 1, .high = 1e9},
    {"method.gedi.buffer", NS_KEY_INT, "10000", .low = 1, .high = 1e8},
    {"method.gedi.steps", NS_KEY_INT, "20", .high = 1e4},
    {"method.gedi.step_size", NS_KEY_REAL, "1", .high = 1e6},
    {"method.gedi.step_noise", NS_KEY_REAL, "0.01", .high = 1},
    {"method.gedi.shift", NS_KEY_INT, "2", .high = 1000},
    {"method.gedi.noise", NS_KEY_REAL, "0.03", .high = 1},
    {0},
};

static float setting(const ns_config *config, const char *name)
{
    char key[64];
    snprintf(key, sizeof key, "method.gedi.%s", name);
    return (float)ns_config_real(config, key);
}

static int64_t step_images(const ns_classifier *classifier, const ns_split *train)
{
    return NS_MIN(ns_config_int(classifier->config, "train.batch"), train->examples) *
           classifier->knowledge->vocabulary.objects;
}

static int64_t buffer_images(const ns_classifier *classifier, const ns_split *train)
{
    return NS_MAX(ns_config_int(classifier->config, "method.gedi.buffer"),
                  step_images(classifier, train));
}

static ns_status check(const ns_classifier *classifier, const ns_split *train, ns_error *err)
{
    const ns_config *config = classifier->config;
    NS_TRY(ns_classifier_needs_images(classifier, err));
    int given = ns_config_table(config, "method.gedi.prior")->columns;
    if (given > 0 && given != ns_classifier_values(classifier))
        return ns_config_fail(config, "method.gedi.prior", err,
                              "expected %d counts, one for each value of each concept",
                              ns_classifier_values(classifier));
    if (ns_classifier_has_backbone(classifier))
        return ns_config_fail(
            config, ns_backbone_key(config), err,
            "gedi needs gradients of the pixels, which a pretrained backbone does not give");
    if ((double)buffer_images(classifier, train) * ns_values_per_image(&classifier->like) >
        MAX_BUFFER_VALUES)
        return ns_config_fail(config, "method.gedi.buffer", err,
                              "its pictures, or a batch's, have more than %g values together",
                              MAX_BUFFER_VALUES);
    return NS_OK;
}

static const float *upload_prior(ns_trainer *trainer)
{
    const ns_vocabulary *vocabulary = &trainer->args.knowledge->vocabulary;
    const ns_int_table *counts = ns_config_table(trainer->args.config, "method.gedi.prior");
    size_t bytes = (size_t)ns_classifier_values(trainer->args.classifier) * sizeof(float);
    float *prior = ns_arena_take(&trainer->host_memory, bytes);
    for (int c = 0, first = 0; c < vocabulary->concepts; first += vocabulary->sizes[c++]) {
        float total = 0;
        for (int at = first; at < first + vocabulary->sizes[c]; at++)
            total += prior[at] = counts->columns ? (float)counts->values[at] : 1;
        for (int at = first; at < first + vocabulary->sizes[c]; at++)
            prior[at] /= total;
    }
    return ns_device_copy(&trainer->device_memory, prior, bytes);
}

static void add_invariance(const ns_classifier *classifier, ns_tape *tape,
                           const ns_classifier_output *real)
{
    const ns_config *config = classifier->config;
    ns_augmentation ranges = {.shift = (int)ns_config_int(config, "method.gedi.shift"),
                              .noise = setting(config, "noise")};
    ns_classifier_output changed = {.pixels = ns_augment(tape, real->pixels, ranges, 0),
                                    .owners = real->owners};
    classifier->forward(classifier, tape, &changed);
    const ns_vocabulary *vocabulary = &classifier->knowledge->vocabulary;
    ns_tensor *log_q = ns_joined_log_probs(tape, vocabulary, real->logits);
    ns_invariance_loss(tape, log_q, ns_joined_log_probs(tape, vocabulary, changed.logits),
                       real->owners, setting(config, "invariance_weight"));
}

static void loss(void *self, ns_tape *tape, const ns_batch *batch)
{
    ns_trainer *trainer = self;
    const ns_classifier *classifier = trainer->args.classifier;
    ns_negatives *negatives = trainer->method;
    ns_concept_log_probs log_probs = ns_trainer_forward(trainer, tape, batch);
    ns_semantic_loss(tape, &log_probs);
    ns_batch_mean_loss(&trainer->mean, tape, batch, &log_probs);
    add_invariance(classifier, tape, &trainer->output);

    ns_classifier_output fantasy = ns_negatives_draw(negatives, tape, batch);
    classifier->forward(classifier, tape, &fantasy);
    int concepts = classifier->knowledge->vocabulary.concepts;
    float linear = setting(classifier->config, "generative_weight");
    float square = setting(classifier->config, "energy_weight");
    ns_energy_loss(tape, &trainer->output, negatives->first, concepts, -linear, square);
    ns_energy_loss(tape, &fantasy, negatives->first, concepts, linear, square);
}

static void close_negatives(ns_trainer *trainer)
{
    ns_negatives_close(trainer->method);
}

static void add_phases(ns_trainer *trainer)
{
    const ns_trainer_args *args = &trainer->args;
    const ns_config *config = args->config;
    ns_negatives *negatives = trainer->method =
        ns_arena_take(&trainer->host_memory, sizeof *negatives);
    *negatives = (ns_negatives){.classifier = args->classifier,
                                .first = trainer->logic.diagram.slot_first,
                                .comm = trainer->run->context->device,
                                .count = buffer_images(args->classifier, args->train),
                                .stride = step_images(args->classifier, args->train),
                                .steps = (int)ns_config_int(config, "method.gedi.steps"),
                                .step_size = setting(config, "step_size"),
                                .noise = setting(config, "step_noise"),
                                .restart = RESTART,
                                .device_memory = &trainer->device_memory};
    ns_negatives_open(negatives, trainer->run->checkpoint, trainer->job.key);
    trainer->end = close_negatives;
    ns_trainer_add_mean(trainer, ns_classifier_values(args->classifier), upload_prior(trainer),
                        setting(config, "prior_weight"));
    ns_trainer_add_phase(trainer, "gedi", ns_job_steps(&trainer->job), loss);
}

const ns_method ns_gedi_method = {.keys = keys, .check = check, .add_phases = add_phases};
