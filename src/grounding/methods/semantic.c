/* The exact semantic loss, −ln P(label): DeepProbLog's objective. */
#include "grounding/method.h"

static void loss(void *learner, ns_tape *tape, const ns_batch *batch)
{
    ns_beliefs beliefs =
        ns_learner_with_prior(learner, tape, ns_learner_forward(learner, tape, batch));
    ns_semantic_loss(tape, &beliefs);
}

static void add_phases(ns_learner *learner)
{
    ns_learner_add_phase(learner, "semantic", ns_job_steps(&learner->job), loss);
}

const ns_method ns_semantic_method = {.add_phases = add_phases};
