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

/* Row-major C[m][n] (+)= A[m][k] B[k][n]; a transposed operand is stored with its sizes swapped. */
typedef struct {
    int m, n, k;
    bool transpose_a, transpose_b, accumulate;
    const float *a, *b;
    float *c;
} ns_gemm_args;

/* Matrix (i, j) of a batch begins at data + i · strides[0] + j · strides[1]. */
typedef struct {
    float *data;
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
} ns_gemm_batch_args;

/* x[images][in_h][in_w][in_c], w[out_c][kernel][kernel][in_c], y[images][out_h][out_w][out_c]. */
typedef struct {
    int images;
    int in_h, in_w, in_c;
    int out_h, out_w, out_c;
    int kernel, stride, pad;
    int precise; /* rules out Winograd's transform, which rounds ten times as coarsely */
} ns_conv_shape;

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

/* What matrix products and convolutions round their inputs to. All else is float32. */
typedef enum { NS_FP32, NS_TF32, NS_BF16 } ns_precision;
#define NS_PRECISION_NAMES "fp32, tf32, bf16"

typedef struct {
    ns_precision precision;
    bool graphs; /* calls that recur within steps are replayed as one */
} ns_gpu_mode;

#define NS_KERNEL_ENTRY(name, cost) \
    void (*name)(ns_backend *, const ns_##name##_args *, int64_t rows, int columns);

struct ns_backend {
    const char *name;                            /* as in the `device` key */
    char description[512];                       /* for people */
    int threads;                                 /* that host code may use */
    ns_gpu_mode mode;                            /* stays zero on the CPU */
    int64_t replays;                             /* of graphs, so far */
    void (*set_mode)(ns_backend *, ns_gpu_mode); /* NULL on the CPU; not within a step */
    void (*close)(ns_backend *);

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

    /* The device's time goes to this account from here in the queue to the next charge. */
    void (*timer_switch)(ns_backend *, ns_timer timer);
    /* Waits, and adds the time up to the last charge that has not been collected yet. */
    void (*timer_collect)(ns_backend *, double seconds[NS_TIMERS]);

    void (*gemm)(ns_backend *, const ns_gemm_args *);
    void (*gemm_batch)(ns_backend *, const ns_gemm_batch_args *);
    /* sums[columns] += Σ_rows x */
    void (*column_sums)(ns_backend *, const float *x, int64_t rows, int columns, float *sums);

    /* y = conv(x, w) + bias[out_c], its adjoint x = convᵀ(y, w) + bias[in_c], and
     * dw += ∂⟨y, conv(x, w)⟩/∂w. A bias may be NULL. */
    void (*conv)(ns_backend *, const ns_conv_shape *, const float *x, const float *w,
                 const float *bias, float *y);
    void (*conv_adjoint)(ns_backend *, const ns_conv_shape *, const float *y, const float *w,
                         const float *bias, float *x);
    void (*conv_filter_grad)(ns_backend *, const ns_conv_shape *, const float *x, const float *y,
                             float *dw);

    void (*egp_sums)(ns_backend *, const ns_egp_sums_args *);
    void (*nearest)(ns_backend *, const ns_nearest_args *);

    /* The backward pass needs the arguments and the workspace as the forward pass left them. */
    void (*bodies)(ns_backend *, const ns_bodies_args *);
    void (*bodies_grad)(ns_backend *, const ns_bodies_args *);

    NS_KERNELS(NS_KERNEL_ENTRY)
    NS_TEAM_KERNELS(NS_KERNEL_ENTRY)
};

/* NS_LAUNCH(backend, add, rows, columns, .x = x, .y = y) */
#define NS_LAUNCH(backend, name, rows, columns, ...) \
    (backend)->name(backend, &(ns_##name##_args){__VA_ARGS__}, rows, columns)

static inline float *ns_matrix_at(const ns_matrices *batch, int64_t i, int64_t j)
{
    return batch->data + i * batch->strides[0] + j * batch->strides[1];
}

static inline void ns_backend_set_mode(ns_backend *backend, ns_gpu_mode mode)
{
    if (backend->set_mode)
        backend->set_mode(backend, mode);
}

/* The entries `bodies` and `bodies_grad`, built from the kernels of kernels/neurorule/bodies.h. */
void ns_bodies_by_hops(ns_backend *backend, const ns_bodies_args *args);
void ns_bodies_grad_by_hops(ns_backend *backend, const ns_bodies_args *args);

/* An arena of this back end's memory. */
ns_arena ns_device_arena(ns_backend *backend);

/* Blocks of such an arena: a copy of host memory, and one filled with a byte. */
void *ns_device_copy(ns_arena *arena, const void *host, size_t bytes);
void *ns_device_filled(ns_arena *arena, int byte, size_t bytes);

#endif
