#include "train/loop.h"

#include <inttypes.h>

#include "core/log.h"
#include "core/memory.h"
#include "core/text.h"
#include "train/step.h"

typedef struct {
    const ns_job *job;
    ns_run *run;
    ns_backend *backend;
    ns_stepper stepper;
    ns_job_result *result;
    int64_t last_step;
    ns_step_plan plan; /* of the latest step */
    double started, stretch_started;
    int64_t steps_run;
    ns_timing_settings timing;
    int64_t next_look; /* at the clock, after so many timed steps; 0 for never */

    /* In the checkpoint. */
    int64_t step, phase, stale_epochs, best_step;
    ns_validation best;
    float *best_values; /* device */
} trainer;

static void track_state(trainer *t)
{
    const ns_optimizer *optimizer = &t->stepper.optimizer;
    int64_t size = t->job->params->size;
    const struct {
        const char *name;
        ns_residence residence;
        ns_dtype type;
        int64_t count;
        void *data;
    } sections[] = {
        {"step", NS_ON_HOST, NS_I64, 1, &t->step},
        {"phase", NS_ON_HOST, NS_I64, 1, &t->phase},
        {"stale_epochs", NS_ON_HOST, NS_I64, 1, &t->stale_epochs},
        {"best_step", NS_ON_HOST, NS_I64, 1, &t->best_step},
        {"best_accuracy", NS_ON_HOST, NS_F64, 1, &t->best.accuracy},
        {"best_loss", NS_ON_HOST, NS_F64, 1, &t->best.loss},
        {"updates", NS_ON_DEVICE, NS_I64, 1, &optimizer->state->updates},
        {"metered_steps", NS_ON_DEVICE, NS_I64, 1, &optimizer->state->metered},
        {"loss_totals", NS_ON_DEVICE, NS_F64, NS_METERS, optimizer->state->totals},
        {"values", NS_ON_DEVICE, NS_F32, size, t->job->params->values},
        {"best_values", NS_ON_DEVICE, NS_F32, size, t->best_values},
        {"means", NS_ON_DEVICE, NS_F32, size, optimizer->means},
        {"variances", NS_ON_DEVICE, NS_F32, size, optimizer->variances},
    };
    for (int i = 0; i < NS_COUNT(sections); i++)
        ns_checkpoint_track(t->run->checkpoint, t->job->name, sections[i].name,
                            sections[i].residence, sections[i].type, sections[i].count,
                            sections[i].data);
    /* Only on request, since times make equal runs' checkpoints differ. */
    if (t->timing.to_accuracy)
        ns_checkpoint_track(t->run->checkpoint, t->job->name, "progress", NS_ON_HOST, NS_F64,
                            sizeof(ns_progress) / sizeof(double), &t->result->progress);
}

static void copy_weights(const trainer *t, float *to, const float *from)
{
    t->backend->copy(t->backend, to, from, (size_t)t->job->params->size * sizeof *to);
    ns_params_changed(t->job->params);
}

static const ns_phase *enter_phase(trainer *t)
{
    int64_t index = 0;
    while (t->job->phases[index].end_step <= t->step)
        index++;
    const ns_phase *phase = &t->job->phases[index];
    if (index != t->phase || t->step == 0) {
        t->phase = index;
        t->stale_epochs = 0;
        ns_tape_measure_again(&t->stepper.tape);
        if (phase->restarts && t->best_step > 0 && t->job->settings.keep != NS_KEEP_LAST)
            copy_weights(t, t->job->params->values, t->best_values);
        if (phase->restarts)
            ns_optimizer_restart(&t->stepper.optimizer);
        if (phase->selects_alone)
            t->best_step = 0;
        if (t->job->enter)
            t->job->enter(t->job->self, (int)index, false);
    }
    return phase;
}

static ns_status diverged(const trainer *t, const char *what, ns_error *err)
{
    return ns_fail(err, NS_FAILED,
                   "the %s's %s stopped being finite by step %" PRId64
                   "; any checkpoint is from before that. Lower its rate",
                   t->job->name, what, t->step);
}

/* Waits for the queued steps and counts their time. Then all ranks have the same state. */
static ns_status synchronise(trainer *t, ns_update_state *state, ns_error *err)
{
    t->backend->download(t->backend, state, t->stepper.optimizer.state, sizeof *state);
    if (t->job->share_state)
        t->job->share_state(t->job->self);
    double seconds = ns_now() - t->stretch_started;
    t->result->seconds += seconds;
    t->result->progress.seconds += seconds;
    t->stretch_started = ns_now();
    return state->diverged ? diverged(t, "loss", err) : NS_OK;
}

static double seconds_left(const trainer *t)
{
    double each = (ns_now() - t->started) / (double)t->steps_run;
    double left = each * (double)(t->last_step - t->step);
    if (t->next_look == 0)
        return left;
    double steps = (double)(t->timing.untimed_steps + t->timing.steps - t->steps_run);
    return fmin(left, fmax(0, fmax(each * steps, t->timing.seconds - t->result->seconds)));
}

static double images_per_second(const trainer *t)
{
    return (double)t->result->images / (t->result->seconds + ns_now() - t->stretch_started);
}

static int decimals(double speed)
{
    return speed < 10 ? 2 : 0;
}

static bool is_better(ns_validation now, const ns_validation *kept)
{
    return !kept || now.accuracy > kept->accuracy ||
           (now.accuracy == kept->accuracy && now.loss < kept->loss);
}

static ns_validation validate(trainer *t)
{
    double started = ns_now();
    ns_validation now = t->job->validate(t->job->self);
    t->result->usage.validation_seconds += ns_now() - started;
    if (isnan(now.accuracy))
        return now;
    if (t->timing.to_accuracy)
        ns_progress_note(&t->result->progress,
                         (double)t->step / (double)ns_job_steps_per_epoch(t->job), now.accuracy);
    t->stale_epochs++;
    const ns_validation *kept = t->best_step > 0 ? &t->best : NULL;
    bool leads = t->job->prefers ? t->job->prefers(t->job->self, now, kept) : is_better(now, kept);
    if (leads)
        t->best = now;
    if (leads || (t->job->settings.keep == NS_KEEP_RECENT && !t->job->prefers &&
                  now.accuracy + now.error >= t->best.accuracy)) {
        t->best_step = t->step;
        t->stale_epochs = 0;
        copy_weights(t, t->best_values, t->job->params->values);
    }
    return now;
}

static void log_progress(const trainer *t, const ns_log_record *record, double speed)
{
    const ns_log_columns *columns = &t->run->request.columns;
    char regulariser[48] = "", validation[48] = "", pace[200] = "";
    if (columns->regulariser && !isnan(record->regulariser))
        snprintf(regulariser, sizeof regulariser, "  %s %.4f", columns->regulariser_label,
                 record->regulariser);
    if (t->job->validate)
        snprintf(validation, sizeof validation, "  val %s %.3f", columns->score,
                 record->validation_accuracy);
    if (t->steps_run > 0)
        snprintf(pace, sizeof pace, "  %.*f pictures/s  %s left", decimals(speed), speed,
                 ns_duration_text(seconds_left(t)).text);
    ns_log("%-8s epoch %2" PRId64 "/%d  loss %.4f%s%s%s", record->phase, record->epoch,
           t->job->settings.epochs, record->loss, regulariser, validation, pace);
}

/* Validates and logs the steps since the last call, if any of them learned. */
static ns_status validate_and_log(trainer *t, ns_error *err)
{
    ns_update_state state;
    NS_TRY(synchronise(t, &state, err));
    if (state.metered == 0)
        return NS_OK;
    ns_update_state *device = t->stepper.optimizer.state;
    t->backend->fill(t->backend, &device->metered, 0, sizeof state.metered);
    t->backend->fill(t->backend, device->totals, 0, sizeof state.totals);

    double speed = images_per_second(t);
    double regulariser = state.totals[NS_METER_REGULARISER] / (double)state.metered;
    ns_validation now =
        t->job->validate ? validate(t) : (ns_validation){.accuracy = NAN, .loss = NAN};
    ns_log_record record = {.phase = t->job->phases[t->phase].name,
                            .epoch = ns_ceil_div(t->step, ns_job_steps_per_epoch(t->job)),
                            .step = t->step,
                            .loss = state.totals[NS_METER_MAIN] / (double)state.metered,
                            .regulariser = regulariser != 0 ? regulariser : NAN,
                            .validation_accuracy = now.accuracy,
                            .validation_loss = now.loss,
                            .lr = t->plan.state.lr,
                            .temperature = t->plan.state.temperature};
    t->result->last_loss = record.loss;
    log_progress(t, &record, speed);
    ns_status status = ns_run_log(t->run, &record, err);
    t->stretch_started = ns_now();
    return status;
}

/* The step that ruins the weights still has a finite loss. */
static bool weights_are_finite(const trainer *t)
{
    const ns_params *params = t->job->params;
    float *values = NS_NEW(float, params->size);
    t->backend->download(t->backend, values, params->values, (size_t)params->size * sizeof *values);
    bool finite = true;
    for (int64_t at = 0; at < params->size; at++)
        finite &= isfinite(values[at]) != 0;
    free(values);
    return finite;
}

static ns_status save(trainer *t, ns_error *err)
{
    ns_update_state state;
    NS_TRY(synchronise(t, &state, err));
    if (!weights_are_finite(t))
        return diverged(t, "weights", err);
    NS_TRY(ns_run_begin(t->run, err));
    ns_status status = ns_checkpoint_save(t->run->checkpoint, err);
    t->result->usage.checkpoint_seconds += ns_now() - t->stretch_started;
    t->stretch_started = ns_now();
    return status;
}

/* After the last step there is nothing left to stop. */
static ns_status save_if_due(trainer *t, bool due, ns_error *err)
{
    if (t->step >= t->last_step)
        return save(t, err);
    ns_error request;
    bool stops =
        ns_comm_poll_stop(t->run->context->host, t->job->settings.max_seconds, &request) != NS_OK;
    if (due || stops)
        NS_TRY(save(t, err));
    if (stops)
        return ns_fail(err, NS_STOPPED,
                       "%s after step %" PRId64 " of %" PRId64 " of the %s, with a checkpoint",
                       request.message, t->step, t->last_step, t->job->name);
    return NS_OK;
}

static ns_status load_data(trainer *t, ns_error *err)
{
    ns_error cause;
    ns_status status =
        t->job->load_data ? ns_stepper_load_data(&t->stepper, t->step, &cause) : NS_OK;
    if (status == NS_OK)
        return NS_OK;
    NS_TRY(save(t, err));
    return ns_fail(err, status,
                   "%s%s after step %" PRId64 " of %" PRId64 " of the %s, with a checkpoint",
                   cause.message, status == NS_STOPPED ? "" : "; training ended", t->step,
                   t->last_step, t->job->name);
}

/* Completes the result's usage, and adds it to the run's. */
static void collect_usage(trainer *t)
{
    ns_usage *usage = &t->result->usage;
    t->backend->timer_collect(t->backend, usage->seconds);
    usage->steps = t->steps_run - t->result->untimed_steps;
    usage->reduced = t->stepper.reduced;
    usage->exchanged = t->stepper.exchanged;
    ns_usage_add(&t->run->usage, usage);
}

static ns_status start_timing(trainer *t, ns_error *err)
{
    NS_TRY(synchronise(t, &(ns_update_state){0}, err));
    collect_usage(t);
    t->stepper.reduced = t->stepper.exchanged = (ns_traffic){0};
    t->result->usage = (ns_usage){0};
    t->result->seconds = 0;
    t->result->images = 0;
    t->result->untimed_steps = t->steps_run;
    return NS_OK;
}

/* The ranks agree on when to look at the clock, so that other steps need no message for it. */
static ns_status end_if_timed_enough(trainer *t, ns_error *err)
{
    if (t->next_look == 0 || t->steps_run - t->timing.untimed_steps < t->next_look)
        return NS_OK;
    NS_TRY(synchronise(t, &(ns_update_state){0}, err));
    int64_t more =
        ns_steps_to_fill(&t->timing, t->run->context->host, t->next_look, t->result->seconds);
    t->next_look += more;
    if (more == 0)
        t->last_step = t->step;
    return NS_OK;
}

static ns_status advance(trainer *t, ns_error *err)
{
    const ns_job *job = t->job;
    const ns_loop_settings *settings = &job->settings;
    if (t->steps_run > 0 && t->steps_run == t->timing.untimed_steps)
        NS_TRY(start_timing(t, err));
    const ns_phase *phase = enter_phase(t);
    NS_TRY(load_data(t, err));
    t->plan = ns_stepper_run(&t->stepper, phase, t->step++);
    t->steps_run++;
    t->result->images += t->plan.images;
    ns_log_progress("%-8s epoch %2" PRId64 "/%d  step %" PRId64 "/%" PRId64
                    "  %.*f pictures/s  %s left",
                    phase->name, t->plan.epoch + 1, settings->epochs, t->step, t->last_step,
                    decimals(images_per_second(t)), images_per_second(t),
                    ns_duration_text(seconds_left(t)).text);

    bool save_due = settings->checkpoint_steps > 0 && t->step % settings->checkpoint_steps == 0;
    if (t->step % ns_job_steps_per_epoch(job) == 0 ||
        (phase->selects_alone && t->step == phase->end_step)) {
        NS_TRY(validate_and_log(t, err));
        if (!phase->no_early_stop && settings->patience > 0 &&
            t->stale_epochs >= settings->patience && t->step < phase->end_step) {
            ns_log("%s ends early: no better validation in %s", phase->name,
                   ns_plural(t->stale_epochs, "epoch").text);
            t->step = phase->end_step;
        }
    }
    NS_TRY(end_if_timed_enough(t, err));
    return save_if_due(t, save_due, err);
}

static ns_status run_steps(trainer *t, ns_error *err)
{
    NS_TRY(ns_checkpoint_check(t->run->checkpoint, err));
    ns_params_changed(t->job->params);
    if (t->job->settings.is_main)
        NS_TRY(ns_run_check_limits(t->run, t->step, t->last_step, err));
    if (t->step > 0) {
        ns_log("%s: resumed at step %" PRId64, t->job->name, t->step);
        if (t->job->enter)
            t->job->enter(t->job->self, (int)t->phase, true);
    }
    t->started = t->stretch_started = ns_now();
    while (t->step < t->last_step)
        NS_TRY(advance(t, err));
    /* A cut inside an epoch is validated after the checkpoint, so that resuming does not see it. */
    NS_TRY(validate_and_log(t, err));
    bool use_best = t->job->settings.keep != NS_KEEP_LAST && t->best_step > 0;
    if (use_best)
        copy_weights(t, t->job->params->values, t->best_values);
    t->result->step = t->step;
    t->result->kept_step = use_best ? t->best_step : t->step;
    return t->job->settings.is_main ? ns_run_begin(t->run, err) : NS_OK;
}

ns_status ns_train(const ns_job *job, ns_run *run, ns_job_result *result, ns_error *err)
{
    *result = (ns_job_result){.last_loss = NAN};
    int64_t steps = ns_job_steps(job), cut = job->settings.max_steps;
    trainer t = {.job = job,
                 .run = run,
                 .backend = run->context->backend,
                 .stepper = ns_stepper_new(job, run->context),
                 .result = result,
                 .last_step = cut > 0 ? NS_MIN(cut, steps) : steps,
                 .plan.state = {.lr = NAN, .temperature = NAN}};
    if (job->settings.is_main)
        t.timing = job->settings.timing;
    t.next_look = NS_MAX(t.timing.steps, t.timing.seconds > 0);
    t.best_values =
        ns_device_filled(&t.stepper.memory, 0, (size_t)job->params->size * sizeof(float));
    track_state(&t);
    ns_status status = run_steps(&t, err);
    collect_usage(&t);
    ns_checkpoint_forget(run->checkpoint, job->name);
    ns_stepper_free(&t.stepper);
    return status;
}

void ns_json_pace(ns_json *json, const ns_job_result *result)
{
    ns_json_real(json, "train_s", result->seconds);
    ns_json_real(json, "train_items_per_s", (double)result->images / result->seconds);
    ns_json_int(json, "untimed_steps", result->untimed_steps);
    ns_json_times(json, &result->usage);
    ns_json_progress(json, &result->progress);
}

void ns_json_training(ns_json *json, const ns_job_result *result)
{
    ns_json_traffic(json, &result->usage);
    ns_json_object(json, "train");
    ns_json_int(json, "steps", result->step);
    ns_json_int(json, "kept_step", result->kept_step);
    ns_json_end_object(json);
}
