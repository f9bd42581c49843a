/* The exact semantic loss, −ln P(label): DeepProbLog's objective. */
#include "grounding/method.h"

static void loss(void *trainer, ns_tape *tape, const ns_batch *batch)
{
    ns_concept_log_probs log_probs =
        ns_trainer_with_prior(trainer, tape, ns_trainer_forward(trainer, tape, batch));
    ns_semantic_loss(tape, &log_probs);
}

static void add_phases(ns_trainer *trainer)
{
    ns_trainer_add_phase(trainer, "semantic", ns_job_steps(&trainer->job), loss);
}

const ns_method ns_semantic_method = {.add_phases = add_phases};
