/* A way to train the classifier from weak labels: one constant table of hooks.
 *
 * To add one, write methods/NAME.c, end it in `const ns_method ns_NAME_method`, and give it a row
 * in methods/list.h. methods/a2g.c is a short example. */
#ifndef NS_GROUNDING_METHOD_H
#define NS_GROUNDING_METHOD_H

#include "grounding/predictions.h"
#include "train/job.h"

typedef struct ns_classifier ns_classifier;               /* classifier.h */
typedef struct ns_classifier_output ns_classifier_output; /* likewise */
typedef struct ns_trainer ns_trainer;                     /* trainer.h */
typedef struct ns_trainer_args ns_trainer_args;           /* likewise */

/* The hooks stand in the order of their first call. All but name and add_phases are optional. */
typedef struct {
    const char *name;      /* as in method.name */
    const ns_key *keys;    /* its own, under `method` */
    size_t settings_size;  /* of settings->method_settings */
    size_t state_size;     /* of trainer->state, which starts zeroed */
    bool has_sampler;      /* for egp.mode = "sampling" to guide */
    bool own_concept_loss; /* it learns from concept labels itself, so the trainer does not */

    /* 1. When a task loads. A predictor calls the first two. */

    /* Fills its settings: the one place that reads its keys. */
    void (*read_settings)(void *settings, const ns_config *);
    /* Declares the network, in place of ns_classifier_add_layers. */
    ns_status (*declare)(ns_classifier *, ns_error *);
    /* Whether it can train with these settings on this split. */
    ns_status (*check)(const ns_trainer_args *, ns_error *);

    /* 2. Before the first step. */

    /* Collective. Sets up state that the warm start needs too. */
    void (*begin)(ns_trainer *);
    /* So many steps without examples begin each epoch, and take lead_loss alone. */
    int (*lead_steps)(const ns_trainer *);
    /* Appends phases, each with its loss, from trainer->method_first_step to the job's end. */
    void (*add_phases)(ns_trainer *);
    /* Whether on_validation and prefers apply. Without it they do. */
    bool (*selects_epoch)(const ns_trainer *);

    /* 3. In each step, the warm start's too. */

    /* On the host, after the phase's own plan. */
    void (*plan_aux_loss)(ns_trainer *, ns_step_plan *);
    void (*lead_loss)(ns_trainer *, ns_tape *, const ns_batch *);
    /* Sets the logits of trainer->output, in place of `forward`. */
    void (*training_forward)(ns_trainer *, ns_tape *, const ns_batch *);
    /* Sets the logits and any style, in place of the plain layers. Inference calls it too. */
    void (*forward)(const ns_classifier *, ns_tape *, ns_classifier_output *);
    /* A loss in every phase, before the phase's own. */
    void (*aux_loss)(ns_trainer *, ns_tape *, const ns_batch *);

    /* 4. At each validation. */

    /* Collective. Readies the classifier for inference; also after the last step. */
    void (*finalize)(ns_trainer *);
    /* Collective. In all inference, revises the predictions that `forward` made image by image. */
    void (*refine)(const ns_classifier *, const ns_context *, const ns_split *, ns_predictions *);
    void (*on_validation)(ns_trainer *, const ns_predictions *);
    /* Whether these weights replace the kept ones. `kept` is NULL for the first. */
    bool (*prefers)(ns_trainer *, ns_validation now, const ns_validation *kept);

    /* 5. After training, also a failed one. */

    /* Frees what the trainer's arenas do not. */
    void (*end)(ns_trainer *);
} ns_method;

#endif
