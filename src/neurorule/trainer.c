#include "neurorule/trainer.h"

#include "core/log.h"
#include "core/memory.h"
#include "core/text.h"
#include "neurorule/calibration.h"
#include "neurorule/init.h"
#include "neurorule/loss.h"
#include "neurorule/rules/hardening.h"
#include "neurorule/rules/induction.h"
#include "neurorule/rules/pruning.h"
#include "neurorule/validation.h"
#include "neurorule/vision/vision_trainer.h"
#include "vision/mask2former/weights.h"

#define JOB_NAME "model"

/* Chaining costs as much as mixing the atoms when a scene has about so many entities. */
#define BALANCE_POINT 90

/* In the joint phase, λ rises from 0 to loss.penalty between these shares of the steps. */
#define PENALTY_FROM 0.2
#define PENALTY_FULL 0.4

enum { PERCEPTION, JOINT, REFINE, HARDENED, INDUCED, PHASES };

typedef struct {
    const ns_neurorule_task *task;
    ns_scene_model *model;
    ns_comm *host;
    ns_phase phases[PHASES];
    int64_t ends[INDUCED]; /* as first planned, so a run that is given more epochs keeps its past */
    int phase;
    int64_t has_induced; /* in the checkpoint */
    ns_view *views;
    int32_t *examples;
    ns_neurorule_loss loss;
    /* With vision. */
    ns_vision_trainer vision;
    int64_t entities; /* in the global batch */
    ns_detection_cache detection_cache;
    ns_status validation_status; /* a validation has no way to fail, so the next step does */
    ns_error validation_error;
} trainer;

static ns_model_part rules_in(int phase)
{
    return phase == PERCEPTION ? NS_PERCEPTION : phase >= HARDENED ? NS_HARD_RULES : NS_SOFT_RULES;
}

static bool trains_vision(const trainer *t)
{
    return t->task->has_vision && !t->task->settings.vision.frozen && t->phase <= JOINT;
}

static void view_example(const void *self, int64_t example, ns_view *view)
{
    const trainer *t = self;
    ns_neurorule_task_view(t->task, example, view);
    if (t->task->has_vision && !trains_vision(t))
        ns_vision_trainer_use_cache(&t->vision, example, view);
}

/* How far a step is through the joint phase, from 0 to below 1. */
static double joint_progress(const trainer *t, int64_t step)
{
    int64_t begin = t->phases[PERCEPTION].end_step;
    return (double)(step - begin) / (double)(t->phases[JOINT].end_step - begin);
}

/* The means of the loss are over the global batch. τ falls geometrically in the joint phase. Rank 0
 * alone adds λ Ω, since the ranks' gradients are summed. */
static void plan_step(void *self, ns_step_plan *plan)
{
    trainer *t = self;
    const ns_neurorule_settings *settings = &t->task->settings;
    double triplets = 0;
    t->entities = 0;
    for (int i = 0; i < plan->global_count; i++) {
        int own = t->task->examples[plan->global_examples[i]].triplets;
        triplets += (float)own * ns_scene_weight(&t->task->labelling, own);
        t->entities += t->task->examples[plan->global_examples[i]].entities;
    }
    plan->state.mean_scale = 1.0f / (float)NS_MAX(triplets, 1);
    plan->state.entity_scale = 1.0f / (float)t->entities;

    if (t->phase == PERCEPTION)
        return;
    double joint = t->phase == JOINT ? joint_progress(t, plan->step) : 1;
    double first = settings->rules.first_temperature;
    double last = settings->rules.last_temperature;
    plan->state.temperature = t->phase >= HARDENED ? 0 : (float)(first * pow(last / first, joint));
    if (t->host->rank == 0)
        plan->state.penalty_scale =
            settings->loss.penalty *
            ns_clamp((float)((joint - PENALTY_FROM) / (PENALTY_FULL - PENALTY_FROM)), 0, 1);
}

/* While vision learns, this also adds the segmentation loss. */
static ns_scene_batch load_batch(trainer *t, ns_tape *tape, const ns_batch *batch, ns_pass pass)
{
    const ns_neurorule_task *task = t->task;
    ns_tape_timer_switch(tape, NS_TIME_DATA);
    bool cached = task->has_vision && !trains_vision(t);
    int count = 0;
    for (int row = 0; row < batch->rows; row++) {
        if (batch->host_examples[row] == NS_PADDING)
            continue;
        t->examples[count] = batch->host_examples[row];
        view_example(t, batch->host_examples[row], &t->views[count]);
        uint64_t coin = ns_subkey(ns_subkey(batch->plan->state.key, NS_FOR_DATA),
                                  (uint64_t)batch->host_examples[row]);
        t->views[count++].mirror = coin & 1 && !cached ? task->mirror : NULL;
    }
    ns_scene_batch scenes = ns_load_scenes(
        tape, t->views, count, trains_vision(t) ? (ns_feature_sizes){0} : task->sizes.given,
        task->settings.rules.pruning, ns_pass_has_chains(t->model, pass));
    ns_label_scenes(tape, &scenes, t->views, count, &task->labelling);
    ns_set_dropout_keys(tape, &scenes, count, t->examples, batch->plan->state.key);
    ns_tape_timer_switch(tape, NS_TIME_COMPUTE);
    if (trains_vision(t)) {
        ns_tensor *parts[] = {
            scenes.entities,
            ns_vision_trainer_forward(&t->vision, tape, batch, t->views, count, t->entities)};
        scenes.entities = ns_join_columns(tape, parts, 2);
    }
    return scenes;
}

static void step_loss(void *self, ns_tape *tape, const ns_batch *batch)
{
    trainer *t = self;
    ns_pass pass = {rules_in(t->phase), .frozen = t->phase >= REFINE,
                    .classify = t->task->settings.mode == NS_SGCLS};
    ns_scene_batch scenes = load_batch(t, tape, batch, pass);
    ns_model_output output = ns_model_forward(t->model, tape, &scenes, pass);
    ns_add_likelihood_loss(&t->loss, tape, &scenes, &output, pass);
    if (t->phase != PERCEPTION && batch->micro_step == 0)
        ns_add_rule_regulariser(&t->loss, tape, &output);
}

static void enter_phase(void *self, int phase, bool resumed)
{
    trainer *t = self;
    bool hardens = phase >= HARDENED && t->phase < HARDENED;
    t->phase = phase;
    if (hardens && resumed)
        ns_model_index_rules(t->model, &t->model->hard);
    if (hardens && !resumed) {
        ns_harden(t->model, t->task);
        if (t->model->templates > 0)
            ns_log("hardened: %s from %s",
                   ns_plural(t->model->hard.set.count, "distinct rule").text,
                   ns_plural(t->model->templates, "template").text);
    }
}

static ns_detection_cache *detection_cache(trainer *t)
{
    return trains_vision(t) ? NULL : &t->detection_cache;
}

static ns_validation validate(void *self)
{
    trainer *t = self;
    ns_validation result;
    t->validation_status =
        ns_validate_scenes(&result, t->model, &t->task->scenes, t->host, rules_in(t->phase),
                           detection_cache(t), &t->validation_error);
    return t->validation_status == NS_OK ? result : (ns_validation){.accuracy = NAN, .loss = NAN};
}

static ns_status induce(trainer *t, ns_error *err)
{
    if (t->has_induced || t->task->settings.rules.induced == 0)
        return NS_OK;
    if (t->task->has_vision)
        NS_TRY(ns_vision_trainer_freeze(&t->vision, err));
    NS_TRY(ns_prune_rules(t->model, t->task, t->host, detection_cache(t), err));
    int kept = t->model->hard.set.count;
    int added = ns_induce_rules(t->model, t->task, (ns_example_source){view_example, t}, t->host);
    ns_log("induced: %s, beside %d from the templates", ns_plural(added, "rule").text, kept);
    t->has_induced = true;
    return NS_OK;
}

static ns_status prepare_step(void *self, const int32_t *shard, const int32_t *next, int rows,
                              ns_error *err)
{
    trainer *t = self;
    if (t->validation_status != NS_OK)
        return ns_fail(err, t->validation_status, "%s", t->validation_error.message);
    if (trains_vision(t))
        return ns_vision_trainer_fetch(&t->vision, shard, next, rows, err);
    if (t->task->has_vision)
        NS_TRY(ns_vision_trainer_freeze(&t->vision, err));
    return t->phase == INDUCED ? induce(t, err) : NS_OK;
}

/* The last phase that has steps takes all that are left. */
static int64_t end_of(const trainer *t, int phase, int64_t steps)
{
    bool induces = t->task->settings.rules.induced > 0;
    if (t->model->templates == 0 || phase == INDUCED || (phase == HARDENED && !induces))
        return steps;
    return NS_MIN(
        phase == HARDENED ? (t->ends[REFINE] + t->ends[HARDENED] + 1) / 2 : t->ends[phase], steps);
}

static void plan_phases(trainer *t, int64_t steps, ns_checkpoint *checkpoint)
{
    static const char *const names[PHASES] = {"perceive", "joint", "refine", "hardened", "induced"};
    const ns_neurorule_settings *settings = &t->task->settings;
    double hardened = settings->phases.hardened;
    double shares[INDUCED] = {settings->phases.perception, 1 - hardened - settings->phases.refine,
                              1 - hardened, 1};
    for (int phase = 0; phase < INDUCED; phase++)
        t->ends[phase] =
            NS_MAX(llround(shares[phase] * (double)steps), phase > 0 ? t->ends[phase - 1] : 0);
    ns_checkpoint_track(checkpoint, JOB_NAME, "phase_ends", NS_ON_HOST, NS_I64, INDUCED, t->ends);
    if (settings->rules.induced > 0)
        ns_checkpoint_track(checkpoint, JOB_NAME, "has_induced", NS_ON_HOST, NS_I64, 1,
                            &t->has_induced);

    ns_optimizer_settings optimizer = settings->train.optimizer;
    float rule_scale = settings->rules.lr / optimizer.lr;
    for (int phase = 0; phase < PHASES; phase++) {
        optimizer.group_count = 0;
        if (phase <= JOINT)
            optimizer.groups[optimizer.group_count++] = ns_model_group(t->model, NS_PERCEPTION, 1);
        if (phase >= JOINT)
            optimizer.groups[optimizer.group_count++] =
                ns_model_group(t->model, rules_in(phase), rule_scale);
        t->phases[phase] = (ns_phase){.name = names[phase],
                                      .end_step = end_of(t, phase, steps),
                                      .optimizer = optimizer,
                                      .restarts = true,
                                      .no_early_stop = phase == JOINT,
                                      .selects_alone = true,
                                      .plan = plan_step,
                                      .loss = step_loss};
    }
    /* Names' vectors share a direction, along which Adam's first steps can kill the ReLUs. */
    double share = t->model->sizes.text > 0 ? t->model->settings->open.warm_up : 0;
    int64_t text_warm_up = (int64_t)(share * (double)t->phases[JOINT].end_step);
    /* One cosine spans the first two phases, and each later one has its own. */
    for (int phase = 0; phase < PHASES; phase++) {
        int64_t begin = phase > 0 ? t->phases[phase - 1].end_step : 0;
        t->phases[phase].span =
            (ns_schedule_span){.cosine_begin = phase <= JOINT ? 0 : begin,
                               .cosine_end = t->phases[NS_MAX(phase, JOINT)].end_step,
                               .warm_up_begin = begin,
                               .least_warm_up = begin == 0 ? text_warm_up : 0,
                               .skips_warm_up = phase > JOINT};
    }
}

/* M P to mix the atoms and M² / N to chain them, by which the ranks get equal work. */
static float *scene_costs(const ns_neurorule_task *task)
{
    float *costs = NS_NEW(float, task->example_count);
    for (int64_t i = 0; i < task->example_count; i++) {
        float pairs = (float)task->examples[i].pairs;
        costs[i] = pairs * (pairs / (float)task->examples[i].entities + BALANCE_POINT);
    }
    return costs;
}

static ns_status take_weights(ns_scene_model *model, const ns_neurorule_task *task, ns_error *err)
{
    const ns_earlier_run *earlier = &task->earlier;
    if (!earlier->model)
        return model->extractor ? ns_mask2former_init(model->extractor->mask2former,
                                                      task->settings.vision.weights,
                                                      task->scenes.vocabulary.classes.names, err)
                                : NS_OK;
    NS_TRY(ns_earlier_run_apply(earlier, model, task->config, err));
    ns_log("train.init: starts from %s, which has %d of the %d classes and %d of the %d "
           "predicates, with %s",
           task->settings.train.init, task->sizes.classes - earlier->new_classes,
           task->sizes.classes, task->sizes.predicates - earlier->new_predicates,
           task->sizes.predicates,
           ns_plural(task->rules.written.count + task->rules.definitions.count,
                     task->rules.inherited ? "inherited rule" : "written rule")
               .text);
    return NS_OK;
}

/* A run that is cut short keeps its rules as they are. */
static ns_status finish(trainer *t, int64_t step, ns_error *err)
{
    ns_scene_model *model = t->model;
    if (t->phase < HARDENED)
        enter_phase(t, HARDENED, false);
    bool whole = step == t->phases[INDUCED].end_step;
    if (whole)
        NS_TRY(induce(t, err));
    ns_drop_light_rules(model);
    if (whole)
        NS_TRY(ns_prune_rules(model, t->task, t->host, detection_cache(t), err));
    ns_finish_rules(model, t->task);
    NS_TRY(ns_record_rules(model, t->task, t->host, detection_cache(t), step, err));
    return ns_calibrate_unseen(model, &t->task->scenes, t->host, detection_cache(t), err);
}

ns_status ns_train_scene_model(ns_scene_model *model, const ns_neurorule_task *task, ns_run *run,
                               ns_job_result *result, ns_error *err)
{
    const ns_context *context = run->context;
    uint64_t key = ns_subkey(task->settings.seed, NS_FOR_SCENE_MODEL);
    ns_model_init(model, task, context->backend, key);
    NS_TRY(ns_comm_agree(context->host, take_weights(model, task, err), err));
    trainer t = {task, model, context->host, .loss = ns_neurorule_loss_new(task, context->backend),
                 .vision = {task, model->extractor, .host = context->host}};
    float *costs = scene_costs(task);
    ns_job job = {.name = JOB_NAME,
                  .settings = task->settings.train.loop,
                  .examples = task->example_count,
                  .images_per_example = 1,
                  .costs = costs,
                  .key = key,
                  .params = &model->params,
                  .phases = t.phases,
                  .self = &t,
                  .load_data =
                      task->has_vision || task->settings.rules.induced > 0 ? prepare_step : NULL,
                  .enter = enter_phase,
                  .validate = task->scenes.counts[NS_VALIDATION] > 0 ? validate : NULL};
    t.views = NS_NEW(ns_view, NS_MIN(job.settings.batch, job.examples));
    t.examples = NS_NEW(int32_t, NS_MIN(job.settings.batch, job.examples));
    plan_phases(&t, ns_job_steps(&job), run->checkpoint);

    ns_status status = ns_train(&job, run, result, err);
    if (status == NS_OK)
        status = finish(&t, result->step, err);
    ns_vision_trainer_free(&t.vision);
    ns_detection_cache_free(&t.detection_cache);
    free(t.views);
    free(t.examples);
    free(costs);
    ns_neurorule_loss_free(&t.loss);
    return status;
}
