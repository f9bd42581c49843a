#include "grounding/learner.h"

#include <assert.h>

#include "core/memory.h"
#include "grounding/methods.h"
#include "grounding/score.h"
#include "grounding/task.h"

const ns_key ns_egp_keys[] = {
    {"egp.mode", NS_KEY_CHOICE, "direct", .choices = "direct, pm, off"},
    {"egp.weight", NS_KEY_REAL, "1", .high = 1e6},
    {"egp.exchange", NS_KEY_CHOICE, "global", .choices = "global, local"},
    {"egp.align", NS_KEY_BOOL, .fallback = "true"},
    {"egp.warm_start", NS_KEY_REAL, "0.2", .high = 1},
    {"egp.fade_by", NS_KEY_REAL, "0.5", .high = 1},
    {"egp.naming_budget", NS_KEY_INT, "50000000", .low = 1, .high = 1e15},
    {"train.concept_weight", NS_KEY_REAL, "1", .high = 1e6},
    {0},
};

bool ns_egp_uses_pairs(const ns_config *config)
{
    return strcmp(ns_config_text(config, "egp.mode"), "off") != 0;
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
    const ns_learner *self = learner;
    double weight = self->pair_weight;
    int64_t fade_steps = self->fade_end_step - self->method_first_step;
    if (self->fade_end_step > 0 && plan->step >= self->method_first_step)
        weight *= plan->step < self->fade_end_step
                      ? (double)(self->fade_end_step - plan->step) / (double)fade_steps
                      : 0;
    plan->pictures = count_pictures(&self->feed, plan->global_examples, plan->global_count);
    plan->survey = plan->learn && weight > 0;
    if (plan->survey)
        ns_pair_term_plan(self->pair_terms, weight,
                          count_pictures(&self->feed, plan->shard, plan->shard_rows), plan);
}

/* ln q of each concept, [rows · objects][its values]; 0 for an absent object. */
static ns_tensor **classify(ns_learner *learner, ns_tape *tape, const ns_batch *batch, bool deposit)
{
    const ns_net *classifier = learner->lesson.classifier;
    const ns_vocabulary *vocabulary = &learner->lesson.knowledge->vocabulary;
    ns_instances instances =
        ns_feed_load(tape, &learner->feed, batch->examples, batch->host_examples, batch->rows);
    ns_tensor **log_q = ns_concept_beliefs(
        tape, vocabulary, ns_net_forward(classifier, classifier->count, tape, instances.pixels));
    for (int c = 0; c < vocabulary->concepts; c++) {
        log_q[c] = ns_spread_rows(tape, log_q[c], instances.places);
        if (deposit)
            ns_pair_term_deposit(&learner->pair_terms[c], tape, batch, log_q[c],
                                 instances.pictures);
    }
    return log_q;
}

static void survey(void *learner, ns_tape *tape, const ns_batch *batch)
{
    classify(learner, tape, batch, true);
}

ns_beliefs ns_learner_forward(ns_learner *learner, ns_tape *tape, const ns_batch *batch)
{
    bool pairs = batch->plan->survey;
    int concepts = learner->lesson.knowledge->vocabulary.concepts;
    ns_tensor **log_q = classify(learner, tape, batch, pairs && batch->pieces == 1);
    ns_beliefs beliefs = {learner->logic, batch->rows, ns_join_columns(tape, log_q, concepts)};
    beliefs.logic.step = tape->step;
    beliefs.logic.examples = batch->examples;
    beliefs.logic.log_q = beliefs.log_q->data;
    for (int c = 0; pairs && c < concepts; c++)
        ns_pair_term_loss(&learner->pair_terms[c], tape, batch, log_q[c]);
    if (batch->piece == 0 && batch->plan->learn)
        ns_given_labels_loss(&learner->given, learner->lesson.classifier,
                             learner->run->context->host, tape, batch->plan->step);
    return beliefs;
}

ns_phase *ns_learner_add_phase(ns_learner *learner, const char *name, int64_t end_step,
                               void (*loss)(void *, ns_tape *, const ns_batch *))
{
    assert(learner->phase_count < NS_MOST_PHASES);
    ns_phase *phase = &learner->phases[learner->phase_count++];
    *phase = (ns_phase){.name = name,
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
    learner->method_first_step = llround(steps * ns_config_real(lesson->config, "egp.warm_start"));
    learner->fade_end_step = (int64_t)ceil(steps * ns_config_real(lesson->config, "egp.fade_by"));
    ns_learner_add_phase(learner, "named", learner->method_first_step, named_loss)->patient = true;
}

static void add_pair_term(ns_learner *learner)
{
    const ns_lesson *lesson = &learner->lesson;
    const ns_context *context = learner->run->context;
    bool local = strcmp(ns_config_text(lesson->config, "egp.exchange"), "local") == 0;
    learner->pair_weight = ns_config_real(lesson->config, "egp.weight");
    const ns_vocabulary *vocabulary = &lesson->knowledge->vocabulary;
    learner->pair_terms = NS_NEW(ns_pair_term, vocabulary->concepts);
    for (int c = 0; c < vocabulary->concepts; c++)
        learner->pair_terms[c] =
            ns_pair_term_new(context->backend, local ? ns_comm_solo() : context->device,
                             (ns_pair_mode)ns_config_choice(lesson->config, "egp.mode"),
                             &lesson->proxies[c], vocabulary->sizes[c]);
}

static void add_feeds(ns_learner *learner)
{
    const ns_lesson *lesson = &learner->lesson;
    const ns_vocabulary *vocabulary = &lesson->knowledge->vocabulary;
    learner->feed = ns_feed_of_split(lesson->train, vocabulary->objects, &learner->device_memory);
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
    const ns_learner *learner = self;
    const ns_lesson *lesson = &learner->lesson;
    float *log_q = ns_classify(lesson->classifier, &lesson->knowledge->vocabulary,
                               learner->run->context, &lesson->validation->pictures);
    ns_validation validation = ns_score_labels(lesson->knowledge, lesson->validation, log_q);
    free(log_q);
    return validation;
}

ns_status ns_learn(const ns_lesson *lesson, ns_run *run, ns_job_result *result, ns_error *err)
{
    const ns_diagram *diagram = &lesson->knowledge->diagram;
    int objects = lesson->knowledge->vocabulary.objects;
    ns_learner learner = {.lesson = *lesson,
                          .run = run,
                          .host_memory = ns_host_arena(),
                          .device_memory = ns_device_arena(run->context->backend)};
    learner.job = (ns_job){
        .name = "classifier",
        .settings = ns_loop_settings_from(lesson->config),
        .examples = lesson->train->examples,
        .pictures_per_example = objects,
        .key = ns_subkey((uint64_t)ns_config_int(lesson->config, "seed"), NS_FOR_CLASSIFIER),
        .params = &lesson->classifier->params,
        .phases = learner.phases,
        .self = &learner,
        .validate = lesson->validation ? validate : NULL};
    add_feeds(&learner);
    learner.logic.diagram = ns_diagram_to_device(diagram, &learner.device_memory);
    learner.logic.labels =
        ns_device_copy(&learner.device_memory, lesson->train->labels,
                       (size_t)lesson->train->examples * diagram->label_size * sizeof(int32_t));
    if (lesson->proxies && ns_egp_uses_pairs(lesson->config))
        add_pair_term(&learner);
    if (lesson->named)
        add_warm_start(&learner);
    ns_chosen_method(lesson->config)->add_phases(&learner);

    ns_status status = ns_train(&learner.job, run, result, err);
    for (int c = 0; learner.pair_terms && c < lesson->knowledge->vocabulary.concepts; c++)
        ns_pair_term_free(&learner.pair_terms[c]);
    free(learner.pair_terms);
    ns_arena_free(&learner.host_memory);
    ns_arena_free(&learner.device_memory);
    return status;
}
