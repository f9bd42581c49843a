#include "grounding/trainer.h"

#include <assert.h>

#include "core/memory.h"
#include "grounding/eval/score.h"
#include "grounding/method.h"
#include "grounding/task.h"

#define USUAL_EPOCHS 20
/* A small data set gets more, until it has had either of these. */
#define ENOUGH_STEPS 300
#define ENOUGH_PICTURES 150000

const ns_key ns_egp_keys[] = {
    {"egp.mode", NS_KEY_CHOICE, "direct", .choices = "direct, pm, off, sampling"},
    {"egp.weight", NS_KEY_REAL, "1", .high = 1e6, .former = "1"},
    {"egp.exchange", NS_KEY_CHOICE, "global", .choices = "global, local"},
    {"egp.align", NS_KEY_BOOL, .fallback = "true"},
    {"egp.warm_start", NS_KEY_REAL, "0.2", .high = 1},
    {"egp.blind_warm_start", NS_KEY_REAL, "0.9", .high = 1, .former = "0"},
    {"egp.fade_by", NS_KEY_REAL, "0.5", .high = 1},
    {"egp.naming_budget", NS_KEY_INT, "50000000", .low = 1, .high = 1e15},
    {"egp.trace", NS_KEY_BOOL, .fallback = "false"},
    {"train.epochs", NS_KEY_INT, "0", .high = 1e7, .former = "20"},
    {"train.schedule", NS_KEY_CHOICE, "cosine", .choices = NS_SCHEDULE_NAMES, .former = "constant"},
    {"train.init", NS_KEY_PATH, .fallback = "", .former = ""},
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
                            ns_ceil_div(ENOUGH_PICTURES, train->examples * vocabulary->objects));
    settings.epochs = (int)NS_MAX(USUAL_EPOCHS, epochs);
    /* What is counted in epochs stretches with them. */
    settings.patience = (int)((int64_t)settings.patience * settings.epochs / USUAL_EPOCHS);
    settings.rate_decay = pow(settings.rate_decay, (double)USUAL_EPOCHS / settings.epochs);
    return settings;
}

static bool has_pair_loss(const ns_learner *learner)
{
    return learner->egp == NS_EGP_DIRECT || learner->egp == NS_EGP_PM;
}

static int64_t count_pictures(const ns_feed *feed, const int32_t *examples, int count)
{
    int64_t pictures = 0;
    for (int i = 0; i < count; i++)
        pictures += ns_feed_objects(feed, examples[i]);
    return pictures;
}

void ns_learner_plan(void *learner, ns_step_plan *plan)
{
    ns_learner *self = learner;
    double weight = self->pair_weight;
    if (self->lesson.egp_rises && plan->step < self->method_first_step)
        weight *= (double)(plan->step + 1) / (double)self->method_first_step;
    int64_t fade_steps = self->fade_end_step - self->method_first_step;
    if (self->fade_end_step > 0 && plan->step >= self->method_first_step)
        weight *= plan->step < self->fade_end_step
                      ? (double)(self->fade_end_step - plan->step) / (double)fade_steps
                      : 0;
    plan->pictures = count_pictures(&self->feed, plan->global_examples, plan->global_count);
    plan->state.entity_scale = 1.0f / (float)plan->pictures;
    self->epoch = plan->epoch;
    self->egp = weight > 0 ? ns_egp_mode_of(self->lesson.config) : NS_EGP_OFF;
    if (has_pair_loss(self) && !plan->learn)
        self->egp = NS_EGP_OFF;
    if (has_pair_loss(self))
        ns_pair_term_plan(self->pair_terms, weight,
                          count_pictures(&self->feed, plan->shard, plan->shard_rows), plan);
    if (self->egp == NS_EGP_SAMPLING)
        plan->state.pair_scale = (float)weight;
    plan->survey = has_pair_loss(self) || self->mean.sums;
    if (self->plan_addition)
        self->plan_addition(self, plan);
}

/* *log_q gets ln q of each concept, [rows · objects][its values]; 0 for an absent object. */
static ns_beliefs classify(ns_learner *learner, ns_tape *tape, const ns_batch *batch, bool deposit,
                           ns_tensor ***log_q)
{
    const ns_classifier *classifier = learner->lesson.classifier;
    const ns_vocabulary *vocabulary = &learner->lesson.knowledge->vocabulary;
    ns_instances instances =
        ns_feed_load(tape, &learner->feed, batch->examples, batch->host_examples, batch->rows);
    learner->sight = (ns_sight){instances.pixels, instances.owners, .examples = batch->examples};
    if (learner->look)
        learner->look(learner, tape, batch);
    else
        classifier->look(classifier, tape, &learner->sight);
    ns_tensor **parts = *log_q = ns_concept_beliefs(tape, vocabulary, learner->sight.logits);
    for (int c = 0; c < vocabulary->concepts; c++) {
        parts[c] = ns_spread_rows(tape, parts[c], instances.places);
        if (deposit && has_pair_loss(learner))
            ns_pair_term_deposit(&learner->pair_terms[c], tape, batch, parts[c],
                                 instances.pictures);
    }
    ns_beliefs beliefs = {learner->logic, batch->rows,
                          .log_q = ns_join_columns(tape, parts, vocabulary->concepts)};
    beliefs.logic.step = tape->step;
    beliefs.logic.examples = batch->examples;
    beliefs.logic.log_q = beliefs.log_q->data;
    if (deposit && learner->mean.sums)
        ns_batch_mean_deposit(&learner->mean, tape, batch, &beliefs);
    if (learner->egp == NS_EGP_SAMPLING)
        beliefs.affinities =
            ns_pair_affinities(learner->pair_terms, vocabulary, tape, instances.pictures,
                               batch->rows, learner->affinity_limit);
    return beliefs;
}

static void survey(void *learner, ns_tape *tape, const ns_batch *batch)
{
    classify(learner, tape, batch, true, &(ns_tensor **){NULL});
}

ns_beliefs ns_learner_forward(ns_learner *learner, ns_tape *tape, const ns_batch *batch)
{
    ns_tensor **log_q;
    ns_beliefs beliefs = classify(learner, tape, batch, batch->pieces == 1, &log_q);
    for (int c = 0; has_pair_loss(learner) && c < learner->lesson.knowledge->vocabulary.concepts;
         c++)
        ns_pair_term_loss(&learner->pair_terms[c], tape, batch, log_q[c]);
    if (batch->piece == 0 && batch->plan->learn)
        ns_given_labels_loss(&learner->given, learner->lesson.classifier,
                             learner->run->context->host, tape, batch->plan->step);
    if (learner->addition)
        learner->addition(learner, tape, batch);
    return beliefs;
}

ns_beliefs ns_learner_with_prior(const ns_learner *learner, ns_tape *tape, ns_beliefs beliefs)
{
    if (!learner->log_priors)
        return beliefs;
    int width = learner->logic.diagram.width;
    ns_tensor *sum = ns_tape_tensor(tape, beliefs.log_q->shape, beliefs.log_q->needs_grad);
    NS_LAUNCH(tape->backend, pick_rows, beliefs.rows, width, learner->log_priors, width,
              beliefs.logic.examples, sum->data);
    beliefs.log_q = ns_add(tape, sum, beliefs.log_q);
    beliefs.logic.log_q = sum->data;
    return beliefs;
}

static void share_chains(void *learner)
{
    ns_chains_share(&((ns_learner *)learner)->chains);
}

ns_advance_chains_args ns_learner_add_chains(ns_learner *learner, int chains)
{
    learner->chains =
        ns_chains_new(learner->run, learner->job.examples, chains * learner->logic.diagram.slots,
                      &learner->host_memory, &learner->device_memory);
    learner->job.share_state = share_chains;
    return (ns_advance_chains_args){
        .dropped = (int)ns_config_int(learner->lesson.config, "method.dropped_slots"),
        .start_informed = learner->method_first_step > 0,
        .chains = chains,
        .assignments = learner->chains.device};
}

void ns_learner_add_mean(ns_learner *learner, int period, const float *prior, float weight)
{
    learner->mean =
        (ns_batch_mean){learner->run->context->device, period, prior, weight,
                        ns_arena_take(&learner->device_memory, (size_t)period * sizeof(float))};
}

ns_phase *ns_learner_add_phase(ns_learner *learner, const char *name, int64_t end_step,
                               void (*loss)(void *, ns_tape *, const ns_batch *))
{
    assert(learner->phase_count < NS_MOST_PHASES);
    ns_phase *phase = &learner->phases[learner->phase_count++];
    *phase = (ns_phase){.name = learner->lesson.name ? learner->lesson.name : name,
                        .end_step = end_step,
                        .optimizer = ns_optimizer_settings_from(learner->lesson.config),
                        .plan = ns_learner_plan,
                        .survey = survey,
                        .loss = loss};
    return phase;
}

static void named_loss(void *self, ns_tape *tape, const ns_batch *batch)
{
    ns_learner *learner = self;
    ns_beliefs beliefs = ns_learner_forward(learner, tape, batch);
    ns_assignment_loss(tape, &beliefs, learner->named);
}

static void add_warm_start(ns_learner *learner)
{
    const ns_lesson *lesson = &learner->lesson;
    double steps = (double)ns_job_steps(&learner->job);
    size_t bytes = (size_t)lesson->train->examples * learner->logic.diagram.slots * sizeof(int32_t);
    learner->named = ns_device_copy(&learner->device_memory, lesson->named, bytes);
    learner->method_first_step = llround(steps * lesson->warm_start);
    learner->fade_end_step = (int64_t)ceil(steps * ns_config_real(lesson->config, "egp.fade_by"));
    ns_learner_add_phase(learner, "named", learner->method_first_step, named_loss)->patient = true;
}

static void add_pair_term(ns_learner *learner)
{
    const ns_lesson *lesson = &learner->lesson;
    const ns_context *context = learner->run->context;
    bool local = strcmp(ns_config_text(lesson->config, "egp.exchange"), "local") == 0;
    learner->pair_weight = lesson->egp_share * ns_config_real(lesson->config, "egp.weight");
    const ns_vocabulary *vocabulary = &lesson->knowledge->vocabulary;
    learner->pair_terms = NS_NEW(ns_pair_term, vocabulary->concepts);
    for (int c = 0; c < vocabulary->concepts; c++)
        learner->pair_terms[c] = ns_pair_term_new(
            context->backend, local ? ns_comm_solo() : context->device,
            ns_egp_mode_of(lesson->config) == NS_EGP_PM ? NS_PAIR_PM : NS_PAIR_DIRECT,
            &lesson->proxies[c], vocabulary->sizes[c]);
}

static void add_feeds(ns_learner *learner)
{
    const ns_lesson *lesson = &learner->lesson;
    const ns_vocabulary *vocabulary = &lesson->knowledge->vocabulary;
    ns_split input = ns_classifier_input(lesson->classifier, lesson->train);
    learner->feed = ns_feed_of_split(&input, vocabulary->objects, &learner->device_memory);
    learner->feed.shift = (int)ns_config_int(lesson->config, "train.shift");
    learner->given =
        ns_given_labels_new(lesson->train, vocabulary, &learner->feed,
                            (float)ns_config_real(lesson->config, "train.concept_weight"),
                            &learner->host_memory, &learner->device_memory);
    if (!learner->feed.ragged)
        return;
    float *costs =
        ns_arena_take(&learner->host_memory, (size_t)learner->job.examples * sizeof *costs);
    for (int64_t example = 0; example < learner->job.examples; example++)
        costs[example] = (float)ns_feed_objects(&learner->feed, example);
    learner->job.costs = costs;
}

static ns_validation validate(void *self)
{
    ns_learner *learner = self;
    const ns_lesson *lesson = &learner->lesson;
    if (learner->settle)
        learner->settle(learner);
    ns_readout readout = ns_classify(lesson->classifier, learner->run->context, lesson->validation);
    ns_validation validation = ns_score_labels(lesson->knowledge, lesson->validation, &readout);
    if (learner->watch)
        learner->watch(learner, &readout);
    ns_readout_free(&readout);
    if (lesson->observe && learner->epoch >= 0)
        lesson->observe(lesson->observer, learner->epoch,
                        learner->chains.count > 0 ? &learner->chains : NULL);
    return validation;
}

ns_status ns_learn(const ns_lesson *lesson, ns_run *run, ns_job_result *result, ns_error *err)
{
    const ns_diagram *diagram = &lesson->knowledge->diagram;
    int objects = lesson->knowledge->vocabulary.objects;
    ns_learner learner = {.lesson = *lesson,
                          .run = run,
                          .affinity_limit = INFINITY,
                          .epoch = -1,
                          .host_memory = ns_host_arena(),
                          .device_memory = ns_device_arena(run->context->backend)};
    learner.job = (ns_job){
        .name = lesson->name ? lesson->name : "classifier",
        .settings = ns_classifier_loop_settings(lesson->config, lesson->train,
                                                &lesson->knowledge->vocabulary),
        .examples = lesson->train->examples,
        .pictures_per_example = objects,
        .key = ns_subkey((uint64_t)ns_config_int(lesson->config, "seed"), NS_FOR_CLASSIFIER),
        .params = &lesson->classifier->net.params,
        .phases = learner.phases,
        .self = &learner,
        .validate = lesson->validation ? validate : NULL};
    add_feeds(&learner);
    learner.logic.diagram = ns_diagram_to_device(diagram, &learner.device_memory);
    learner.logic.labels =
        ns_device_copy(&learner.device_memory, lesson->train->labels,
                       (size_t)lesson->train->examples * diagram->label_size * sizeof(int32_t));
    if (lesson->log_priors)
        learner.log_priors =
            ns_device_copy(&learner.device_memory, lesson->log_priors,
                           (size_t)lesson->train->examples * diagram->width * sizeof(float));
    if (lesson->proxies && ns_egp_mode_of(lesson->config) != NS_EGP_OFF)
        add_pair_term(&learner);
    const ns_method *method = ns_chosen_method(lesson->config);
    if (method->begin)
        method->begin(&learner);
    if (lesson->named)
        add_warm_start(&learner);
    method->add_phases(&learner);

    learner.job.settings.is_main = !lesson->name;
    ns_status status = ns_train(&learner.job, run, result, err);
    if (status == NS_OK && learner.settle)
        learner.settle(&learner);
    if (learner.end)
        learner.end(&learner);
    for (int c = 0; learner.pair_terms && c < lesson->knowledge->vocabulary.concepts; c++)
        ns_pair_term_free(&learner.pair_terms[c]);
    free(learner.pair_terms);
    ns_arena_free(&learner.host_memory);
    ns_arena_free(&learner.device_memory);
    return status;
}
