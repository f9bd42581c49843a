/* The seam between models and hardware: one table of functions a back end.
 *
 * Pointers are device memory unless called `host`. Calls are queued in order and may return before
 * they have run; only download, wait and timer_collect block. A failure of the device is fatal
 * (core/error.h). */
#ifndef NS_BACKEND_BACKEND_H
#define NS_BACKEND_BACKEND_H

#include <stdbool.h>

#include "core/arena.h"
#include "kernels/all.h"

typedef struct ns_backend ns_backend;

/* Row-major C[m][n] (+)= A[m][k] B[k][n]; a transposed operand is stored with its sizes swapped.
 * Sums are float32. Float32 operands give a float32 result. */
typedef struct {
    int m, n, k;
    bool transpose_a, transpose_b, accumulate;
    const void *a, *b;
    void *c;
    ns_float_type type, c_type; /* of A and B; of all else */
    bool precise;               /* rules out TF32 */
    /* The epilogue, for a product that does not accumulate: C = ReLU(A B + bias[n] + residual).
     * On a GPU this ReLU turns a NaN into 0. */
    const void *bias, *residual;
    bool relu;
} ns_gemm_args;

/* Matrix (i, j) of a batch begins at data + i · strides[0] + j · strides[1]. */
typedef struct {
    void *data;
    int lead; /* from one stored row to the next */
    int64_t strides[2];
} ns_matrices;

/* C = scale · A B for counts[0] × counts[1] matrices, as in ns_gemm_args. */
typedef struct {
    int m, n, k;
    int counts[2];
    float scale;
    bool transpose_a, transpose_b;
    ns_matrices a, b, c;
    ns_float_type type, c_type;
    bool precise;
} ns_gemm_batch_args;

/* sums[m · sums_stride + column] += Σ_rows x[m][row][column], for up to 65,535 matrices m. */
typedef struct {
    const void *x;
    int64_t rows;
    int columns;
    float *sums;
    ns_float_type type;
    int matrices;
    int64_t sums_stride;
} ns_column_sums_args;

/* x[images][in_h][in_w][in_c], w[out_c][kernel][kernel][in_c], y[images][out_h][out_w][out_c]. */
typedef struct {
    int images;
    int in_h, in_w, in_c;
    int out_h, out_w, out_c;
    int kernel, stride, pad;
    int precise; /* rules out TF32, and Winograd's transform, which rounds ten times as coarsely */
} ns_conv_shape;

/* Each pass writes one of x, w and y from the other two. */
typedef enum { NS_CONV_FORWARD, NS_CONV_ADJOINT, NS_CONV_FILTER_GRAD, NS_CONV_PASSES } ns_conv_pass;

/* y = conv(x, w) + bias[out_c], its adjoint x = convᵀ(y, w) + bias[in_c], and the filter's gradient
 * w += ∂⟨y, conv(x, w)⟩/∂w, which is float32 whatever the type. */
typedef struct {
    ns_conv_shape shape;
    void *x, *w, *y;
    const float *bias; /* or NULL */
    ns_float_type type;
} ns_conv_args;

typedef ns_conv_args ns_conv_adjoint_args, ns_conv_filter_grad_args;

/* For each query, the k points with the largest dot product, best first; the lower index wins ties.
 */
typedef struct {
    int dims, k;
    const float *queries, *points;
    int query_count, point_count;
    int first_self;    /* query i is point first_self + i and is left out; −1 if none is */
    int32_t *indices;  /* [query_count][k] */
    float *similarity; /* [query_count][k] */
} ns_nearest_args;

/* What the time of a training step goes to. */
typedef enum {
    NS_TIME_OUTSIDE, /* not in a step */
    NS_TIME_DATA,
    NS_TIME_COMPUTE,
    NS_TIME_ALL_REDUCE,
    NS_TIME_EXCHANGE,
    NS_TIMERS
} ns_timer;

/* With NS_TF32, products and convolutions round float32 inputs to that, unless they are `precise`.
 * With NS_BF16 they do too, and networks run in bfloat16 (tensor/cast.h). */
typedef enum { NS_FP32, NS_TF32, NS_BF16 } ns_precision;
#define NS_PRECISION_NAMES "fp32, tf32, bf16"

typedef struct {
    ns_precision precision;
    bool graphs;    /* calls that recur within steps are replayed as one */
    bool recompute; /* every block (tensor/block.h), whatever memory is free */
} ns_gpu_mode;

/* X(name): the entries that each back end writes for itself. They only queue work. */
#define NS_OPERATIONS(X) \
    X(gemm)              \
    X(gemm_batch)        \
    X(column_sums)       \
    X(conv)              \
    X(conv_adjoint)      \
    X(conv_filter_grad)  \
    X(attention)         \
    X(attention_grad)    \
    X(deform)            \
    X(deform_grad)       \
    X(match_costs)       \
    X(mask_loss)         \
    X(egp_sums)          \
    X(nearest)           \
    X(bodies)            \
    X(bodies_grad)

#define NS_OPERATION_ENTRY(name) void (*name)(ns_backend *, const ns_##name##_args *);
#define NS_KERNEL_ENTRY(name, cost) \
    void (*name)(ns_backend *, const ns_##name##_args *, int64_t rows, int columns);

struct ns_backend {
    const char *name;                            /* as in the `device` key */
    char description[512];                       /* for people */
    int threads;                                 /* that host code may use */
    ns_gpu_mode mode;                            /* on the CPU, only checks set it */
    bool only_fp32;                              /* some rank's GPU has neither TF32 nor bfloat16 */
    int64_t replays;                             /* of graphs, so far */
    void (*set_mode)(ns_backend *, ns_gpu_mode); /* NULL on the CPU; not within a step */
    void (*close)(ns_backend *);
    /* Whether it keeps the scores out of memory. NULL if it never does. */
    bool (*fuses_attention)(ns_backend *, const ns_attention_args *);
    /* Nested ranges of the host's time, for a profiler. NULL on the CPU. */
    void (*begin_range)(ns_backend *, const char *name);
    void (*end_range)(ns_backend *);

    void *(*alloc)(ns_backend *, size_t bytes);
    void (*release)(ns_backend *, void *memory);
    size_t (*free_bytes)(
        ns_backend *); /* what alloc could still give; SIZE_MAX if it is the host's */
    void (*upload)(ns_backend *, void *to, const void *host,
                   size_t bytes); /* host is free on return */
    void (*download)(ns_backend *, void *host, const void *from, size_t bytes);
    void (*copy)(ns_backend *, void *to, const void *from, size_t bytes);
    void (*fill)(ns_backend *, void *to, int byte, size_t bytes);
    void (*wait)(ns_backend *);

    /* The device's time goes to this account from here in the queue to the next switch. */
    void (*timer_switch)(ns_backend *, ns_timer timer);
    /* Waits, and adds the time up to the last switch that has not been collected yet. */
    void (*timer_collect)(ns_backend *, double seconds[NS_TIMERS]);

    NS_OPERATIONS(NS_OPERATION_ENTRY)

    NS_ALL_KERNELS(NS_KERNEL_ENTRY)
};

/* NS_LAUNCH(backend, add, rows, columns, .x = x, .y = y) */
#define NS_LAUNCH(backend, name, rows, columns, ...) \
    (backend)->name(backend, &(ns_##name##_args){__VA_ARGS__}, rows, columns)

/* sums[columns] += Σ_rows x */
static inline void ns_column_sums(ns_backend *backend, const float *x, int64_t rows, int columns,
                                  float *sums)
{
    ns_column_sums_args args = {x, rows, columns, sums, NS_FLOAT32, 1, 0};
    backend->column_sums(backend, &args);
}

NS_PORTABLE int64_t ns_matrix_offset(const ns_matrices *batch, int64_t i, int64_t j)
{
    return i * batch->strides[0] + j * batch->strides[1];
}

static inline int64_t ns_conv_inputs(const ns_conv_shape *s)
{
    return (int64_t)s->images * s->in_h * s->in_w * s->in_c;
}

static inline int64_t ns_conv_weights(const ns_conv_shape *s)
{
    return (int64_t)s->out_c * s->kernel * s->kernel * s->in_c;
}

static inline int64_t ns_conv_outputs(const ns_conv_shape *s)
{
    return (int64_t)s->images * s->out_h * s->out_w * s->out_c;
}

static inline bool ns_uses_tf32(const ns_backend *backend, ns_float_type type, bool precise)
{
    return backend->mode.precision != NS_FP32 && type == NS_FLOAT32 && !precise;
}

static inline bool ns_is_gpu(const ns_backend *backend)
{
    return backend->set_mode != NULL;
}

static inline void ns_begin_range(ns_backend *backend, const char *name)
{
    if (backend->begin_range)
        backend->begin_range(backend, name);
}

static inline void ns_end_range(ns_backend *backend)
{
    if (backend->end_range)
        backend->end_range(backend);
}

static inline void ns_backend_set_mode(ns_backend *backend, ns_gpu_mode mode)
{
    if (backend->set_mode)
        backend->set_mode(backend, mode);
}

/* The entry `gemm`, with the epilogue in kernels of its own. `multiply` ignores the epilogue. */
void ns_gemm_in_steps(ns_backend *backend, const ns_gemm_args *args,
                      void (*multiply)(ns_backend *, const ns_gemm_args *));

/* The entries `bodies` and `bodies_grad`, built from the kernels of kernels/neurorule/bodies.h. */
void ns_bodies_by_hops(ns_backend *backend, const ns_bodies_args *args);
void ns_bodies_grad_by_hops(ns_backend *backend, const ns_bodies_args *args);

/* An arena of this back end's memory. */
ns_arena ns_device_arena(ns_backend *backend);

/* Blocks of such an arena: a copy of host memory, and one filled with a byte. */
void *ns_device_copy(ns_arena *arena, const void *host, size_t bytes);
void *ns_device_filled(ns_arena *arena, int byte, size_t bytes);

bool ns_shares_host_memory(ns_backend *backend);

/* For host memory that stays as it is while the device reads it: a copy only if one is needed. */
const void *ns_device_view(ns_arena *arena, const void *host, size_t bytes);

#endif
