#include "grounding/methods/a2g.h"

#include "grounding/methods/softensg.h"

typedef struct {
    int chains, steps, dropped_slots;
    float alpha, omega;
    double heat;      /* the first temperature, as a multiple of the posterior's */
    double cooled_by; /* the share of the steps after which it is the posterior's */
} a2g_settings;

static const ns_key keys[] = {
    {"method.a2g.alpha", NS_KEY_REAL, "0.01", .high = 1e6, .former = "0",
     .meaning =
         "α, the weight of the term that moves probability from a wrong draw to a chain's state."},
    {"method.a2g.omega", NS_KEY_REAL, "1000", .high = 1e30,
     .meaning = "ω: the term of `method.a2g.alpha` is left out where the chain's state leads the "
                "draw by more than this in log-probability."},
    {"method.a2g.chains", NS_KEY_INT, "4", .low = 1, .high = 256,
     .meaning = "Markov chains for each example."},
    {"method.a2g.steps", NS_KEY_INT, "10", .low = 1, .high = 1e5,
     .meaning = "Steps of each chain before a gradient step."},
    {"method.a2g.heat", NS_KEY_REAL, "2", .low = 1, .high = 1e6, .former = "1",
     .meaning = "The chains' temperature factor γ starts here, and falls geometrically. Naming's "
                "warm start sets it to 1."},
    {"method.a2g.cooled_by", NS_KEY_REAL, "0.8", .low = 0.001, .high = 1,
     .meaning = "The share of all steps by which γ is 1."},
    {0},
};

/* Its chains make SoftenSG's proposals. */
static void read_settings(void *settings, const ns_config *config)
{
    *(a2g_settings *)settings =
        (a2g_settings){.chains = (int)ns_config_int(config, "method.a2g.chains"),
                       .steps = (int)ns_config_int(config, "method.a2g.steps"),
                       .dropped_slots = ns_softensg_settings_from(config).dropped_slots,
                       .alpha = (float)ns_config_real(config, "method.a2g.alpha"),
                       .omega = (float)ns_config_real(config, "method.a2g.omega"),
                       .heat = ns_config_real(config, "method.a2g.heat"),
                       .cooled_by = ns_config_real(config, "method.a2g.cooled_by")};
}

/* T = 1/n is the posterior. It starts at `heat` times that, unless that would undo a warm start. */
static void plan(ns_trainer *trainer, ns_step_plan *plan)
{
    const a2g_settings *own = trainer->settings->method_settings;
    double heat = trainer->method_first_step > 0 ? 1 : own->heat;
    double cooling_steps = (double)ns_job_steps(&trainer->job) * own->cooled_by;
    plan->state.temperature = (float)(pow(heat, fmax(0, 1 - (double)plan->step / cooling_steps)) /
                                      trainer->logic.diagram.slots);
}

void ns_free_draw_loss(ns_tape *tape, const ns_concept_log_probs *log_probs,
                       const int32_t *assignments, int chains, float alpha, float omega)
{
    int64_t rows = log_probs->rows;
    int32_t *draws = NS_TAPE_TAKE(tape, int32_t, rows * log_probs->logic.diagram.slots);
    float *loss = NS_TAPE_TAKE(tape, float, rows);
    float *grad = NS_TAPE_TAKE(tape, float, ns_shape_count(log_probs->log_q->shape));
    NS_LAUNCH(tape->backend, free_draw_loss, rows, 1, log_probs->logic, chains, alpha, omega,
              assignments, draws, ns_take_registers(tape, log_probs, 1), loss, grad);
    ns_tape_add_loss(tape, NS_METER_MAIN, loss, rows, log_probs->log_q, grad);
}

/* A label prior guides the chains, but not the free draw. */
static void loss(ns_trainer *trainer, ns_tape *tape, const ns_batch *batch NS_UNUSED,
                 const ns_concept_log_probs *log_probs)
{
    const a2g_settings *own = trainer->settings->method_settings;
    const ns_advance_chains_args *sampler = trainer->state;
    ns_concept_log_probs weighted = ns_trainer_with_prior(trainer, tape, log_probs);
    ns_visit_loss(tape, &weighted, *sampler);
    if (own->alpha > 0)
        ns_free_draw_loss(tape, log_probs, sampler->assignments, own->chains, own->alpha,
                          own->omega);
}

static void add_phases(ns_trainer *trainer)
{
    const a2g_settings *own = trainer->settings->method_settings;
    ns_advance_chains_args *sampler = trainer->state;
    *sampler = ns_trainer_add_chains(trainer, own->chains, own->dropped_slots);
    sampler->steps = own->steps;
    ns_trainer_add_phase(trainer, "a2g", ns_job_steps(&trainer->job), plan, loss);
}

const ns_method ns_a2g_method = {
    .name = "a2g",
    .keys = keys,
    .settings_size = sizeof(a2g_settings),
    .state_size = sizeof(ns_advance_chains_args),
    .has_sampler = true,
    .read_settings = read_settings,
    .add_phases = add_phases,
};
