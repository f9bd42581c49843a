/* The audit of a task: whether its labels identify its concepts, given perfect perception. It reads
 * which true values occur together in training, and nothing of it reaches training.
 *
 * It counts the maps α that keep every label, equation (9) of the EGP paper, and the injective ones
 * among them, which are the N_opt of its equation (8). */
#ifndef NS_GROUNDING_EVAL_IDENTIFIABILITY_H
#define NS_GROUNDING_EVAL_IDENTIFIABILITY_H

#include "data/images/dataset.h"
#include "logic/shortcuts/joint_audit.h"

typedef struct {
    ns_shortcuts shortcuts;
    ns_remedy labels, examples; /* empty if the identity is alone */
} ns_audit_part;

/* The sources are the values that occur. */
typedef struct {
    ns_evidence evidence;
    int32_t value_of[NS_MAX_SOURCES];
    bool all_worlds;              /* it supposes that every assignment occurs */
    int64_t unknown, mislabelled; /* examples left out: without all true values, or against them */
    ns_audit_part parts[2];       /* of all maps, and of the injective ones */
    ns_joint_audit joint; /* with one concept it has only the count, which is that of all maps */
} ns_identifiability;

/* Of the training split; of all worlds if `dataset` is NULL or no example has all its true values.
 * The concepts have at most NS_MAX_SOURCES values together. */
ns_identifiability ns_audit_task(const ns_knowledge *knowledge, const ns_dataset *dataset,
                                 int64_t budget);
void ns_identifiability_free(ns_identifiability *audit);

#endif
