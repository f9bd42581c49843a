/* The exact semantic loss, −ln P(label): equation (1) of the EGP paper, and DeepProbLog's
 * objective. */
#ifndef NS_GROUNDING_METHODS_SEMANTIC_H
#define NS_GROUNDING_METHODS_SEMANTIC_H

#include "grounding/trainer.h"

extern const ns_method ns_semantic_method;

/* For methods that build on it: one phase of this name, to the job's end. */
void ns_add_semantic_phase(ns_trainer *trainer, const char *name);

#endif
