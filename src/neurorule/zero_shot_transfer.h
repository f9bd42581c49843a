/* Zero-shot transfer: a held-out name takes the rules or guards of the names that it resembles. */
#ifndef NS_NEURORULE_ZERO_SHOT_TRANSFER_H
#define NS_NEURORULE_ZERO_SHOT_TRANSFER_H

#include "neurorule/open_vocabulary.h"
#include "tensor/tape.h"

/* [count][count], which the caller frees. A seen name's row is its own unit vector; a held-out
 * name's is softmax(cos / 0.1) over the seen names. NULL if none is held out. */
float *ns_transfer_weights(const ns_open_names *names, int count, int size);

/* Where nothing of a kind is held out, its arrays are NULL. Start from {0}. */
typedef struct {
    ns_held_out held_out;
    ns_tensor class_bias; /* [C]: it rules the held-out classes out */
    ns_tensor guards;     /* [C + 1][C + 1]: how far each class satisfies each guard */
    float *similarity;    /* host, [P][P], from ns_transfer_weights */
    float *rule_shares;   /* host: the same, but a head with rules of its own keeps to those */
    ns_tensor rules;      /* rule_shares on the device */
    ns_arena memory;
} ns_zero_shot_transfer;

/* has_rules[predicates] */
ns_zero_shot_transfer ns_zero_shot_transfer_new(ns_backend *backend, const ns_open_vocabulary *open,
                                                int classes, int predicates, const bool *has_rules);
void ns_zero_shot_transfer_free(ns_zero_shot_transfer *transfer);

/* In values[rows][predicates], a held-out predicate takes the mean over those that it resembles. */
void ns_transfer_values(const ns_zero_shot_transfer *transfer, float *values, int rows,
                        int predicates);

#endif
