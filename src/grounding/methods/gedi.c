#include "grounding/methods/gedi.h"

#include "core/memory.h"
#include "grounding/trainer.h"

#define RESTART 0.05f
#define MAX_BUFFER_VALUES 2e9

typedef struct {
    float generative_weight, invariance_weight, prior_weight, energy_weight;
    bool summed;               /* uniformity is a sum over a concept's values, not a mean */
    const ns_int_table *prior; /* a count for each value of each concept; none for equal ones */
    int64_t buffer;
    int steps; /* Langevin steps in a training step */
    float step_size, step_noise;
    ns_augmentation augmentation;
} gedi_settings;

static const ns_key keys[] = {
    {"method.gedi.generative_weight", NS_KEY_REAL, "1", .high = 1e6,
     .meaning = "The weight of the energy model's loss, mean f(x⁻) − mean f(x), where f is the "
                "log-density and x⁻ a negative sample."},
    {"method.gedi.invariance_weight", NS_KEY_REAL, "0.05", .high = 1e6, .former = "1",
     .meaning = "The weight of the cross-entropy between the predictions for a picture and for its "
                "augmented copy. It is β/2, where the authors' β is 0.1."},
    {"method.gedi.prior_weight", NS_KEY_REAL, "0.5", .high = 1e6, .former = "1",
     .meaning = "The weight of uniformity: the cross-entropy between the prior and the global "
                "batch's mean prediction q."},
    {"method.gedi.summed", NS_KEY_BOOL, "true", .former = "false",
     .meaning = "Multiplies the uniformity term by the concept's number of values, which under a "
                "uniform prior gives −Σ ln mean q."},
    {"method.gedi.energy_weight", NS_KEY_REAL, "0.001", .high = 1e6,
     .meaning = "The weight of the regulariser mean f(x)² + mean f(x⁻)²."},
    {"method.gedi.prior", NS_KEY_LIST, "[]", .low = 1, .high = 1e9,
     .meaning = "The prior, as a count for each value of each concept. Empty: uniform, which is "
                "wrong for unbalanced values."},
    {"method.gedi.buffer", NS_KEY_INT, "10000", .low = 1, .high = 1e8,
     .meaning = "The size of the replay buffer of persistent chains, and at least a batch's "
                "pictures. They are part of the checkpoint."},
    {"method.gedi.steps", NS_KEY_INT, "20", .high = 1e4,
     .meaning = "Langevin steps before a gradient step."},
    {"method.gedi.step_size", NS_KEY_REAL, "1", .high = 1e6,
     .meaning = "A Langevin step's factor on ∇f."},
    {"method.gedi.step_noise", NS_KEY_REAL, "0.01", .high = 1,
     .meaning = "The noise of a Langevin step."},
    {"method.gedi.shift", NS_KEY_INT, "2", .high = 1000,
     .meaning = "The augmented copy moves by up to this many pixels."},
    {"method.gedi.noise", NS_KEY_REAL, "0.03", .high = 1,
     .meaning = "The standard deviation of the augmented copy's noise."},
    {0},
};

static void read_settings(void *settings, const ns_config *config)
{
    *(gedi_settings *)settings = (gedi_settings){
        .generative_weight = (float)ns_config_real(config, "method.gedi.generative_weight"),
        .invariance_weight = (float)ns_config_real(config, "method.gedi.invariance_weight"),
        .prior_weight = (float)ns_config_real(config, "method.gedi.prior_weight"),
        .energy_weight = (float)ns_config_real(config, "method.gedi.energy_weight"),
        .summed = ns_config_bool(config, "method.gedi.summed"),
        .prior = ns_config_table(config, "method.gedi.prior"),
        .buffer = ns_config_int(config, "method.gedi.buffer"),
        .steps = (int)ns_config_int(config, "method.gedi.steps"),
        .step_size = (float)ns_config_real(config, "method.gedi.step_size"),
        .step_noise = (float)ns_config_real(config, "method.gedi.step_noise"),
        .augmentation = {.shift = (int)ns_config_int(config, "method.gedi.shift"),
                         .noise = (float)ns_config_real(config, "method.gedi.noise")}};
}

void ns_energy_loss(ns_tape *tape, const ns_classifier_output *output, const int32_t *first,
                    int concepts, float linear, float square)
{
    int64_t rows = ns_rows(output->logits);
    float *loss = NS_TAPE_TAKE(tape, float, rows);
    float *grad = NS_TAPE_TAKE(tape, float, ns_shape_count(output->logits->shape));
    NS_LAUNCH(tape->backend, energy_loss, rows, 1, tape->step, output->owners, first, concepts,
              linear, square, output->logits->data, loss, grad);
    ns_tape_add_loss(tape, NS_METER_MAIN, loss, rows, output->logits, grad);
}

void ns_invariance_loss(ns_tape *tape, ns_tensor *log_q, ns_tensor *augmented_log_q,
                        const int32_t *owners, float weight)
{
    int64_t count = ns_shape_count(log_q->shape);
    float *loss = NS_TAPE_TAKE(tape, float, count), *grad = NS_TAPE_TAKE(tape, float, count);
    NS_LAUNCH(tape->backend, invariance_loss, ns_rows(log_q), ns_columns(log_q), tape->step, owners,
              weight, log_q->data, augmented_log_q->data, loss, grad);
    ns_tape_add_loss(tape, NS_METER_MAIN, loss, count, log_q, grad);
    ns_tape_add_grad(tape, augmented_log_q, loss);
}

void ns_negatives_open(ns_negatives *n, ns_checkpoint *checkpoint, uint64_t key)
{
    int64_t values = n->count * ns_values_per_image(&n->classifier->like);
    float *noise = NS_NEW(float, values);
    ns_random random = {ns_subkey(key, NS_FOR_NEGATIVES), 0};
    for (int64_t at = 0; at < values; at++)
        noise[at] = ns_random_unit(&random);
    n->buffer = ns_device_copy(n->device_memory, noise, (size_t)values * sizeof *noise);
    free(noise);
    ns_checkpoint_track(checkpoint, "negatives", "buffer", NS_ON_DEVICE, NS_F32, values, n->buffer);
    n->probe = ns_tape_new(n->device_memory->allocator.owner, NULL,
                           ns_device_filled(n->device_memory, 0, NS_METERS * sizeof(float)));
}

void ns_negatives_close(ns_negatives *negatives)
{
    ns_tape_free(&negatives->probe);
}

/* Where the step's chains first..first + count − 1 lie in the buffer. */
static const int32_t *find_places(const ns_negatives *n, ns_tape *tape, const ns_step_plan *plan,
                                  int64_t first, int64_t count)
{
    int32_t *places = ns_arena_take(&tape->host_memory, (size_t)count * sizeof *places);
    for (int64_t at = 0; at < count; at++)
        places[at] = first + at < plan->images
                         ? (int32_t)((plan->step * n->stride + first + at) % n->count)
                         : NS_PADDING;
    return ns_device_copy(&tape->device_memory, places, (size_t)count * sizeof *places);
}

static void run_chains(ns_negatives *n, const ns_classifier_output *start, const uint64_t *row_keys)
{
    ns_tensor *x = start->pixels;
    for (int step = 0; step < n->steps; step++) {
        ns_tape_restart(&n->probe, NS_TAPE_INPUT_GRAD);
        ns_tensor input = {.shape = x->shape, .data = x->data, .needs_grad = true};
        ns_classifier_output output = {.pixels = &input, .owners = start->owners};
        ns_classifier_forward(n->classifier, &n->probe, &output);
        ns_energy_loss(&n->probe, &output, n->first, n->classifier->knowledge->vocabulary.concepts,
                       1, 0);
        ns_tape_backward(&n->probe);
        NS_LAUNCH(n->probe.backend, langevin_step, ns_rows(x), ns_columns(x), input.grad, row_keys,
                  ns_subkey(NS_FOR_NEGATIVES, (uint64_t)step), n->step_size, n->noise, x->data);
    }
}

static void store_chains(ns_negatives *n, ns_tape *tape, const ns_batch *batch, int64_t rows,
                         int size)
{
    size_t bytes = (size_t)(batch->micro_steps * rows * size) * sizeof(float);
    ns_tape_timer_switch(tape, NS_TIME_EXCHANGE);
    n->comm->all_gather(n->comm, n->moved, bytes);
    ns_tape_timer_switch(tape, NS_TIME_COMPUTE);
    if (batch->exchanged)
        ns_count_all_gather(batch->exchanged, n->comm, bytes);
    int64_t all = rows * batch->micro_steps * n->comm->size;
    NS_LAUNCH(tape->backend, keep_negatives, all, size, n->moved,
              find_places(n, tape, batch->plan, 0, all), size, n->buffer);
}

ns_classifier_output ns_negatives_draw(ns_negatives *n, ns_tape *tape, const ns_batch *batch)
{
    const ns_image_set *like = &n->classifier->like;
    int size = ns_values_per_image(like), shares = n->comm->size * batch->micro_steps;
    int64_t share = (int64_t)n->comm->rank * batch->micro_steps + batch->micro_step;
    /* Where the number of images varies, the rows come in few sizes. */
    int64_t most = ns_ceil_div(n->stride, shares), unit = ns_ceil_div(most, 8);
    int64_t rows = NS_MIN(most, unit * ns_ceil_div(batch->plan->images, unit * shares));
    if (!n->moved)
        n->moved = ns_arena_take(n->device_memory, (size_t)(shares * most * size) * sizeof(float));

    uint64_t *row_keys = ns_arena_take(&tape->host_memory, (size_t)rows * sizeof *row_keys);
    for (int64_t row = 0; row < rows; row++)
        row_keys[row] = ns_subkey(ns_subkey(batch->plan->state.key, NS_FOR_NEGATIVES),
                                  (uint64_t)(share * rows + row));
    tape->row_keys =
        ns_device_copy(&tape->device_memory, row_keys, (size_t)rows * sizeof *row_keys);
    ns_classifier_output output = {.owners = find_places(n, tape, batch->plan, share * rows, rows)};
    output.pixels = ns_tape_tensor(
        tape, (ns_shape){4, {rows, like->height, like->width, like->channels}}, false);
    NS_LAUNCH(tape->backend, draw_negatives, rows, size, n->buffer, output.owners, tape->row_keys,
              size, n->restart, output.pixels->data);
    run_chains(n, &output, tape->row_keys);
    tape->backend->copy(tape->backend, n->moved + share * rows * size, output.pixels->data,
                        (size_t)(rows * size) * sizeof(float));
    if (batch->micro_step == batch->micro_steps - 1)
        store_chains(n, tape, batch, rows, size);
    return output;
}

static int64_t step_images(const ns_trainer_args *args)
{
    return NS_MIN(args->classifier->settings->training.loop.batch, args->train->examples) *
           args->classifier->knowledge->vocabulary.objects;
}

static int64_t buffer_images(const ns_trainer_args *args)
{
    const gedi_settings *own = args->classifier->settings->method_settings;
    return NS_MAX(own->buffer, step_images(args));
}

static ns_status check(const ns_trainer_args *args, ns_error *err)
{
    const ns_classifier *classifier = args->classifier;
    const ns_config *config = classifier->settings->config;
    const gedi_settings *own = classifier->settings->method_settings;
    NS_TRY(ns_classifier_needs_images(classifier, err));
    int given = own->prior->columns;
    if (given > 0 && given != ns_classifier_values(classifier))
        return ns_config_fail(config, "method.gedi.prior", err,
                              "expected %d counts, one for each value of each concept",
                              ns_classifier_values(classifier));
    if (ns_classifier_has_backbone(classifier))
        return ns_config_fail(
            config, ns_backbone_key(&classifier->settings->model), err,
            "gedi needs gradients of the pixels, which a pretrained backbone does not give");
    if ((double)buffer_images(args) * ns_values_per_image(&classifier->like) > MAX_BUFFER_VALUES)
        return ns_config_fail(config, "method.gedi.buffer", err,
                              "its pictures, or a batch's, have more than %g values together",
                              MAX_BUFFER_VALUES);
    return NS_OK;
}

/* A concept's prior adds up to 1, or for a sum to its number of values. */
static const float *upload_prior(ns_trainer *trainer)
{
    const gedi_settings *own = trainer->settings->method_settings;
    const ns_vocabulary *vocabulary = trainer->vocabulary;
    const ns_int_table *counts = own->prior;
    size_t bytes = (size_t)ns_classifier_values(trainer->args.classifier) * sizeof(float);
    float *prior = ns_arena_take(&trainer->host_memory, bytes);
    for (int c = 0, first = 0; c < vocabulary->concepts; first += vocabulary->sizes[c++]) {
        float total = 0;
        for (int at = first; at < first + vocabulary->sizes[c]; at++)
            total += prior[at] = counts->columns ? (float)counts->values[at] : 1;
        if (own->summed)
            total /= (float)vocabulary->sizes[c];
        for (int at = first; at < first + vocabulary->sizes[c]; at++)
            prior[at] /= total;
    }
    return ns_device_copy(&trainer->device_memory, prior, bytes);
}

static void add_invariance(const ns_classifier *classifier, ns_tape *tape,
                           const ns_classifier_output *real)
{
    const gedi_settings *own = classifier->settings->method_settings;
    ns_classifier_output augmented = {
        .pixels = ns_augment(tape, real->pixels, own->augmentation, 0), .owners = real->owners};
    ns_classifier_forward(classifier, tape, &augmented);
    const ns_vocabulary *vocabulary = &classifier->knowledge->vocabulary;
    ns_tensor *log_q = ns_joined_log_probs(tape, vocabulary, real->logits);
    ns_invariance_loss(tape, log_q, ns_joined_log_probs(tape, vocabulary, augmented.logits),
                       real->owners, own->invariance_weight);
}

static void loss(ns_trainer *trainer, ns_tape *tape, const ns_batch *batch,
                 const ns_concept_log_probs *log_probs)
{
    const gedi_settings *own = trainer->settings->method_settings;
    const ns_classifier *classifier = trainer->args.classifier;
    ns_negatives *negatives = trainer->state;
    ns_semantic_loss(tape, log_probs);
    ns_batch_mean_loss(&trainer->mean, tape, batch, log_probs);
    add_invariance(classifier, tape, &trainer->output);

    ns_classifier_output drawn = ns_negatives_draw(negatives, tape, batch);
    ns_classifier_forward(classifier, tape, &drawn);
    int concepts = trainer->vocabulary->concepts;
    float linear = own->generative_weight, square = own->energy_weight;
    ns_energy_loss(tape, &trainer->output, negatives->first, concepts, -linear, square);
    ns_energy_loss(tape, &drawn, negatives->first, concepts, linear, square);
}

static void add_phases(ns_trainer *trainer)
{
    const gedi_settings *own = trainer->settings->method_settings;
    const ns_trainer_args *args = &trainer->args;
    ns_negatives *negatives = trainer->state;
    *negatives = (ns_negatives){.classifier = args->classifier,
                                .first = trainer->logic.diagram.slot_first,
                                .comm = trainer->run->context->device,
                                .count = buffer_images(args),
                                .stride = step_images(args),
                                .steps = own->steps,
                                .step_size = own->step_size,
                                .noise = own->step_noise,
                                .restart = RESTART,
                                .device_memory = &trainer->device_memory};
    ns_negatives_open(negatives, trainer->run->checkpoint, trainer->job.key);
    ns_trainer_add_mean(trainer, ns_classifier_values(args->classifier), upload_prior(trainer),
                        own->prior_weight);
    ns_trainer_add_phase(trainer, "gedi", ns_job_steps(&trainer->job), NULL, loss);
}

static void close_negatives(ns_trainer *trainer)
{
    ns_negatives_close(trainer->state);
}

const ns_method ns_gedi_method = {
    .name = "gedi",
    .keys = keys,
    .settings_size = sizeof(gedi_settings),
    .state_size = sizeof(ns_negatives),
    .read_settings = read_settings,
    .check = check,
    .add_phases = add_phases,
    .end = close_negatives,
};
