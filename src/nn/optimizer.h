/* SGD, Adam, AdamW and RAdam over a model's flat buffers. */
#ifndef NS_NN_OPTIMIZER_H
#define NS_NN_OPTIMIZER_H

#include "nn/params.h"

typedef enum { NS_SGD, NS_ADAM, NS_ADAMW, NS_RADAM } ns_optimizer_kind;
#define NS_OPTIMIZER_NAMES "sgd, adam, adamw, radam"

/* The parameters at the places first..end − 1 of the list, but for those that need no gradient. */
typedef struct {
    int first, end;
    float lr_scale;
    bool for_logits; /* no weight decay, and Adam's constants for choices (kernels/nn/update.h) */
} ns_param_group;

#define NS_MAX_GROUPS 3

typedef struct {
    ns_optimizer_kind kind;
    float lr;           /* before any schedule */
    float momentum;     /* SGD only */
    float weight_decay; /* added to the gradient, except that AdamW decouples it */
    float clip;         /* the largest norm of the whole gradient; 0 for no limit */
    int group_count;    /* 0: all learn alike; otherwise only those in a group learn */
    ns_param_group groups[NS_MAX_GROUPS];
} ns_optimizer_settings;

/* All in device memory. */
typedef struct {
    ns_params *params;
    float *means, *variances; /* [params->size] */
    float *squares;           /* of the gradient: their sum, then that of each row */
    ns_update_state *state;
} ns_optimizer;

ns_optimizer ns_optimizer_new(ns_params *params, ns_arena *device_memory);

/* Forgets the moments. */
void ns_optimizer_restart(ns_optimizer *optimizer);

/* One update from params->grads, at the rate in `step`. */
void ns_optimizer_update(ns_optimizer *optimizer, const ns_optimizer_settings *settings,
                         const ns_step_state *step);

#endif
