/* The grounding methods. To add one, write its file and give it a row here. */
#ifndef NS_GROUNDING_METHODS_H
#define NS_GROUNDING_METHODS_H

#include "grounding/learner.h"

#define NS_METHODS(X) \
    X(semantic)       \
    X(softensg)

typedef struct {
    const ns_key *keys; /* its own, under `method`; may be NULL */
    /* Appends phases that cover the steps from learner->method_first_step to the job's end. */
    void (*add_phases)(ns_learner *learner);
} ns_method;

#define NS_DECLARE_METHOD(name) extern const ns_method ns_##name##_method;
NS_METHODS(NS_DECLARE_METHOD)

const ns_method *ns_chosen_method(const ns_config *config);

/* A config with every key of a grounding run. */
ns_config *ns_grounding_config(void);

#endif
