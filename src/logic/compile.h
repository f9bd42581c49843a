/* Compiles a formula to a decision diagram by merging states; no assignment is ever listed. */
#ifndef NS_LOGIC_COMPILE_H
#define NS_LOGIC_COMPILE_H

#include "core/arena.h"
#include "kernels/diagram.h"
#include "logic/parser.h"

/* Edges before equal nodes are merged. */
#define NS_MOST_EDGES 2000000

/* The diagram's arrays come from the host arena. The formula's pool grows. */
ns_status ns_diagram_compile(ns_diagram *diagram, ns_formula *formula,
                             const ns_vocabulary *vocabulary, ns_arena *memory, ns_error *err);

#endif
