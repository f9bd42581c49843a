/* The grounding methods. To add one, write its file and give it a row here. */
#ifndef NS_GROUNDING_METHOD_H
#define NS_GROUNDING_METHOD_H

#include "grounding/trainer.h"

#define NS_METHODS(X) \
    X(semantic)       \
    X(softensg)       \
    X(a2g)            \
    X(nesydm)         \
    X(vael)           \
    X(gedi)           \
    X(decoder)        \
    X(protonesy)

/* All but add_phases may be left out. */
typedef struct {
    const ns_key *keys; /* its own, under `method` */
    bool samples;       /* it has a sampler for egp.mode = "sampling" to guide */
    /* In place of ns_classifier_add_layers. */
    ns_status (*declare)(ns_classifier *classifier, ns_error *err);
    /* Whether it can train on this split. */
    ns_status (*check)(const ns_classifier *classifier, const ns_split *train, ns_error *err);
    /* Sets the trainer's and the job's hooks that hold for the warm start too. */
    void (*begin)(ns_trainer *trainer);
    /* Appends phases that cover the steps from trainer->method_first_step to the job's end. */
    void (*add_phases)(ns_trainer *trainer);
} ns_method;

#define NS_DECLARE_METHOD(name) extern const ns_method ns_##name##_method;
NS_METHODS(NS_DECLARE_METHOD)

const ns_method *ns_chosen_method(const ns_config *config);

/* Whether the classifier's method suits the rest of its config and the training split. */
ns_status ns_method_check(const ns_classifier *classifier, const ns_split *train, ns_error *err);

/* A config with every key of a grounding run. */
ns_config *ns_grounding_config(void);

/* After the last source: sets the defaults that depend on other keys. */
void ns_grounding_finalize_config(ns_config *config);

#endif
