#include "grounding/trainer.h"

#include <assert.h>

#include "core/memory.h"
#include "grounding/eval/label_score.h"

#define USUAL_EPOCHS 20
/* A small data set gets more, until it has had either of these. */
#define ENOUGH_STEPS 300
#define ENOUGH_IMAGES 150000

static bool has_egp_loss(const ns_trainer *trainer)
{
    return trainer->egp_mode == NS_EGP_DIRECT || trainer->egp_mode == NS_EGP_PM;
}

/* Classifies a micro-batch. *log_q gets ln q of each concept, [rows · objects][its values]; 0 for
 * an absent object. With `record`, q is kept for the losses that need the whole global batch. */
static ns_concept_log_probs classify(ns_trainer *trainer, ns_tape *tape, const ns_batch *batch,
                                     bool record, ns_tensor ***log_q)
{
    const ns_method *method = trainer->settings->method;
    const ns_vocabulary *vocabulary = trainer->vocabulary;
    ns_instances instances =
        ns_feed_load(tape, &trainer->feed, batch->examples, batch->host_examples, batch->rows);
    trainer->output =
        (ns_classifier_output){instances.pixels, instances.owners, .examples = batch->examples};
    if (method->training_forward)
        method->training_forward(trainer, tape, batch);
    else
        ns_classifier_forward(trainer->args.classifier, tape, &trainer->output);
    ns_tensor **parts = *log_q = ns_log_probs_by_concept(tape, vocabulary, trainer->output.logits);
    for (int c = 0; c < vocabulary->concepts; c++) {
        parts[c] = ns_spread_rows(tape, parts[c], instances.places);
        if (record && has_egp_loss(trainer))
            ns_egp_loss_record(&trainer->egp_losses[c], tape, batch, parts[c], instances.images);
    }
    ns_concept_log_probs log_probs = {trainer->logic, batch->rows,
                                      .log_q = ns_join_columns(tape, parts, vocabulary->concepts)};
    log_probs.logic.step = tape->step;
    log_probs.logic.examples = batch->examples;
    log_probs.logic.log_q = log_probs.log_q->data;
    if (record && trainer->mean.sums)
        ns_batch_mean_record(&trainer->mean, tape, batch, &log_probs);
    if (trainer->egp_mode == NS_EGP_SAMPLING)
        log_probs.affinities =
            ns_egp_affinities(trainer->egp_losses, vocabulary, tape, instances.images, batch->rows,
                              trainer->affinity_limit);
    return log_probs;
}

/* A micro-batch's part of the objective, which is minus equation (5) (egp/egp_loss.h):
 *
 *     L = Σ_k L_EGP^k + L_concept_labels + L_aux + L_weak
 *
 * The sum over the concepts k is (7). L_weak is the phase's loss: −ln P(label) of (1), the method's
 * estimate of that, or in the warm start the cross-entropy of the pseudo-labels. Concept labels
 * and the warm start are not in the paper. */
static void step_loss(void *self, ns_tape *tape, const ns_batch *batch)
{
    ns_trainer *trainer = self;
    const ns_method *method = trainer->settings->method;
    ns_tensor **log_q;
    ns_concept_log_probs log_probs =
        classify(trainer, tape, batch, batch->micro_steps == 1, &log_q);
    for (int k = 0; has_egp_loss(trainer) && k < trainer->vocabulary->concepts; k++)
        ns_egp_loss_forward(&trainer->egp_losses[k], tape, batch, log_q[k]);
    if (batch->micro_step == 0 && batch->plan->learn)
        ns_concept_supervision_loss(&trainer->supervision, trainer->args.classifier,
                                    trainer->run->context->host, tape, batch->plan->step);
    if (method->aux_loss)
        method->aux_loss(trainer, tape, batch);
    if (trainer->noise.chances)
        log_probs = ns_discount_wrong_labels(tape, &log_probs, trainer->noise.device_chances,
                                             trainer->noise.record.device);
    trainer->losses[trainer->phase](trainer, tape, batch, &log_probs);
}

static bool is_centred(const ns_trainer *trainer, int64_t step)
{
    return trainer->centring.sums && step >= trainer->method_first_step;
}

static void prepass(void *self, ns_tape *tape, const ns_batch *batch)
{
    ns_trainer *trainer = self;
    ns_concept_log_probs log_probs = classify(trainer, tape, batch, true, &(ns_tensor **){NULL});
    if (!is_centred(trainer, batch->plan->step))
        return;
    log_probs = ns_trainer_with_prior(trainer, tape, &log_probs);
    ns_centring_record(&trainer->centring, tape, batch, &log_probs);
}

/* λ, or γ for a sampler. Unlike the paper's, it falls to 0 after a warm start, so that the labels
 * can mend the clusters' mistakes. */
static double egp_weight_at(const ns_trainer *trainer, int64_t step)
{
    double weight =
        trainer->egp_losses ? trainer->args.egp_share * trainer->settings->egp.weight : 0;
    int64_t first = trainer->method_first_step, end = trainer->fade_end_step;
    if (trainer->args.egp_rises && step < first)
        weight *= (double)(step + 1) / (double)first;
    if (end > 0 && step >= first)
        weight *= step < end ? (double)(end - step) / (double)(end - first) : 0;
    return weight;
}

static int64_t count_images(const ns_feed *feed, const int32_t *examples, int count)
{
    int64_t images = 0;
    for (int i = 0; i < count; i++)
        images += ns_feed_objects(feed, examples[i]);
    return images;
}

static void plan_step(void *self, ns_step_plan *plan)
{
    ns_trainer *trainer = self;
    const ns_method *method = trainer->settings->method;
    if (trainer->plans[trainer->phase])
        trainer->plans[trainer->phase](trainer, plan);
    double weight = egp_weight_at(trainer, plan->step);
    plan->images = count_images(&trainer->feed, plan->global_examples, plan->global_count);
    plan->state.entity_scale = 1.0f / (float)plan->images;
    trainer->epoch = plan->epoch;
    trainer->egp_mode = weight > 0 ? trainer->settings->egp.mode : NS_EGP_OFF;
    if (has_egp_loss(trainer) && !plan->learn)
        trainer->egp_mode = NS_EGP_OFF;
    if (has_egp_loss(trainer))
        ns_egp_loss_plan(trainer->egp_losses, weight,
                         count_images(&trainer->feed, plan->shard, plan->shard_rows), plan);
    if (trainer->egp_mode == NS_EGP_SAMPLING)
        plan->state.egp_scale = (float)weight;
    plan->prepass = has_egp_loss(trainer) || trainer->mean.sums || is_centred(trainer, plan->step);
    ns_label_noise_plan(&trainer->noise, ns_job_steps(&trainer->job), plan);
    if (method->plan_aux_loss)
        method->plan_aux_loss(trainer, plan);
}

static void enter_phase(void *trainer, int phase, bool resumed NS_UNUSED)
{
    ((ns_trainer *)trainer)->phase = phase;
}

static void lead_loss(void *self, ns_tape *tape, const ns_batch *batch)
{
    ns_trainer *trainer = self;
    trainer->settings->method->lead_loss(trainer, tape, batch);
}

static bool selects_epoch(const ns_trainer *trainer)
{
    const ns_method *method = trainer->settings->method;
    return !method->selects_epoch || method->selects_epoch(trainer);
}

static ns_validation validate(void *self)
{
    ns_trainer *trainer = self;
    const ns_trainer_args *args = &trainer->args;
    const ns_method *method = trainer->settings->method;
    if (method->finalize)
        method->finalize(trainer);
    ns_predictions predictions =
        ns_classify(args->classifier, trainer->run->context, args->validation);
    ns_label_score score = ns_score_labels(args->classifier->knowledge, trainer->run->context,
                                           args->validation, &predictions);
    if (method->on_validation && selects_epoch(trainer))
        method->on_validation(trainer, &predictions);
    ns_predictions_free(&predictions);
    if (args->observe && trainer->epoch >= 0)
        args->observe(args->observer, trainer->epoch,
                      trainer->chains.count > 0 ? &trainer->chains : NULL);
    return (ns_validation){score.accuracy, score.loss, score.standard_error};
}

static bool prefers(void *self, ns_validation now, const ns_validation *kept)
{
    ns_trainer *trainer = self;
    return trainer->settings->method->prefers(trainer, now, kept);
}

ns_phase *ns_trainer_add_phase(ns_trainer *trainer, const char *name, int64_t end_step,
                               ns_phase_plan *plan, ns_phase_loss *loss)
{
    assert(trainer->phase_count < NS_MAX_PHASES);
    int at = trainer->phase_count++;
    trainer->plans[at] = plan;
    trainer->losses[at] = loss;
    trainer->phases[at] = (ns_phase){.name = trainer->args.name ? trainer->args.name : name,
                                     .end_step = end_step,
                                     .optimizer = trainer->settings->training.optimizer,
                                     .plan = plan_step,
                                     .prepass = prepass,
                                     .loss = step_loss};
    return &trainer->phases[at];
}

static void share_state(void *self)
{
    ns_trainer *trainer = self;
    if (trainer->chains.count > 0)
        ns_mcmc_chains_share(&trainer->chains);
    if (trainer->noise.record.count > 0)
        ns_mcmc_chains_share(&trainer->noise.record);
}

ns_advance_chains_args ns_trainer_add_chains(ns_trainer *trainer, int chains, int dropped_slots)
{
    trainer->chains = ns_mcmc_chains_new(trainer->run, "chains", trainer->job.examples,
                                         chains * trainer->logic.diagram.slots,
                                         &trainer->host_memory, &trainer->device_memory);
    return (ns_advance_chains_args){.dropped = dropped_slots,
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

void ns_trainer_add_centring(ns_trainer *trainer, float share)
{
    trainer->centring = ns_centring_new(trainer->run->context->device,
                                        ns_classifier_values(trainer->args.classifier), share,
                                        &trainer->device_memory);
}

ns_concept_log_probs ns_trainer_with_prior(const ns_trainer *trainer, ns_tape *tape,
                                           const ns_concept_log_probs *log_probs)
{
    ns_concept_log_probs weighted = *log_probs;
    if (!trainer->log_priors)
        return weighted;
    int width = trainer->logic.diagram.width;
    ns_tensor *sum = ns_tape_tensor(tape, log_probs->log_q->shape, log_probs->log_q->needs_grad);
    NS_LAUNCH(tape->backend, pick_rows, log_probs->rows, width, trainer->log_priors, width,
              log_probs->logic.examples, sum->data, NS_FLOAT32);
    weighted.log_q = ns_add(tape, sum, log_probs->log_q);
    weighted.logic.log_q = sum->data;
    return weighted;
}

static void pseudo_label_loss(ns_trainer *trainer, ns_tape *tape, const ns_batch *batch NS_UNUSED,
                              const ns_concept_log_probs *log_probs)
{
    ns_assignment_loss(tape, log_probs, trainer->pseudo_labels);
}

static void add_warm_start(ns_trainer *trainer)
{
    const ns_trainer_args *args = &trainer->args;
    double steps = (double)ns_job_steps(&trainer->job);
    size_t bytes = (size_t)args->train->examples * trainer->logic.diagram.slots * sizeof(int32_t);
    trainer->pseudo_labels = ns_device_view(&trainer->device_memory, args->pseudo_labels, bytes);
    trainer->method_first_step = llround(steps * args->warm_start);
    trainer->fade_end_step = (int64_t)ceil(steps * trainer->settings->egp.fade_by);
    ns_phase *phase =
        ns_trainer_add_phase(trainer, "named", trainer->method_first_step, NULL, pseudo_label_loss);
    phase->no_early_stop = true;
}

static void add_egp_losses(ns_trainer *trainer)
{
    const ns_context *context = trainer->run->context;
    const ns_egp_settings *egp = &trainer->settings->egp;
    const ns_vocabulary *vocabulary = trainer->vocabulary;
    trainer->egp_losses = NS_NEW(ns_egp_loss, vocabulary->concepts);
    for (int k = 0; k < vocabulary->concepts; k++)
        trainer->egp_losses[k] = ns_egp_loss_new(
            context->backend, egp->exchange == NS_EXCHANGE_LOCAL ? ns_comm_solo() : context->device,
            egp->mode == NS_EGP_PM ? NS_EGP_FORM_PM : NS_EGP_FORM_DIRECT, &trainer->args.proxies[k],
            vocabulary->sizes[k]);
}

static void add_images(ns_trainer *trainer)
{
    const ns_grounding_settings *settings = trainer->settings;
    const ns_split *train = trainer->args.train;
    ns_split input = ns_classifier_input(trainer->args.classifier, train);
    trainer->feed = ns_feed_of_split(&input, trainer->vocabulary->objects, &trainer->device_memory);
    trainer->feed.shift = settings->model.shift;
    if (!settings->method->own_concept_loss)
        trainer->supervision = ns_concept_supervision_new(
            train, trainer->vocabulary, &trainer->feed, (float)settings->training.concept_weight,
            &trainer->host_memory, &trainer->device_memory);
    if (!trainer->feed.ragged)
        return;
    float *costs =
        ns_arena_take(&trainer->host_memory, (size_t)trainer->job.examples * sizeof *costs);
    for (int64_t example = 0; example < trainer->job.examples; example++)
        costs[example] = (float)ns_feed_objects(&trainer->feed, example);
    trainer->job.costs = costs;
}

static void add_labels(ns_trainer *trainer)
{
    const ns_trainer_args *args = &trainer->args;
    const ns_diagram *diagram = &args->classifier->knowledge->diagram;
    ns_arena *memory = &trainer->device_memory;
    size_t examples = (size_t)args->train->examples;
    trainer->logic = ns_knowledge_to_device(args->classifier->knowledge, memory);
    trainer->logic.labels = ns_device_view(memory, args->train->labels,
                                           examples * diagram->label_size * sizeof(int32_t));
    if (args->log_priors)
        trainer->log_priors =
            ns_device_view(memory, args->log_priors, examples * diagram->width * sizeof(float));
    ns_label_noise_open(&trainer->noise, args->classifier->knowledge, args->train,
                        trainer->job.name, trainer->run, &trainer->host_memory, memory);
}

static void add_phases(ns_trainer *trainer)
{
    const ns_method *method = trainer->settings->method;
    if (method->begin)
        method->begin(trainer);
    if (method->lead_steps)
        trainer->job.lead_steps = method->lead_steps(trainer);
    if (trainer->args.pseudo_labels)
        add_warm_start(trainer);
    method->add_phases(trainer);
    if (method->prefers && selects_epoch(trainer))
        trainer->job.prefers = prefers;
}

ns_status ns_trainer_check(const ns_trainer_args *args, ns_error *err)
{
    const ns_grounding_settings *settings = args->classifier->settings;
    const ns_method *method = settings->method;
    if (settings->egp.mode == NS_EGP_SAMPLING && !method->has_sampler)
        return ns_config_fail(settings->config, "egp.mode", err,
                              "the method %s has no sampler to guide", method->name);
    return method->check ? method->check(args, err) : NS_OK;
}

ns_loop_settings ns_classifier_loop_settings(const ns_classifier *classifier, const ns_split *train)
{
    ns_loop_settings loop = classifier->settings->training.loop;
    if (loop.epochs > 0)
        return loop;
    int64_t images = train->examples * classifier->knowledge->vocabulary.objects;
    int64_t epochs = NS_MIN(ns_ceil_div(ENOUGH_STEPS, ns_ceil_div(train->examples, loop.batch)),
                            ns_ceil_div(ENOUGH_IMAGES, images));
    loop.epochs = (int)NS_MAX(USUAL_EPOCHS, epochs);
    /* What is counted in epochs stretches with them. */
    loop.patience = (int)((int64_t)loop.patience * loop.epochs / USUAL_EPOCHS);
    loop.lr_decay = pow(loop.lr_decay, (double)USUAL_EPOCHS / loop.epochs);
    return loop;
}

ns_status ns_train_classifier(const ns_trainer_args *args, ns_run *run, ns_job_result *result,
                              ns_error *err)
{
    const ns_grounding_settings *settings = args->classifier->settings;
    const ns_method *method = settings->method;
    ns_trainer trainer = {.args = *args,
                          .settings = settings,
                          .vocabulary = &args->classifier->knowledge->vocabulary,
                          .run = run,
                          .state = ns_alloc(1, method->state_size),
                          .affinity_limit = INFINITY,
                          .epoch = -1,
                          .host_memory = ns_host_arena(),
                          .device_memory = ns_device_arena(run->context->backend)};
    trainer.job = (ns_job){.name = args->name ? args->name : "classifier",
                           .settings = ns_classifier_loop_settings(args->classifier, args->train),
                           .examples = args->train->examples,
                           .images_per_example = trainer.vocabulary->objects,
                           .key = ns_subkey(settings->seed, NS_FOR_CLASSIFIER),
                           .params = &args->classifier->net.params,
                           .phases = trainer.phases,
                           .self = &trainer,
                           .lead_loss = lead_loss,
                           .share_state = share_state,
                           .validate = args->validation ? validate : NULL,
                           .enter = enter_phase};
    trainer.job.settings.is_main = !args->name;
    add_images(&trainer);
    add_labels(&trainer);
    if (args->proxies && settings->egp.mode != NS_EGP_OFF)
        add_egp_losses(&trainer);
    add_phases(&trainer);

    ns_status status = ns_train(&trainer.job, run, result, err);
    if (status == NS_OK && method->finalize)
        method->finalize(&trainer);

    if (args->label_noise)
        *args->label_noise = trainer.noise.fitted.rate;
    ns_label_noise_close(&trainer.noise, run);
    if (method->end)
        method->end(&trainer);
    for (int k = 0; trainer.egp_losses && k < trainer.vocabulary->concepts; k++)
        ns_egp_loss_free(&trainer.egp_losses[k]);
    free(trainer.egp_losses);
    free(trainer.state);
    ns_arena_free(&trainer.host_memory);
    ns_arena_free(&trainer.device_memory);
    return status;
}
