#include "grounding/trainer.h"

#include <assert.h>

#include "core/memory.h"
#include "grounding/eval/score.h"
#include "grounding/method.h"
#include "grounding/task.h"

#define USUAL_EPOCHS 20
/* A small data set gets more, until it has had either of these. */
#define ENOUGH_STEPS 300
#define ENOUGH_IMAGES 150000

const ns_key ns_egp_keys[] = {
    {"egp.mode", NS_KEY_CHOICE, "direct", .choices = "direct, pm, off, sampling"},
    {"egp.weight", NS_KEY_REAL, "1", .high = 1e6, .former = "1"},
    {"egp.exchange", NS_KEY_CHOICE, "global", .choices = "global, local"},
    {"egp.align", NS_KEY_BOOL, .default_value = "true"},
    {"egp.warm_start", NS_KEY_REAL, "0.2", .high = 1},
    {"egp.blind_warm_start", NS_KEY_REAL, "0.9", .high = 1, .former = "0"},
    {"egp.fade_by", NS_KEY_REAL, "0.5", .high = 1},
    {"egp.naming_budget", NS_KEY_INT, "50000000", .low = 1, .high = 1e15},
    {"egp.trace", NS_KEY_BOOL, .default_value = "false"},
    {"train.epochs", NS_KEY_INT, "0", .high = 1e7, .former = "20"},
    {"train.schedule", NS_KEY_CHOICE, "cosine", .choices = NS_SCHEDULE_NAMES, .former = "constant"},
    {"train.init", NS_KEY_PATH, .default_value = "", .former = ""},
    {"train.concept_weight", NS_KEY_REAL, "1", .high = 1e6},
    {0},
};

ns_egp_mode ns_egp_mode_of(const ns_config *config)
{
    return (ns_egp_mode)ns_config_choice(config, "egp.mode");
}

ns_loop_settings ns_classifier_loop_settings(const ns_config *config, const ns_split *train,
                                             const ns_vocabulary *vocabulary)
{
    ns_loop_settings settings = ns_loop_settings_from(config);
    if (settings.epochs > 0)
        return settings;
    int64_t epochs = NS_MIN(ns_ceil_div(ENOUGH_STEPS, ns_ceil_div(train->examples, settings.batch)),
                            ns_ceil_div(ENOUGH_IMAGES, train->examples * vocabulary->objects));
    settings.epochs = (int)NS_MAX(USUAL_EPOCHS, epochs);
    /* What is counted in epochs stretches with them. */
    settings.patience = (int)((int64_t)settings.patience * settings.epochs / USUAL_EPOCHS);
    settings.lr_decay = pow(settings.lr_decay, (double)USUAL_EPOCHS / settings.epochs);
    return settings;
}

static bool has_egp_loss(const ns_trainer *trainer)
{
    return trainer->egp == NS_EGP_DIRECT || trainer->egp == NS_EGP_PM;
}

static int64_t count_images(const ns_feed *feed, const int32_t *examples, int count)
{
    int64_t images = 0;
    for (int i = 0; i < count; i++)
        images += ns_feed_objects(feed, examples[i]);
    return images;
}

void ns_trainer_plan(void *trainer, ns_step_plan *plan)
{
    ns_trainer *self = trainer;
    double weight = self->egp_weight;
    if (self->args.egp_rises && plan->step < self->method_first_step)
        weight *= (double)(plan->step + 1) / (double)self->method_first_step;
    int64_t fade_steps = self->fade_end_step - self->method_first_step;
    if (self->fade_end_step > 0 && plan->step >= self->method_first_step)
        weight *= plan->step < self->fade_end_step
                      ? (double)(self->fade_end_step - plan->step) / (double)fade_steps
                      : 0;
    plan->images = count_images(&self->feed, plan->global_examples, plan->global_count);
    plan->state.entity_scale = 1.0f / (float)plan->images;
    self->epoch = plan->epoch;
    self->egp = weight > 0 ? ns_egp_mode_of(self->args.config) : NS_EGP_OFF;
    if (has_egp_loss(self) && !plan->learn)
        self->egp = NS_EGP_OFF;
    if (has_egp_loss(self))
        ns_egp_loss_plan(self->egp_losses, weight,
                         count_images(&self->feed, plan->shard, plan->shard_rows), plan);
    if (self->egp == NS_EGP_SAMPLING)
        plan->state.egp_scale = (float)weight;
    plan->prepass = has_egp_loss(self) || self->mean.sums;
    if (self->plan_aux_loss)
        self->plan_aux_loss(self, plan);
}

/* *log_q gets ln q of each concept, [rows · objects][its values]; 0 for an absent object. */
static ns_concept_log_probs classify(ns_trainer *trainer, ns_tape *tape, const ns_batch *batch,
                                     bool deposit, ns_tensor ***log_q)
{
    const ns_classifier *classifier = trainer->args.classifier;
    const ns_vocabulary *vocabulary = &trainer->args.knowledge->vocabulary;
    ns_instances instances =
        ns_feed_load(tape, &trainer->feed, batch->examples, batch->host_examples, batch->rows);
    trainer->output =
        (ns_classifier_output){instances.pixels, instances.owners, .examples = batch->examples};
    if (trainer->forward)
        trainer->forward(trainer, tape, batch);
    else
        classifier->forward(classifier, tape, &trainer->output);
    ns_tensor **parts = *log_q = ns_log_probs_by_concept(tape, vocabulary, trainer->output.logits);
    for (int c = 0; c < vocabulary->concepts; c++) {
        parts[c] = ns_spread_rows(tape, parts[c], instances.places);
        if (deposit && has_egp_loss(trainer))
            ns_egp_loss_deposit(&trainer->egp_losses[c], tape, batch, parts[c], instances.images);
    }
    ns_concept_log_probs log_probs = {trainer->logic, batch->rows,
                                      .log_q = ns_join_columns(tape, parts, vocabulary->concepts)};
    log_probs.logic.step = tape->step;
    log_probs.logic.examples = batch->examples;
    log_probs.logic.log_q = log_probs.log_q->data;
    if (deposit && trainer->mean.sums)
        ns_batch_mean_deposit(&trainer->mean, tape, batch, &log_probs);
    if (trainer->egp == NS_EGP_SAMPLING)
        log_probs.affinities =
            ns_egp_affinities(trainer->egp_losses, vocabulary, tape, instances.images, batch->rows,
                              trainer->affinity_limit);
    return log_probs;
}

static void prepass(void *trainer, ns_tape *tape, const ns_batch *batch)
{
    classify(trainer, tape, batch, true, &(ns_tensor **){NULL});
}

ns_concept_log_probs ns_trainer_forward(ns_trainer *trainer, ns_tape *tape, const ns_batch *batch)
{
    ns_tensor **log_q;
    ns_concept_log_probs log_probs =
        classify(trainer, tape, batch, batch->micro_steps == 1, &log_q);
    for (int c = 0; has_egp_loss(trainer) && c < trainer->args.knowledge->vocabulary.concepts; c++)
        ns_egp_loss_forward(&trainer->egp_losses[c], tape, batch, log_q[c]);
    if (batch->micro_step == 0 && batch->plan->learn)
        ns_given_labels_loss(&trainer->given, trainer->args.classifier, trainer->run->context->host,
                             tape, batch->plan->step);
    if (trainer->aux_loss)
        trainer->aux_loss(trainer, tape, batch);
    return log_probs;
}

ns_concept_log_probs ns_trainer_with_prior(const ns_trainer *trainer, ns_tape *tape,
                                           ns_concept_log_probs log_probs)
{
    if (!trainer->log_priors)
        return log_probs;
    int width = trainer->logic.diagram.width;
    ns_tensor *sum = ns_tape_tensor(tape, log_probs.log_q->shape, log_probs.log_q->needs_grad);
    NS_LAUNCH(tape->backend, pick_rows, log_probs.rows, width, trainer->log_priors, width,
              log_probs.logic.examples, sum->data);
    log_probs.log_q = ns_add(tape, sum, log_probs.log_q);
    log_probs.logic.log_q = sum->data;
    return log_probs;
}

static void share_chains(void *trainer)
{
    ns_mcmc_chains_share(&((ns_trainer *)trainer)->chains);
}

ns_advance_chains_args ns_trainer_add_chains(ns_trainer *trainer, int chains)
{
    trainer->chains = ns_mcmc_chains_new(trainer->run, trainer->job.examples,
                                         chains * trainer->logic.diagram.slots,
                                         &trainer->host_memory, &trainer->device_memory);
    trainer->job.share_state = share_chains;
    return (ns_advance_chains_args){
        .dropped = (int)ns_config_int(trainer->args.config, "method.dropped_slots"),
        .start_informed = trainer->method_first_step > 0,
        .chains = chains,
        .assignments = trainer->chains.device};
}

void ns_trainer_add_mean(ns_trainer *trainer, int period, const float *prior, float weight)
{
    trainer->mean =
        (ns_batch_mean){trainer->run->context->device, period, prior, weight,
                        ns_arena_take(&trainer->device_memory, (size_t)period * sizeof(float))};
}

ns_phase *ns_trainer_add_phase(ns_trainer *trainer, const char *name, int64_t end_step,
                               void (*loss)(void *, ns_tape *, const ns_batch *))
{
    assert(trainer->phase_count < NS_MAX_PHASES);
    ns_phase *phase = &trainer->phases[trainer->phase_count++];
    *phase = (ns_phase){.name = trainer->args.name ? trainer->args.name : name,
                        .end_step = end_step,
                        .optimizer = ns_optimizer_settings_from(trainer->args.config),
                        .plan = ns_trainer_plan,
                        .prepass = prepass,
                        .loss = loss};
    return phase;
}

static void named_loss(void *self, ns_tape *tape, const ns_batch *batch)
{
    ns_trainer *trainer = self;
    ns_concept_log_probs log_probs = ns_trainer_forward(trainer, tape, batch);
    ns_assignment_loss(tape, &log_probs, trainer->named);
}

static void add_warm_start(ns_trainer *trainer)
{
    const ns_trainer_args *args = &trainer->args;
    double steps = (double)ns_job_steps(&trainer->job);
    size_t bytes = (size_t)args->train->examples * trainer->logic.diagram.slots * sizeof(int32_t);
    trainer->named = ns_device_copy(&trainer->device_memory, args->named, bytes);
    trainer->method_first_step = llround(steps * args->warm_start);
    trainer->fade_end_step = (int64_t)ceil(steps * ns_config_real(args->config, "egp.fade_by"));
    ns_trainer_add_phase(trainer, "named", trainer->method_first_step, named_loss)->no_early_stop =
        true;
}

static void add_egp_loss(ns_trainer *trainer)
{
    const ns_trainer_args *args = &trainer->args;
    const ns_context *context = trainer->run->context;
    bool local = strcmp(ns_config_text(args->config, "egp.exchange"), "local") == 0;
    trainer->egp_weight = args->egp_share * ns_config_real(args->config, "egp.weight");
    const ns_vocabulary *vocabulary = &args->knowledge->vocabulary;
    trainer->egp_losses = NS_NEW(ns_egp_loss, vocabulary->concepts);
    for (int c = 0; c < vocabulary->concepts; c++)
        trainer->egp_losses[c] = ns_egp_loss_new(
            context->backend, local ? ns_comm_solo() : context->device,
            ns_egp_mode_of(args->config) == NS_EGP_PM ? NS_EGP_FORM_PM : NS_EGP_FORM_DIRECT,
            &args->proxies[c], vocabulary->sizes[c]);
}

static void add_feeds(ns_trainer *trainer)
{
    const ns_trainer_args *args = &trainer->args;
    const ns_vocabulary *vocabulary = &args->knowledge->vocabulary;
    ns_split input = ns_classifier_input(args->classifier, args->train);
    trainer->feed = ns_feed_of_split(&input, vocabulary->objects, &trainer->device_memory);
    trainer->feed.shift = (int)ns_config_int(args->config, "train.shift");
    trainer->given =
        ns_given_labels_new(args->train, vocabulary, &trainer->feed,
                            (float)ns_config_real(args->config, "train.concept_weight"),
                            &trainer->host_memory, &trainer->device_memory);
    if (!trainer->feed.ragged)
        return;
    float *costs =
        ns_arena_take(&trainer->host_memory, (size_t)trainer->job.examples * sizeof *costs);
    for (int64_t example = 0; example < trainer->job.examples; example++)
        costs[example] = (float)ns_feed_objects(&trainer->feed, example);
    trainer->job.costs = costs;
}

static ns_validation validate(void *self)
{
    ns_trainer *trainer = self;
    const ns_trainer_args *args = &trainer->args;
    if (trainer->finalize)
        trainer->finalize(trainer);
    ns_predictions predictions =
        ns_classify(args->classifier, trainer->run->context, args->validation);
    ns_validation validation = ns_score_labels(args->knowledge, args->validation, &predictions);
    if (trainer->on_validation)
        trainer->on_validation(trainer, &predictions);
    ns_predictions_free(&predictions);
    if (args->observe && trainer->epoch >= 0)
        args->observe(args->observer, trainer->epoch,
                      trainer->chains.count > 0 ? &trainer->chains : NULL);
    return validation;
}

ns_status ns_train_classifier(const ns_trainer_args *args, ns_run *run, ns_job_result *result,
                              ns_error *err)
{
    const ns_diagram *diagram = &args->knowledge->diagram;
    int objects = args->knowledge->vocabulary.objects;
    ns_trainer trainer = {.args = *args,
                          .run = run,
                          .affinity_limit = INFINITY,
                          .epoch = -1,
                          .host_memory = ns_host_arena(),
                          .device_memory = ns_device_arena(run->context->backend)};
    trainer.job =
        (ns_job){.name = args->name ? args->name : "classifier",
                 .settings = ns_classifier_loop_settings(args->config, args->train,
                                                         &args->knowledge->vocabulary),
                 .examples = args->train->examples,
                 .images_per_example = objects,
                 .key = ns_subkey((uint64_t)ns_config_int(args->config, "seed"), NS_FOR_CLASSIFIER),
                 .params = &args->classifier->net.params,
                 .phases = trainer.phases,
                 .self = &trainer,
                 .validate = args->validation ? validate : NULL};
    add_feeds(&trainer);
    trainer.logic.diagram = ns_diagram_to_device(diagram, &trainer.device_memory);
    trainer.logic.labels =
        ns_device_copy(&trainer.device_memory, args->train->labels,
                       (size_t)args->train->examples * diagram->label_size * sizeof(int32_t));
    if (args->log_priors)
        trainer.log_priors =
            ns_device_copy(&trainer.device_memory, args->log_priors,
                           (size_t)args->train->examples * diagram->width * sizeof(float));
    if (args->proxies && ns_egp_mode_of(args->config) != NS_EGP_OFF)
        add_egp_loss(&trainer);
    const ns_method *method = ns_chosen_method(args->config);
    if (method->begin)
        method->begin(&trainer);
    if (args->named)
        add_warm_start(&trainer);
    method->add_phases(&trainer);

    trainer.job.settings.is_main = !args->name;
    ns_status status = ns_train(&trainer.job, run, result, err);
    if (status == NS_OK && trainer.finalize)
        trainer.finalize(&trainer);
    if (trainer.end)
        trainer.end(&trainer);
    for (int c = 0; trainer.egp_losses && c < args->knowledge->vocabulary.concepts; c++)
        ns_egp_loss_free(&trainer.egp_losses[c]);
    free(trainer.egp_losses);
    ns_arena_free(&trainer.host_memory);
    ns_arena_free(&trainer.device_memory);
    return status;
}
