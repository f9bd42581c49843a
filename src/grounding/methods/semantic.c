#include "grounding/methods/semantic.h"

static void loss(ns_trainer *trainer, ns_tape *tape, const ns_batch *batch NS_UNUSED,
                 const ns_concept_log_probs *log_probs)
{
    ns_concept_log_probs weighted = ns_trainer_with_prior(trainer, tape, log_probs);
    ns_semantic_loss(tape, &weighted);
}

void ns_add_semantic_phase(ns_trainer *trainer, const char *name)
{
    ns_trainer_add_phase(trainer, name, ns_job_steps(&trainer->job), NULL, loss);
}

static void add_phases(ns_trainer *trainer)
{
    ns_add_semantic_phase(trainer, "semantic");
}

const ns_method ns_semantic_method = {
    .name = "semantic",
    .add_phases = add_phases,
};
