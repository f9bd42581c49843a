/* Writes down the ops of a pass, for another framework to repeat. Each node of the list is an
 * array or an op's result, and is known by its number, from 1:
 *
 *     {"op": "conv", "shape": [...], "inputs": [node, or 0 for none, ...], "options": {...}}
 *     {"op": "parameter", "buffer" or "constant", "shape", "name", "type", "offset"}
 *
 * Only the ops of a grounding classifier's inference are written. python/nesy/_torch_ops.py has
 * each one's meaning. */
#ifndef NS_TENSOR_TRACE_H
#define NS_TENSOR_TRACE_H

#include <stdio.h>

#include "io/json.h"
#include "tensor/tape.h"

typedef struct {
    const ns_tensor *tensor;
    const char *name;
    bool fixed;
    int node; /* 0 until an op reads it */
} ns_traced_parameter;

/* Give the first two, and set tape->trace. */
typedef struct ns_trace {
    ns_json *json; /* inside an array */
    FILE *arrays;  /* gets the values of the arrays, each at its offset */
    ns_traced_parameter *parameters;
    int parameter_count, nodes;
    const char *gap; /* the first op that read a tensor of unknown origin, or NULL */
} ns_trace;

/* Both are borrowed. */
void ns_trace_add_parameter(ns_trace *trace, const ns_tensor *tensor, const char *name, bool fixed);
void ns_trace_free(ns_trace *trace);

typedef struct {
    const char *name;
    double value;
} ns_trace_option;

typedef struct {
    const char *name;
    const ns_tensor *const *inputs; /* an optional one may be NULL */
    int input_count;
    ns_trace_option options[4]; /* the rest have no name */
} ns_traced_op;

/* y, which may be one of the inputs, becomes the op's node. */
void ns_trace_op(ns_tape *tape, ns_tensor *y, ns_traced_op op);

/* NS_TRACE(tape, y, "name", NS_INPUTS(x, w), .options = {{"stride", 2}}). Without a trace it
 * evaluates no argument. */
#define NS_TRACE(tape, y, ...) \
    ((tape)->trace ? ns_trace_op(tape, y, (ns_traced_op){__VA_ARGS__}) : (void)0)
#define NS_INPUTS(...)                            \
    .inputs = (const ns_tensor *[]){__VA_ARGS__}, \
    .input_count = (int)(sizeof((const void *[]){__VA_ARGS__}) / sizeof(void *))

/* An input for NS_TRACE, from NS_F32 or NS_I32 values on the device. NULL for no values. */
const ns_tensor *ns_trace_constant(ns_tape *tape, ns_dtype type, ns_shape shape,
                                   const void *values);

#endif
