/* Compiles a formula to a decision diagram: the smallest that a few orders of its layers give. */
#ifndef NS_LOGIC_MDD_COMPILE_H
#define NS_LOGIC_MDD_COMPILE_H

#include "core/arena.h"
#include "kernels/grounding/diagram.h"
#include "logic/language/formula.h"

/* The diagram's arrays come from *memory, an empty host arena. On failure *column is the label
 * column at fault. */
ns_status ns_diagram_compile(ns_diagram *diagram, const ns_formula *formula,
                             const ns_vocabulary *vocabulary, ns_arena *memory, int *column,
                             ns_error *err);

#endif
