/* In the style of Act-to-Ground (Lymperopoulos and Liu, NeSy 2025), whose source we could not read.
 * Several chains for each example sample the posterior, and the classifier learns their mean. */
#include "core/memory.h"
#include "grounding/method.h"

static const ns_key keys[] = {
    {"method.a2g.chains", NS_KEY_INT, "4", .low = 1, .high = 256},
    {"method.a2g.steps", NS_KEY_INT, "10", .low = 1, .high = 1e5},
    {"method.a2g.heat", NS_KEY_REAL, "1", .low = 1, .high = 1e6},
    {"method.a2g.cooled_by", NS_KEY_REAL, "0.8", .low = 0.001, .high = 1},
    {0},
};

/* T = 1/n is the posterior. It starts at `heat` times that, unless that would undo a warm start. */
static void plan(void *self, ns_step_plan *plan)
{
    const ns_trainer *trainer = self;
    const ns_config *config = trainer->args.config;
    double heat = trainer->method_first_step > 0 ? 1 : ns_config_real(config, "method.a2g.heat");
    double cold_step =
        (double)ns_job_steps(&trainer->job) * ns_config_real(config, "method.a2g.cooled_by");
    plan->state.temperature = (float)(pow(heat, fmax(0, 1 - (double)plan->step / cold_step)) /
                                      trainer->logic.diagram.slots);
    ns_trainer_plan(self, plan);
}

static void loss(void *self, ns_tape *tape, const ns_batch *batch)
{
    ns_trainer *trainer = self;
    ns_concept_log_probs log_probs =
        ns_trainer_with_prior(trainer, tape, ns_trainer_forward(trainer, tape, batch));
    ns_visit_loss(tape, &log_probs, *(const ns_advance_chains_args *)trainer->method);
}

static void add_phases(ns_trainer *trainer)
{
    const ns_config *config = trainer->args.config;
    ns_advance_chains_args *sampler = trainer->method =
        ns_arena_take(&trainer->host_memory, sizeof *sampler);
    *sampler = ns_trainer_add_chains(trainer, (int)ns_config_int(config, "method.a2g.chains"));
    sampler->steps = (int)ns_config_int(config, "method.a2g.steps");
    ns_trainer_add_phase(trainer, "a2g", ns_job_steps(&trainer->job), loss)->plan = plan;
}

const ns_method ns_a2g_method = {.keys = keys, .samples = true, .add_phases = add_phases};
