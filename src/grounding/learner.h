/* Trains the classifier: the warm start on named clusters, then a method's phases, with the pair
 * term beside both. Of true concepts it sees only those that the user has given. */
#ifndef NS_GROUNDING_LEARNER_H
#define NS_GROUNDING_LEARNER_H

#include "grounding/given_labels.h"
#include "grounding/logic_ops.h"
#include "grounding/pair_term.h"
#include "logic/knowledge.h"
#include "tensor/feed.h"

typedef struct {
    const ns_config *config;
    const ns_knowledge *knowledge;
    const ns_split *train;
    const ns_split *validation; /* NULL: no model selection */
    ns_net *classifier;         /* built */
    const ns_proxy *proxies;    /* one a concept; NULL: no EGP */
    const int32_t *named;       /* [examples][slots] to warm-start on, or NULL */
} ns_lesson;

extern const ns_key ns_egp_keys[];

bool ns_egp_uses_pairs(const ns_config *config);

/* Collective. */
ns_status ns_learn(const ns_lesson *lesson, ns_run *run, ns_job_result *result, ns_error *err);

/* The rest is for methods. The `self` of their phases is the learner. */

#define NS_MOST_PHASES 8

typedef struct {
    ns_lesson lesson;
    ns_run *run;
    ns_job job;
    int64_t method_first_step; /* where the warm start ends; the method runs to ns_job_steps */
    void *method;              /* its state, from host_memory */
    ns_arena host_memory, device_memory;

    ns_phase phases[NS_MOST_PHASES];
    int phase_count;
    ns_feed feed;
    ns_logic_batch logic; /* the parts that are the same for every batch */
    const int32_t *named;
    ns_given_labels given;
    ns_pair_term *pair_terms; /* one a concept, or NULL */
    double pair_weight;
    int64_t fade_end_step; /* 0: the pair term stays */
} ns_learner;

/* Appends a phase with the config's optimiser and ns_learner_plan, for the method to adjust. */
ns_phase *ns_learner_add_phase(ns_learner *learner, const char *name, int64_t end_step,
                               void (*loss)(void *, ns_tape *, const ns_batch *));

/* Plans the pair term. A method's own plan calls it last. */
void ns_learner_plan(void *learner, ns_step_plan *plan);

/* Classifies the micro-batch and adds the pair term and the loss of given concept labels. */
ns_beliefs ns_learner_forward(ns_learner *learner, ns_tape *tape, const ns_batch *batch);

#endif
