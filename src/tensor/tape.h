/* The eager tape. Ops run at once and record how to go back; the tape is rebuilt each step. */
#ifndef NS_TENSOR_TAPE_H
#define NS_TENSOR_TAPE_H

#include "backend/backend.h"
#include "core/shape.h"

/* A model's weights in bfloat16. They are converted when they are needed and not current. */
typedef struct {
    const float *values;
    ns_bfloat16 *narrow;
    int64_t count;
    bool current;
} ns_weight_copy;

/* Contiguous values in device memory. Images are NHWC. A gradient has the type of its tensor. */
typedef struct {
    ns_shape shape;
    float *data;
    float *grad; /* NULL until something flows into it; a parameter's is fixed */
    bool needs_grad;
    bool is_parameter;
    /* With NS_BFLOAT16 these replace data and grad, which stay NULL. Parameters are float32. */
    ns_float_type type;
    ns_bfloat16 *narrow_data, *narrow_grad;
    ns_weight_copy *copy; /* a parameter's, in bfloat16 mode */
    int node;             /* its number in tape->trace, or 0 */
} ns_tensor;

/* Of a tensor of either type. */
static inline void *ns_data(const ns_tensor *x)
{
    return x->type == NS_FLOAT32 ? (void *)x->data : x->narrow_data;
}

static inline void *ns_grad(const ns_tensor *x)
{
    return x->type == NS_FLOAT32 ? (void *)x->grad : x->narrow_grad;
}

static inline void ns_set_data(ns_tensor *x, void *data)
{
    if (x->type == NS_FLOAT32)
        x->data = data;
    else
        x->narrow_data = data;
}

static inline void ns_set_grad(ns_tensor *x, void *grad)
{
    if (x->type == NS_FLOAT32)
        x->grad = grad;
    else
        x->narrow_grad = grad;
}

static inline size_t ns_bytes(const ns_tensor *x)
{
    return ns_float_bytes(x->type, ns_shape_count(x->shape));
}

typedef enum {
    NS_TAPE_INFER,   /* no dropout, no gradients */
    NS_TAPE_NO_GRAD, /* the same values as NS_TAPE_TRAIN, without gradients */
    NS_TAPE_TRAIN,
    NS_TAPE_INPUT_GRAD, /* no dropout; gradients reach the inputs that need them, and no parameter
                         */
} ns_tape_mode;

/* Which blocks a GPU keeps (block.h). A pass that keeps none measures them. */
typedef struct {
    size_t input;  /* bytes, of the first block of the largest pass so far */
    size_t *bytes; /* that each block of that pass would keep */
    int count;
    int kept, next; /* the first so many are kept; the place in this pass */
    bool measuring;
} ns_block_budget;

typedef struct ns_tape ns_tape;

struct ns_tape {
    ns_backend *backend;
    ns_tape_mode mode;
    bool timed;                /* it runs training steps */
    const ns_step_state *step; /* device */
    float *meters;             /* device, [NS_METERS]; losses add themselves here */
    const uint64_t *row_keys;  /* device; what dropout draws from for each row */
    uint64_t dropout_calls;
    ns_arena device_memory, host_memory;
    /* Device memory that blocks share, and that of the values they keep (block.h). Apart from the
     * rest, those get the same places when a smaller batch takes fewer things before them. */
    ns_arena scratch, kept;
    ns_block_budget budget;
    struct ns_tape_constant *constants;
    struct ns_tape_entry *last;
    const float *grads_end; /* behind the last parameter gradient that a recorded op will write */
    struct ns_trace *trace; /* NULL unless the ops are written down (trace.h) */
};

ns_tape ns_tape_new(ns_backend *backend, const ns_step_state *step, float *meters);
void ns_tape_free(ns_tape *tape);

/* Forgets all tensors and reuses their memory. */
void ns_tape_restart(ns_tape *tape, ns_tape_mode mode);

/* For when passes change in kind. A GPU then chooses anew which blocks to keep. */
static inline void ns_tape_measure_again(ns_tape *tape)
{
    tape->budget.input = 0;
}

/* Carries the gradients that losses have left back to the parameters. */
void ns_tape_backward(ns_tape *tape);

/* The same, one op at a time; false when none is left. With all parameters in one flat buffer,
 * their gradients from tape->grads_end on are then final, and all of them once that is NULL. */
bool ns_tape_step_back(ns_tape *tape);

/* In a training step, gives the time from here on to this timer. Switch back to
 * NS_TIME_COMPUTE afterwards. */
void ns_tape_timer_switch(ns_tape *tape, ns_timer timer);

/* The rest is for writing ops. */

/* Uninitialised device memory until the next restart. */
#define NS_TAPE_TAKE(tape, type, count) ((type *)ns_tape_take(tape, (size_t)(count) * sizeof(type)))
void *ns_tape_take(ns_tape *tape, size_t bytes);

/* The same in host memory, zeroed. */
#define NS_TAPE_HOST(tape, type, count) ((type *)ns_tape_host(tape, (size_t)(count) * sizeof(type)))
void *ns_tape_host(ns_tape *tape, size_t bytes);

#define NS_TAPE_UPLOAD(tape, host, count) \
    ns_device_copy(&(tape)->device_memory, host, (size_t)(count) * sizeof *(host))

/* Waits for the device. The copy lasts until the next restart. */
float *ns_tape_fetch(ns_tape *tape, const float *device, int64_t count);

ns_tensor *ns_tape_typed(ns_tape *tape, ns_float_type type, ns_shape shape, bool needs_grad);

static inline ns_tensor *ns_tape_tensor(ns_tape *tape, ns_shape shape, bool needs_grad)
{
    return ns_tape_typed(tape, NS_FLOAT32, shape, needs_grad);
}

/* It has x's type, and needs a gradient if x does. */
static inline ns_tensor *ns_tape_like(ns_tape *tape, const ns_tensor *x, ns_shape shape)
{
    return ns_tape_typed(tape, x->type, shape, x->needs_grad);
}

/* Calls backward with a copy of `saved`, if a gradient has reached `output` by then. */
void ns_tape_record(ns_tape *tape, const ns_tensor *output,
                    void (*backward)(ns_tape *, const void *saved), const void *saved, size_t size);

/* Says that the op just recorded adds to this parameter's gradient. */
void ns_tape_touch(ns_tape *tape, const ns_tensor *parameter);

/* Adds a block from this tape to x's gradient. x may keep the block and overwrite it. */
void ns_tape_add_grad(ns_tape *tape, ns_tensor *x, void *grad);

/* The same for a matrix product, whose `c`, `c_type` and `accumulate` it sets. */
void ns_tape_multiply_into_grad(ns_tape *tape, ns_tensor *x, ns_gemm_args product);

/* sums[columns] += the sum of y's gradient over its runs of that length. */
void ns_sum_grad_rows(ns_tape *tape, const ns_tensor *y, int columns, float *sums);

/* A constant that stays on the device until the tape is freed. `fill` writes it on the host, from
 * the key alone, the first time that this function and these bytes of key are asked for. */
const void *ns_tape_cached(ns_tape *tape, void (*fill)(void *host, const void *key),
                           const void *key, size_t key_bytes, size_t bytes);

/* A constant: a copy of host memory, and x's values without its gradient. */
ns_tensor *ns_tape_constant(ns_tape *tape, ns_shape shape, const float *host);
ns_tensor *ns_tape_detach(ns_tape *tape, const ns_tensor *x);

/* Ends a loss op: Σ values[count] joins a meter, and grad = ∂loss/∂x joins x's gradient. */
void ns_tape_add_loss(ns_tape *tape, ns_meter meter, const float *values, int64_t count,
                      ns_tensor *x, float *grad);

/* A tensor as a matrix: its first size by all the others. */
static inline int64_t ns_rows(const ns_tensor *x)
{
    return x->shape.sizes[0];
}

static inline int ns_columns(const ns_tensor *x)
{
    return (int)(ns_shape_count(x->shape) / ns_rows(x));
}

/* Of images. */
static inline ns_extent ns_extent_of(const ns_tensor *x)
{
    return (ns_extent){(int)x->shape.sizes[1], (int)x->shape.sizes[2]};
}

#endif
