/* When the compiler starts and stops tracking each expression.
 *
 * A stage is a run of layers that ends with a computed part of the label. A state of the compiler
 * holds what remains of the tracked expressions. Were all parts tracked from the start, each step
 * of a long addition would rewrite every later digit. So while later parts depend on the past only
 * through a few small values, such as a carry, those values are tracked in their place. */
#ifndef NS_LOGIC_MDD_STAGES_H
#define NS_LOGIC_MDD_STAGES_H

#include "logic/language/formula.h"

typedef struct {
    int count;
    int32_t *last_layer; /* [expressions] as ns_last_layers gives it */
    int32_t *until;      /* [expressions] tracked from the stage that opens it to before this one */
    int32_t *opened;     /* expressions by stage, operands first */
    int32_t *first;      /* [count + 1] where each stage's begin in `opened` */
} ns_stages;

/* Expressions without variables belong to no stage. */
ns_stages ns_stages_plan(const ns_formula *formula, const int32_t *sources);
void ns_stages_free(ns_stages *stages);

#endif
