#include "tensor/attention.h"

#include <assert.h>

#include "backend/attention.h"
#include "tensor/trace.h"

typedef struct {
    ns_tensor *q, *k, *v, *bias, *y;
    ns_attention_args args;
} saved_attention;

static void *take(ns_tape *tape, size_t bytes)
{
    return bytes ? ns_tape_take(tape, bytes) : NULL;
}

static void attention_backward(ns_tape *tape, const void *saved)
{
    const saved_attention *s = saved;
    ns_attention_args args = s->args;
    args.y_grad = ns_grad(s->y);
    args.q_grad = take(tape, ns_bytes(s->q));
    args.k_grad = take(tape, ns_bytes(s->k));
    args.v_grad = take(tape, ns_bytes(s->v));
    args.scratch = take(tape, ns_attention_memory_of(&args).grad_scratch);
    args.bias_grad = take(tape, s->bias ? ns_bytes(s->bias) : 0);
    tape->backend->attention_grad(tape->backend, &args);
    ns_tape_add_grad(tape, s->q, args.q_grad);
    ns_tape_add_grad(tape, s->k, args.k_grad);
    ns_tape_add_grad(tape, s->v, args.v_grad);
    if (s->bias)
        ns_tape_add_grad(tape, s->bias, args.bias_grad);
}

static void trace_attention(ns_tape *tape, const saved_attention *s)
{
    const ns_attention_args *a = &s->args;
    const ns_tensor *regions =
        ns_trace_constant(tape, NS_I32, (ns_shape){2, {a->windows, a->shape.keys}}, a->regions);
    NS_TRACE(tape, s->y, "attention", NS_INPUTS(s->q, s->k, s->v, s->bias, regions),
             .options = {{"groups", a->shape.groups},
                         {"heads", a->shape.heads},
                         {"other_region", NS_OTHER_REGION}});
}

ns_tensor *ns_attention(ns_tape *tape, ns_tensor *q, ns_tensor *k, ns_tensor *v,
                        ns_attention_plan plan)
{
    assert(k->type == q->type && v->type == q->type && (!plan.bias || plan.bias->type == q->type));
    ns_backend *backend = tape->backend;
    ns_tensor *y = ns_tape_typed(tape, q->type, q->shape, true);
    ns_attention_args args = {{plan.groups, plan.heads, (int)ns_rows(q) / plan.groups,
                               (int)ns_rows(k) / plan.groups, ns_columns(q) / plan.heads},
                              q->type,
                              ns_data(q),
                              ns_data(k),
                              ns_data(v),
                              plan.bias ? ns_data(plan.bias) : NULL,
                              plan.mask,
                              plan.regions,
                              plan.windows,
                              .inference = tape->mode == NS_TAPE_INFER,
                              .y = ns_data(y)};
    args.fused = backend->fuses_attention && backend->fuses_attention(backend, &args);
    ns_attention_memory memory = ns_attention_memory_of(&args);
    args.saved = take(tape, memory.saved);
    args.scratch = take(tape, memory.scratch);
    backend->attention(backend, &args);
    saved_attention s = {q, k, v, plan.bias, y, args};
    if (tape->trace && !plan.mask)
        trace_attention(tape, &s);
    ns_tape_record(tape, y, attention_backward, &s, sizeof s);
    return y;
}

typedef struct {
    ns_tensor *table, *bias;
    int side, reach;
} saved_bias;

static void offset_bias_backward(ns_tape *tape, const void *saved)
{
    const saved_bias *s = saved;
    NS_LAUNCH(tape->backend, offset_bias_grad, ns_rows(s->table), ns_columns(s->table), s->side,
              s->reach, ns_columns(s->table), s->table->grad, ns_grad(s->bias), s->bias->type);
}

/* From a table of one head that holds 0, 1, 2, ..., the kernel gives the row that each pair reads.
 */
static void trace_offset_bias(ns_tape *tape, const saved_bias *s)
{
    int64_t offsets = ns_rows(s->table), area = (int64_t)s->side * s->side;
    float *numbers = NS_TAPE_HOST(tape, float, offsets),
          *read = NS_TAPE_TAKE(tape, float, area *area);
    for (int64_t row = 0; row < offsets; row++)
        numbers[row] = (float)row;
    NS_LAUNCH(tape->backend, offset_bias, area * s->side, s->side, s->side, s->reach, 1,
              NS_TAPE_UPLOAD(tape, numbers, offsets), read, NS_FLOAT32);
    read = ns_tape_fetch(tape, read, area * area);
    int32_t *rows = NS_TAPE_HOST(tape, int32_t, area * area);
    for (int64_t pair = 0; pair < area * area; pair++)
        rows[pair] = (int32_t)read[pair];
    const ns_tensor *index = ns_trace_constant(tape, NS_I32, (ns_shape){1, {area * area}},
                                               NS_TAPE_UPLOAD(tape, rows, area * area));
    NS_TRACE(tape, s->bias, "offset_bias", NS_INPUTS(s->table, index));
}

ns_tensor *ns_offset_bias(ns_tape *tape, ns_tensor *table, int side, ns_float_type type)
{
    int64_t heads = ns_columns(table), area = (int64_t)side * side;
    saved_bias s = {table, ns_tape_typed(tape, type, (ns_shape){3, {heads, area, area}}, true),
                    side, (int)lround(sqrt((double)ns_rows(table))) / 2};
    NS_LAUNCH(tape->backend, offset_bias, heads * area * side, side, side, s.reach, (int)heads,
              table->data, ns_data(s.bias), type);
    if (tape->trace)
        trace_offset_bias(tape, &s);
    ns_tape_record(tape, s.bias, offset_bias_backward, &s, sizeof s);
    ns_tape_touch(tape, table);
    return s.bias;
}
