/* Trains the classifier: the warm start on named clusters, then a method's phases, with the pair
 * term beside both. Of true concepts it sees only those that the user has given. */
#ifndef NS_GROUNDING_TRAINER_H
#define NS_GROUNDING_TRAINER_H

#include "grounding/batch_mean.h"
#include "grounding/egp/egp_loss.h"
#include "grounding/given_labels.h"
#include "grounding/mcmc.h"
#include "logic/knowledge.h"
#include "tensor/feed.h"

typedef struct {
    const ns_config *config;
    const ns_knowledge *knowledge;
    const ns_split *train;
    const ns_split *validation; /* NULL: no model selection */
    ns_classifier *classifier;  /* built */
    const ns_proxy *proxies;    /* one a concept; NULL: no EGP */
    const int32_t *named;       /* [examples][slots] to warm-start on, or NULL */
    double warm_start;          /* the share of the steps for that */
    const float *log_priors;    /* [examples][width] (grounding/search/label_prior.h), or NULL */
    double egp_share;           /* the share of egp.weight that the proxies deserve */
    /* The EGP term groups images under any names. Rising over the warm start, it cannot settle on
     * wrong ones first. */
    bool egp_rises;
    const char *name; /* of the job and its phases, if it is not the run's classifier */
    /* Optional and collective: called at each validation, with the method's chains or NULL. */
    void (*observe)(void *observer, int64_t epoch, const ns_mcmc_chains *chains);
    void *observer;
} ns_trainer_args;

extern const ns_key ns_egp_keys[];

/* In the order of egp.mode's choices. */
typedef enum { NS_EGP_DIRECT, NS_EGP_PM, NS_EGP_OFF, NS_EGP_SAMPLING } ns_egp_mode;

ns_egp_mode ns_egp_mode_of(const ns_config *config);

/* The config's, with train.epochs = 0 worked out for this training split. */
ns_loop_settings ns_classifier_loop_settings(const ns_config *config, const ns_split *train,
                                             const ns_vocabulary *vocabulary);

/* Collective. */
ns_status ns_train_classifier(const ns_trainer_args *args, ns_run *run, ns_job_result *result,
                              ns_error *err);

/* The rest is for methods. The `self` of their phases is the trainer. */

#define NS_MAX_PHASES 8

typedef struct ns_trainer ns_trainer;

struct ns_trainer {
    ns_trainer_args args;
    ns_run *run;
    ns_job job;
    int64_t method_first_step; /* where the warm start ends; the method runs to ns_job_steps */
    void *method;              /* its state, from host_memory */
    ns_arena host_memory, device_memory;
    ns_classifier_output output; /* of the micro-batch, after ns_trainer_forward */

    /* A method may set these. */
    void (*forward)(ns_trainer *, ns_tape *, const ns_batch *); /* in place of the classifier's */
    void (*plan_aux_loss)(ns_trainer *, ns_step_plan *);
    void (*aux_loss)(ns_trainer *, ns_tape *, const ns_batch *); /* a loss in every phase */
    void (*finalize)(ns_trainer *); /* collective; readies the classifier to be used on its own */
    void (*on_validation)(ns_trainer *, const ns_predictions *); /* sees each validation */
    void (*end)(ns_trainer *);                                   /* frees what the arenas do not */
    float affinity_limit;

    ns_phase phases[NS_MAX_PHASES];
    int phase_count;
    ns_feed feed;
    ns_logic_batch logic; /* the parts that are the same for every batch */
    const int32_t *named;
    const float *log_priors;
    ns_given_labels given;
    ns_mcmc_chains chains;   /* empty until ns_trainer_add_chains */
    ns_batch_mean mean;      /* likewise */
    ns_egp_loss *egp_losses; /* one a concept, or NULL */
    ns_egp_mode egp;         /* in this step */
    double egp_weight;
    int64_t fade_end_step; /* 0: the EGP loss stays */
    int64_t epoch;         /* of the latest step; −1 before any */
};

/* Gives each example so many chains, and returns a sampler for them that takes no steps yet. */
ns_advance_chains_args ns_trainer_add_chains(ns_trainer *trainer, int chains);

/* From then on every batch is deposited in trainer->mean, for the method to take its loss. */
void ns_trainer_add_mean(ns_trainer *trainer, int period, const float *prior, float weight);

/* Appends a phase with the config's optimiser and ns_trainer_plan, for the method to adjust. */
ns_phase *ns_trainer_add_phase(ns_trainer *trainer, const char *name, int64_t end_step,
                               void (*loss)(void *, ns_tape *, const ns_batch *));

/* Plans the EGP loss. A method's own plan calls it last. */
void ns_trainer_plan(void *trainer, ns_step_plan *plan);

/* Classifies the micro-batch and adds the EGP loss, the loss of given concept labels and the
 * method's addition. */
ns_concept_log_probs ns_trainer_forward(ns_trainer *trainer, ns_tape *tape, const ns_batch *batch);

/* The same beliefs, weighted by any P(z | y) of the search's grounding. They are then no longer
 * distributions, which suits the semantic loss and the Metropolis-Hastings chains. */
ns_concept_log_probs ns_trainer_with_prior(const ns_trainer *trainer, ns_tape *tape,
                                           ns_concept_log_probs log_probs);

#endif
