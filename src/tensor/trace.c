#include "tensor/trace.h"

#include "core/memory.h"

void ns_trace_add_parameter(ns_trace *trace, const ns_tensor *tensor, const char *name, bool fixed)
{
    NS_GROW(trace->parameters, trace->parameter_count);
    trace->parameters[trace->parameter_count++] = (ns_traced_parameter){tensor, name, fixed, 0};
}

void ns_trace_free(ns_trace *trace)
{
    free(trace->parameters);
}

/* Returns its number, and leaves its object open. */
static int begin_node(ns_trace *trace, const char *op, ns_shape shape)
{
    ns_json_object(trace->json, NULL);
    ns_json_text(trace->json, "op", op);
    ns_json_array(trace->json, "shape");
    for (int axis = 0; axis < shape.rank; axis++)
        ns_json_int(trace->json, NULL, shape.sizes[axis]);
    ns_json_end_array(trace->json);
    return ++trace->nodes;
}

static int write_array(ns_tape *tape, const char *kind, const char *name, ns_dtype type,
                       ns_shape shape, const void *values)
{
    ns_trace *trace = tape->trace;
    int node = begin_node(trace, kind, shape);
    ns_json_text(trace->json, "name", name);
    ns_json_text(trace->json, "type", type == NS_I32 ? "int32" : "float32");
    ns_json_int(trace->json, "offset", ftello(trace->arrays));
    ns_json_end_object(trace->json);
    size_t bytes = (size_t)ns_shape_count(shape) * ns_dtype_size(type);
    void *host = ns_alloc(1, bytes);
    tape->backend->download(tape->backend, host, values, bytes);
    if (fwrite(host, 1, bytes, trace->arrays) != bytes)
        ns_fatal("out of memory");
    free(host);
    return node;
}

const ns_tensor *ns_trace_constant(ns_tape *tape, ns_dtype type, ns_shape shape, const void *values)
{
    if (!values)
        return NULL;
    char *name = ns_format("constants.%d", tape->trace->nodes + 1);
    ns_tensor *constant = NS_TAPE_HOST(tape, ns_tensor, 1);
    constant->node = write_array(tape, "constant", name, type, shape, values);
    free(name);
    return constant;
}

/* 0 if it is unknown. */
static int node_of(ns_tape *tape, const ns_tensor *x)
{
    for (int i = 0; x->is_parameter && i < tape->trace->parameter_count; i++) {
        ns_traced_parameter *p = &tape->trace->parameters[i];
        if (p->tensor != x)
            continue;
        if (p->node == 0)
            p->node = write_array(tape, p->fixed ? "buffer" : "parameter", p->name, NS_F32,
                                  x->shape, x->data);
        return p->node;
    }
    return x->node;
}

void ns_trace_op(ns_tape *tape, ns_tensor *y, ns_traced_op op)
{
    ns_trace *trace = tape->trace;
    ns_json *json = trace->json;
    int *inputs = NS_NEW(int, op.input_count);
    for (int i = 0; i < op.input_count; i++) {
        inputs[i] = op.inputs[i] ? node_of(tape, op.inputs[i]) : 0;
        if (op.inputs[i] && inputs[i] == 0 && !trace->gap)
            trace->gap = op.name;
    }
    y->node = begin_node(trace, op.name, y->shape);
    ns_json_ints(json, "inputs", inputs, op.input_count);
    ns_json_object(json, "options");
    for (int i = 0; i < NS_COUNT(op.options) && op.options[i].name; i++) {
        ns_trace_option option = op.options[i];
        if (option.value == floor(option.value))
            ns_json_int(json, option.name, (int64_t)option.value);
        else
            ns_json_real(json, option.name, option.value);
    }
    ns_json_end_object(json);
    ns_json_end_object(json);
    free(inputs);
}
