/* Conditions the diagram on each label that occurs (kernels/grounding/circuits.h). */
#ifndef NS_LOGIC_MDD_CIRCUITS_H
#define NS_LOGIC_MDD_CIRCUITS_H

#include "core/intern.h"
#include "kernels/grounding/circuits.h"
#include "logic/knowledge.h"

/* Start from {knowledge}. */
typedef struct {
    const ns_knowledge *knowledge;
    ns_interner labels;
    int32_t layers, nodes, edges, max_nodes;
    int32_t *circuit_first, *layer_slot, *layer_first, *edge_first, *edge_value, *edge_child;
} ns_circuit_set;

/* The number of the label's circuit, which is built if it is new. The label must be satisfiable. */
int32_t ns_circuit_of(ns_circuit_set *set, const int32_t *label);

/* Of a set with at least one circuit. The first borrows the set's arrays until it changes. */
ns_circuits ns_circuits_on_host(const ns_circuit_set *set);
ns_circuits ns_circuits_to_device(const ns_circuit_set *set, ns_arena *device_memory);

void ns_circuit_set_free(ns_circuit_set *set);

#endif
