/* SoftenSG (Li et al., ICLR 2023). Each example keeps one assignment that has its label. An
 * annealed Metropolis-Hastings chain moves it, and the classifier learns it by cross-entropy. A
 * last stage learns the classifier's own predictions, wherever they have the label. */
#include "core/memory.h"
#include "grounding/method.h"

#define COLDEST 0.01
#define SOURCE_PERIOD 10 /* the source schedule learns in one epoch of so many */

typedef enum { COOL_LOG, COOL_EXP, COOL_LINEAR } cooling;

static const ns_key keys[] = {
    {"method.schedule", NS_KEY_CHOICE, "fused", .choices = "fused, source"},
    {"method.sampler_steps", NS_KEY_INT, "9", .low = 1, .high = 1e5},
    {"method.dropped_slots", NS_KEY_INT, "1", .high = 1000},
    {"method.temperature", NS_KEY_REAL, "1", .low = COLDEST, .high = 1e6},
    {"method.cooling", NS_KEY_CHOICE, "log", .choices = "log, exp, linear"},
    {"method.warm_up", NS_KEY_REAL, "0.03", .high = 1},
    {"method.stage2", NS_KEY_REAL, "0.16", .high = 1},
    {"method.stage2_weight_decay", NS_KEY_REAL, "0.0005", .high = 1e6},
    {0},
};

typedef struct {
    ns_advance_chains_args sampler;
    bool source_schedule;
    cooling cooling;
    double start_temperature, hottest;
    int64_t first_annealed_epoch;
    int64_t coolings; /* applied so far to `temperature` */
    double temperature;
} softensg;

static double cooled(const softensg *m, int64_t k)
{
    switch (m->cooling) {
    case COOL_LOG:
        return m->start_temperature / log(1.0 + (double)k);
    case COOL_EXP:
        return 0.95 * m->temperature;
    default:
        return m->temperature - 0.05 / sqrt((double)k);
    }
}

static void plan_annealed(void *self, ns_step_plan *plan)
{
    softensg *m = ((ns_trainer *)self)->method;
    int64_t epochs = plan->epoch - m->first_annealed_epoch;
    int period = m->source_schedule ? SOURCE_PERIOD : 1;
    for (; m->coolings < epochs / period; m->coolings++)
        m->temperature = cooled(m, m->coolings + 1);
    plan->state.temperature = (float)NS_MAX(COLDEST, NS_MIN(m->temperature, m->hottest));
    plan->learn = epochs % period == period - 1;
    ns_trainer_plan(self, plan);
}

static void sample_and_learn(ns_trainer *trainer, ns_tape *tape, const ns_batch *batch, int steps,
                             bool accept_all)
{
    const softensg *m = trainer->method;
    ns_concept_log_probs log_probs =
        ns_trainer_with_prior(trainer, tape, ns_trainer_forward(trainer, tape, batch));
    ns_advance_chains_args sampler = m->sampler;
    sampler.steps = steps;
    sampler.accept_all = accept_all;
    ns_advance_chains(tape, &log_probs, sampler);
    ns_assignment_loss(tape, &log_probs, trainer->chains.device);
}

static void warm_up_loss(void *trainer, ns_tape *tape, const ns_batch *batch)
{
    sample_and_learn(trainer, tape, batch, 1, true);
}

static void annealed_loss(void *trainer, ns_tape *tape, const ns_batch *batch)
{
    const softensg *m = ((ns_trainer *)trainer)->method;
    int steps = m->source_schedule ? !batch->plan->learn : m->sampler.steps;
    sample_and_learn(trainer, tape, batch, steps, false);
}

static void stage2_loss(void *self, ns_tape *tape, const ns_batch *batch)
{
    ns_trainer *trainer = self;
    ns_concept_log_probs log_probs = ns_trainer_forward(trainer, tape, batch);
    NS_LAUNCH(tape->backend, feasible_argmax, batch->rows, 1, log_probs.logic,
              trainer->chains.device);
    ns_assignment_loss(tape, &log_probs, trainer->chains.device);
}

/* The fused schedule keeps the config's optimiser; the source's changes from SGD to Adam. */
static void add_stage2(ns_trainer *trainer, const softensg *m)
{
    const ns_config *config = trainer->args.config;
    ns_phase *phase =
        ns_trainer_add_phase(trainer, "stage2", ns_job_steps(&trainer->job), stage2_loss);
    phase->restarts = true;
    if (m->source_schedule)
        phase->optimizer = (ns_optimizer_settings){.kind = NS_ADAM, .lr = 1e-3f};
    phase->optimizer.weight_decay = (float)ns_config_real(config, "method.stage2_weight_decay");
}

static void add_phases(ns_trainer *trainer)
{
    const ns_config *config = trainer->args.config;
    int slots = trainer->logic.diagram.slots;
    int64_t first = trainer->method_first_step, steps = ns_job_steps(&trainer->job);
    /* After a warm start, a random walk or a chain hotter than the posterior (T = 1/n) would undo
     * the naming. */
    bool warm = first > 0;
    int64_t warm_up_end =
        warm ? first : llround((double)steps * ns_config_real(config, "method.warm_up"));
    int64_t stage2_steps = llround((double)steps * ns_config_real(config, "method.stage2"));

    softensg *m = trainer->method = ns_arena_take(&trainer->host_memory, sizeof *m);
    *m = (softensg){.sampler = ns_trainer_add_chains(trainer, 1),
                    .source_schedule = ns_config_choice(config, "method.schedule") == 1,
                    .cooling = (cooling)ns_config_choice(config, "method.cooling"),
                    .start_temperature = ns_config_real(config, "method.temperature"),
                    .hottest = warm ? 1.0 / slots : INFINITY,
                    .first_annealed_epoch = warm_up_end / ns_job_steps_per_epoch(&trainer->job)};
    m->temperature = m->start_temperature;
    m->sampler.steps = (int)ns_config_int(config, "method.sampler_steps");

    ns_trainer_add_phase(trainer, "warm-up", warm_up_end, warm_up_loss)->no_early_stop = true;
    ns_trainer_add_phase(trainer, "anneal", steps - stage2_steps, annealed_loss)->plan =
        plan_annealed;
    add_stage2(trainer, m);
}

const ns_method ns_softensg_method = {.keys = keys, .samples = true, .add_phases = add_phases};
