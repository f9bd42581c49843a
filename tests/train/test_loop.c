#include "tests/support/test.h"
#include "train/loop.h"
#include "train/schedule.h"
#include "train/step.h"

enum { EXAMPLES = 10, BATCH = 4, STEPS_PER_EPOCH = 3 };

/* One weight whose gradient is always −1, so SGD at rate 1 counts the steps. */
typedef struct {
    ns_params params;
    int visits[EXAMPLES], validations, entered;
    const double *accuracies;
    int32_t first_of_epoch[8];
} counter;

static void count_step(void *self, ns_tape *tape, const ns_batch *batch)
{
    counter *c = self;
    const int32_t *examples = FETCH(int32_t, batch->examples, batch->rows);
    for (int row = 0; row < batch->rows; row++) {
        if (examples[row] != NS_PADDING)
            c->visits[examples[row]]++;
    }
    if (batch->micro_step > 0)
        return;
    if (batch->plan->step % STEPS_PER_EPOCH == 0)
        c->first_of_epoch[batch->plan->epoch] = examples[0];
    ns_tape_add_loss(tape, NS_METER_MAIN, DEVICE(&(float){1}, 1), 1, &c->params.list[0].tensor,
                     DEVICE(&(float){-1}, 1));
}

static ns_validation scripted_validation(void *self)
{
    counter *c = self;
    return (ns_validation){c->accuracies[c->validations++], .error = 0.05};
}

static void note_entry(void *self, int phase, bool resumed)
{
    ((counter *)self)->entered += resumed ? 0 : 1 << phase;
}

static float run_counter(counter *c, ns_loop_settings settings, ns_phase *phases,
                         ns_job_result *result)
{
    ns_params_declare(&c->params, ns_format("count"), (ns_shape){1, {1}}, 0);
    ns_params_build(&c->params, BACKEND, 0);
    settings.batch = BATCH;
    ns_job job = {"counter",
                  settings,
                  EXAMPLES,
                  2,
                  .key = 1,
                  .params = &c->params,
                  .phases = phases,
                  .self = c,
                  .validate = c->accuracies ? scripted_validation : NULL,
                  .enter = note_entry};
    ns_run run;
    ns_error err;
    ns_run_open_scratch(&run, &test_context);
    CU_ASSERT(test_succeeded(ns_train(&job, &run, result, &err), &err));
    float value = *FETCH(float, c->params.values, 1);
    ns_run_close(&run);
    ns_params_free(&c->params);
    return value;
}

static ns_phase phase_until(int64_t epoch)
{
    return (ns_phase){"count", epoch * STEPS_PER_EPOCH, {NS_SGD, .lr = 1}, .loss = count_step};
}

TEST(each_epoch_visits_every_example_once_in_a_new_order_at_a_decayed_rate)
{
    counter c = {0};
    ns_job_result result;
    ns_loop_settings settings = {.epochs = 4, .micro_batch = 3, .lr_decay = 0.5};
    CU_ASSERT_EQUAL(run_counter(&c, settings, (ns_phase[]){phase_until(4)}, &result), 3 * 1.875);
    for (int example = 0; example < EXAMPLES; example++)
        CU_ASSERT_EQUAL(c.visits[example], 4);
    CU_ASSERT(memcmp(c.first_of_epoch, c.first_of_epoch + 1, 3 * sizeof(int32_t)) != 0);
    CU_ASSERT(result.step == 12 && result.images == 80 && result.last_loss == 1);
}

TEST(patience_ends_a_phase_and_the_next_restarts_from_the_best_weights)
{
    counter c = {.accuracies = (double[]){0.5, 0.7, 0.6, 0.7, 0.8, 0.1}};
    ns_phase phases[] = {phase_until(6), phase_until(8)};
    phases[1].restarts = true;
    ns_job_result result;
    ns_loop_settings settings = {.epochs = 8, .patience = 2, .keep = NS_KEEP_BEST, .lr_decay = 1};
    /* Epochs 5 and 6 are skipped; epoch 7 goes on from epoch 2's weights, and is the best. */
    CU_ASSERT_EQUAL(run_counter(&c, settings, phases, &result), 9);
    CU_ASSERT(c.validations == 6 && result.kept_step == 21 && result.step == 24);
}

TEST(recent_weights_are_kept_unless_they_are_worse_than_the_best_beyond_its_error)
{
    counter c = {.accuracies = (double[]){0.5, 0.7, 0.66, 0.62}};
    ns_job_result result;
    ns_loop_settings settings = {.epochs = 4, .keep = NS_KEEP_RECENT, .lr_decay = 1};
    CU_ASSERT_EQUAL(run_counter(&c, settings, (ns_phase[]){phase_until(4)}, &result), 9);
}

/* Over n steps, Σ ½ (1 + cos π i / n) = (n + 1) / 2. */
TEST(the_rate_warms_up_and_follows_a_cosine_over_the_job_or_over_a_phase)
{
    ns_job_result result;
    ns_loop_settings warm = {.epochs = 4, .lr_decay = 1, .warm_up_steps = 4};
    ns_loop_settings cosine = {.epochs = 4, .lr_decay = 1, .schedule = NS_SCHEDULE_COSINE};
    ns_phase phases[] = {phase_until(2), phase_until(4)};
    CU_ASSERT_DOUBLE_EQUAL(run_counter(&(counter){0}, warm, phases, &result), 10.5, 1e-5);
    CU_ASSERT_DOUBLE_EQUAL(run_counter(&(counter){0}, cosine, phases, &result), 6.5, 1e-5);
    phases[0].span = (ns_schedule_span){.cosine_end = 6, .skips_warm_up = true};
    phases[1].span = (ns_schedule_span){6, 12, .warm_up_begin = 6};
    CU_ASSERT_DOUBLE_EQUAL(run_counter(&(counter){0}, warm, phases, &result), 10.5, 1e-5);
    CU_ASSERT_DOUBLE_EQUAL(run_counter(&(counter){0}, cosine, phases, &result), 7, 1e-5);
}

TEST(a_reference_batch_scales_the_rate_and_the_warm_up)
{
    ns_phase phase = {.optimizer = {NS_ADAM, .lr = 1}};
    ns_job job = {.settings = {10, .batch = 1024, .reference_batch = 64, .lr_decay = 1},
                  .examples = 10240};
    CU_ASSERT_DOUBLE_EQUAL(ns_learning_rate(&job, &phase, 0), 4.0 / 5, 1e-6);
    CU_ASSERT_DOUBLE_EQUAL(ns_learning_rate(&job, &phase, 4), 4, 1e-6);
    phase.optimizer.kind = NS_SGD;
    job.settings.warm_up_steps = 320;
    CU_ASSERT_DOUBLE_EQUAL(ns_learning_rate(&job, &phase, 9), 16.0 * 10 / 20, 1e-6);
    job.examples = 128; /* which is then the batch */
    CU_ASSERT_DOUBLE_EQUAL(ns_learning_rate(&job, &phase, 7), 2.0 * 8 / 160, 1e-6);
    job.settings = (ns_loop_settings){10, .batch = 64, .reference_batch = 64, .lr_decay = 1};
    CU_ASSERT_DOUBLE_EQUAL(ns_learning_rate(&job, &phase, 0), 1, 0);
}

TEST(timing_leaves_out_the_first_steps_and_ends_the_job)
{
    ns_phase phases[] = {{"only", 24, {NS_SGD, .lr = 1}, .loss = count_step}};
    ns_loop_settings settings = {8, .lr_decay = 1, .timing = {4, 3}, .is_main = true};
    ns_job_result result;
    CU_ASSERT_DOUBLE_EQUAL(run_counter(&(counter){0}, settings, phases, &result), 7, 1e-5);
    CU_ASSERT(result.untimed_steps == 4 && result.usage.steps == 3);
    CU_ASSERT_EQUAL(result.images, 2 * EXAMPLES);
    CU_ASSERT_EQUAL(result.usage.reduced.calls, 3);
    settings.timing.seconds = 1e6;
    CU_ASSERT_DOUBLE_EQUAL(run_counter(&(counter){0}, settings, phases, &result), 24, 1e-5);
    settings.timing.seconds = 0;
    settings.is_main = false;
    CU_ASSERT_DOUBLE_EQUAL(run_counter(&(counter){0}, settings, phases, &result), 24, 1e-5);
}

TEST(the_steps_that_fill_a_time_are_guessed_from_those_so_far)
{
    ns_timing_settings settings = {.seconds = 10};
    CU_ASSERT_EQUAL(ns_steps_to_fill(&settings, ns_comm_solo(), 100, 5), 101);
    CU_ASSERT_EQUAL(ns_steps_to_fill(&settings, ns_comm_solo(), 1, 0), 9);
    CU_ASSERT_EQUAL(ns_steps_to_fill(&settings, ns_comm_solo(), 100, 10), 0);
}

TEST(progress_keeps_each_new_best_and_when_full_forgets_the_smallest_gain)
{
    ns_progress progress = {0};
    for (int epoch = 0; epoch <= NS_MOST_BESTS; epoch++) {
        progress.seconds = 2 * epoch;
        ns_progress_note(&progress, epoch, epoch == 5 ? 4.5 : epoch);
        ns_progress_note(&progress, epoch + 0.5, epoch - 1);
    }
    CU_ASSERT_EQUAL(progress.count, NS_MOST_BESTS);
    CU_ASSERT(progress.bests[4].epochs == 4 && progress.bests[5].seconds == 12);
    CU_ASSERT_EQUAL(progress.bests[NS_MOST_BESTS - 1].accuracy, NS_MOST_BESTS);
}

TEST(max_steps_cuts_inside_an_epoch_and_the_last_weights_can_be_kept)
{
    counter c = {.accuracies = (double[]){0.9, 0.1}};
    ns_job_result result;
    ns_loop_settings settings = {.epochs = 4, .max_steps = 5, .lr_decay = 1};
    CU_ASSERT_EQUAL(run_counter(&c, settings, (ns_phase[]){phase_until(4)}, &result), 5);
    CU_ASSERT_EQUAL(c.validations, 2);
}

TEST(a_phase_that_is_judged_alone_keeps_its_own_best_weights)
{
    counter c = {.accuracies = (double[]){0.9, 0.8, 0.3, 0.2}};
    ns_phase phases[] = {phase_until(1), phase_until(0), phase_until(3)};
    phases[0].end_step = phases[1].end_step = 4;
    phases[0].selects_alone = phases[2].selects_alone = phases[2].restarts = true;
    ns_job_result result;
    ns_loop_settings settings = {.epochs = 3, .keep = NS_KEEP_BEST, .lr_decay = 1};
    /* Steps 5 and 6 go on from the weights of step 3, and are the best of their phase. */
    CU_ASSERT_EQUAL(run_counter(&c, settings, phases, &result), 5);
    CU_ASSERT(c.validations == 4 && result.kept_step == 6 && c.entered == 5);
}

static void note_examples(void *self, ns_tape *tape NS_UNUSED, const ns_batch *batch)
{
    for (int row = 0; row < batch->rows; row++) {
        if (batch->host_examples[row] != NS_PADDING)
            ((int *)self)[batch->host_examples[row]]++;
    }
}

TEST(ranks_get_each_example_once_and_equal_costs)
{
    static const float costs[EXAMPLES] = {9, 1, 1, 8, 2, 2, 7, 3, 1, 2};
    ns_params params = {0};
    ns_params_declare(&params, ns_format("x"), (ns_shape){1, {1}}, 0);
    ns_params_build(&params, BACKEND, 0);
    int visits[EXAMPLES] = {0};
    ns_job job = {"costs",           {.batch = EXAMPLES, .micro_batch = 3},
                  EXAMPLES,          .costs = costs,
                  .params = &params, .self = visits};
    ns_comm host = *ns_comm_solo();
    ns_context context = {.backend = BACKEND, .host = &host, .device = ns_comm_solo()};
    for (host.size = 3; host.rank < host.size; host.rank++) {
        ns_stepper stepper = ns_stepper_new(&job, &context);
        ns_stepper_run(&stepper, &(ns_phase){.loss = note_examples}, 0);
        float dealt = 0;
        for (int example = 0; example < EXAMPLES; example++)
            dealt += (float)visits[example] * costs[example];
        CU_ASSERT_EQUAL(dealt, 12 * (host.rank + 1));
        ns_stepper_free(&stepper);
    }
    for (int example = 0; example < EXAMPLES; example++)
        CU_ASSERT_EQUAL(visits[example], 1);
    ns_params_free(&params);
}
