#include "grounding/methods/softensg.h"

#include "core/memory.h"

#define MIN_TEMPERATURE 0.01
#define SOURCE_PERIOD 10 /* the source schedule learns in one epoch of so many */

static const ns_key keys[] = {
    {"method.schedule", NS_KEY_CHOICE, "fused", .choices = NS_SOFTENSG_SCHEDULE_NAMES,
     .meaning = "`fused` samples and learns in every step. `source` is the authors' schedule: nine "
                "epochs only sample, and the tenth only learns."},
    {"method.sampler_steps", NS_KEY_INT, "9", .low = 1, .high = 1e5,
     .meaning =
         "Steps of the Metropolis-Hastings chain before each gradient step of the fused schedule."},
    {"method.dropped_slots", NS_KEY_INT, "1", .high = 1000,
     .meaning = "The slots (one concept of one object) that a proposal solves for, after it has "
                "redrawn one. Other methods with such chains read it too."},
    {"method.temperature", NS_KEY_REAL, "1", .low = MIN_TEMPERATURE, .high = 1e6,
     .meaning = "The chains' initial temperature T₀."},
    {"method.cooling", NS_KEY_CHOICE, "log", .choices = NS_COOLING_NAMES,
     .meaning = "The annealing schedule. After epoch k, `log` gives T₀ / ln(1 + k), `exp` 0.95 T, "
                "and `linear` T − 0.05/√k."},
    {"method.warm_up", NS_KEY_REAL, "0.03", .high = 1,
     .meaning = "The share of all steps spent on the phase `warm-up`."},
    {"method.stage2", NS_KEY_REAL, "0.16", .high = 1,
     .meaning = "The share of all steps spent on the second stage, which learns the model's own "
                "predictions where they have the label."},
    {"method.stage2_weight_decay", NS_KEY_REAL, "0.0005", .high = 1e6,
     .meaning = "Replaces `train.weight_decay` in the second stage."},
    {0},
};

ns_softensg_settings ns_softensg_settings_from(const ns_config *config)
{
    return (ns_softensg_settings){
        .schedule = (ns_softensg_schedule)ns_config_choice(config, "method.schedule"),
        .sampler_steps = (int)ns_config_int(config, "method.sampler_steps"),
        .dropped_slots = (int)ns_config_int(config, "method.dropped_slots"),
        .temperature = ns_config_real(config, "method.temperature"),
        .cooling = (ns_cooling)ns_config_choice(config, "method.cooling"),
        .warm_up = ns_config_real(config, "method.warm_up"),
        .stage2 = ns_config_real(config, "method.stage2"),
        .stage2_weight_decay = (float)ns_config_real(config, "method.stage2_weight_decay")};
}

static void read_settings(void *settings, const ns_config *config)
{
    *(ns_softensg_settings *)settings = ns_softensg_settings_from(config);
}

/* The temperature after cooling k. */
static double cooled(const ns_softensg_state *state, int64_t k)
{
    switch (state->settings->cooling) {
    case NS_COOLING_LOG:
        return state->settings->temperature / log(1.0 + (double)k);
    case NS_COOLING_EXP:
        return 0.95 * state->temperature;
    default:
        return state->temperature - 0.05 / sqrt((double)k);
    }
}

static void plan_annealed(ns_trainer *trainer, ns_step_plan *plan)
{
    ns_softensg_state *state = trainer->state;
    int64_t epochs = plan->epoch - state->first_annealed_epoch;
    int period = state->settings->schedule == NS_SOFTENSG_SOURCE ? SOURCE_PERIOD : 1;
    for (; state->coolings < epochs / period; state->coolings++)
        state->temperature = cooled(state, state->coolings + 1);
    plan->state.temperature =
        (float)NS_MAX(MIN_TEMPERATURE, NS_MIN(state->temperature, state->max_temperature));
    plan->learn = epochs % period == period - 1;
}

static void sample_and_learn(ns_trainer *trainer, ns_tape *tape,
                             const ns_concept_log_probs *log_probs, int steps, bool accept_all)
{
    const ns_softensg_state *state = trainer->state;
    ns_concept_log_probs weighted = ns_trainer_with_prior(trainer, tape, log_probs);
    ns_advance_chains_args sampler = state->sampler;
    sampler.steps = steps;
    sampler.accept_all = accept_all;
    ns_advance_chains(tape, &weighted, sampler);
    ns_assignment_loss(tape, &weighted, trainer->chains.device);
}

static void warm_up_loss(ns_trainer *trainer, ns_tape *tape, const ns_batch *batch NS_UNUSED,
                         const ns_concept_log_probs *log_probs)
{
    sample_and_learn(trainer, tape, log_probs, 1, true);
}

static void annealed_loss(ns_trainer *trainer, ns_tape *tape, const ns_batch *batch,
                          const ns_concept_log_probs *log_probs)
{
    const ns_softensg_settings *own = ((const ns_softensg_state *)trainer->state)->settings;
    int steps = own->schedule == NS_SOFTENSG_SOURCE ? !batch->plan->learn : own->sampler_steps;
    sample_and_learn(trainer, tape, log_probs, steps, false);
}

static void stage2_loss(ns_trainer *trainer, ns_tape *tape, const ns_batch *batch,
                        const ns_concept_log_probs *log_probs)
{
    NS_LAUNCH(tape->backend, feasible_argmax, batch->rows, 1, log_probs->logic,
              trainer->chains.device, ns_take_registers(tape, log_probs, 1));
    ns_assignment_loss(tape, log_probs, trainer->chains.device);
}

/* The fused schedule keeps the config's optimiser; the source's changes from SGD to Adam. */
static void add_stage2(ns_trainer *trainer, const ns_softensg_settings *settings)
{
    ns_phase *phase =
        ns_trainer_add_phase(trainer, "stage2", ns_job_steps(&trainer->job), NULL, stage2_loss);
    phase->restarts = true;
    if (settings->schedule == NS_SOFTENSG_SOURCE)
        phase->optimizer = (ns_optimizer_settings){.kind = NS_ADAM, .lr = 1e-3f};
    phase->optimizer.weight_decay = settings->stage2_weight_decay;
}

void ns_add_softensg_phases(ns_trainer *trainer, const ns_softensg_settings *settings)
{
    int64_t first = trainer->method_first_step, steps = ns_job_steps(&trainer->job);
    /* After a warm start, a random walk or a temperature above the posterior's would undo the
     * naming. */
    bool warm = first > 0;
    int64_t warm_up_end = warm ? first : llround((double)steps * settings->warm_up);
    int64_t anneal_end = steps - llround((double)steps * settings->stage2);
    *(ns_softensg_state *)trainer->state = (ns_softensg_state){
        .settings = settings,
        .sampler = ns_trainer_add_chains(trainer, 1, settings->dropped_slots),
        .temperature = settings->temperature,
        .max_temperature = warm ? 1.0 / trainer->logic.diagram.slots : INFINITY,
        .first_annealed_epoch = warm_up_end / ns_job_steps_per_epoch(&trainer->job)};

    ns_trainer_add_phase(trainer, "warm-up", warm_up_end, NULL, warm_up_loss)->no_early_stop = true;
    ns_trainer_add_phase(trainer, "anneal", anneal_end, plan_annealed, annealed_loss);
    add_stage2(trainer, settings);
}

static void add_phases(ns_trainer *trainer)
{
    ns_add_softensg_phases(trainer, trainer->settings->method_settings);
}

const ns_method ns_softensg_method = {
    .name = "softensg",
    .keys = keys,
    .settings_size = sizeof(ns_softensg_settings),
    .state_size = sizeof(ns_softensg_state),
    .has_sampler = true,
    .read_settings = read_settings,
    .add_phases = add_phases,
};
