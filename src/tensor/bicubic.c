/* Bicubic resampling, as a product with a constant matrix along each axis. */
#include "core/memory.h"
#include "tensor/ops.h"
#include "tensor/trace.h"

/* Keys's cubic convolution kernel. */
static double cubic(double distance, double a)
{
    double d = fabs(distance);
    return d < 1   ? ((a + 2) * d - (a + 3)) * d * d + 1
           : d < 2 ? a * (((d - 5) * d + 8) * d - 4)
                   : 0;
}

/* row[from]: the weights of one target pixel, whose centre is given in source pixels. */
static void weigh(float *row, int from, double centre, double step, ns_cubic_filter filter)
{
    bool pillow = filter == NS_CUBIC_PILLOW;
    double width = pillow ? fmax(1, step) : 1, total = 0;
    for (int tap = (int)floor(centre - 2 * width); tap <= (int)ceil(centre + 2 * width); tap++) {
        int source = NS_MIN(NS_MAX(tap, 0), from - 1);
        double weight =
            pillow && source != tap ? 0 : cubic((tap - centre) / width, pillow ? -0.5 : -0.75);
        row[source] += (float)weight;
        total += weight;
    }
    for (int source = 0; source < from; source++)
        row[source] /= (float)total;
}

typedef struct {
    int from, to;
    ns_cubic_filter filter;
} resampling;

static void fill_weights(void *weights, const void *key)
{
    const resampling *r = key;
    double step = (double)r->from / r->to;
    for (int target = 0; target < r->to; target++)
        weigh((float *)weights + (int64_t)target * r->from, r->from, (target + 0.5) * step - 0.5,
              step, r->filter);
}

/* x[outer][from][inner] becomes y[outer][to][inner]. */
typedef struct {
    ns_tensor *x, *y;
    int outer, from, to, inner;
    const float *weights; /* [to][from] */
} saved_axis;

static void multiply(ns_tape *tape, const saved_axis *s, bool back, float *given, float *result)
{
    int m = back ? s->from : s->to, k = back ? s->to : s->from;
    tape->backend->gemm_batch(
        tape->backend,
        &(ns_gemm_batch_args){m, s->inner, k, .counts = {s->outer, 1}, .scale = 1,
                              .transpose_a = back, .a = {(float *)s->weights, s->from, {0}},
                              .b = {given, s->inner, {(int64_t)k * s->inner}},
                              .c = {result, s->inner, {(int64_t)m * s->inner}}, .precise = true});
}

static void axis_backward(ns_tape *tape, const void *saved)
{
    const saved_axis *s = saved;
    float *grad = NS_TAPE_TAKE(tape, float, ns_shape_count(s->x->shape));
    multiply(tape, s, true, s->y->grad, grad);
    ns_tape_add_grad(tape, s->x, grad);
}

static ns_tensor *resample_axis(ns_tape *tape, ns_tensor *x, int axis, int to,
                                ns_cubic_filter filter)
{
    ns_shape shape = x->shape;
    int from = (int)shape.sizes[axis];
    if (from == to)
        return x;
    shape.sizes[axis] = to;
    saved_axis s = {x, ns_tape_tensor(tape, shape, x->needs_grad), .from = from, .to = to};
    s.outer = (int)(shape.sizes[0] * (axis == 2 ? shape.sizes[1] : 1));
    s.inner = (int)(shape.sizes[3] * (axis == 1 ? shape.sizes[2] : 1));
    s.weights = ns_tape_cached(tape, fill_weights, &(resampling){from, to, filter},
                               sizeof(resampling), (size_t)to * from * sizeof(float));
    multiply(tape, &s, false, x->data, s.y->data);
    NS_TRACE(tape, s.y, "resample",
             NS_INPUTS(x, ns_trace_constant(tape, NS_F32, (ns_shape){2, {to, from}}, s.weights)),
             .options = {{"axis", axis}});
    ns_tape_record(tape, s.y, axis_backward, &s, sizeof s);
    return s.y;
}

ns_tensor *ns_resize_bicubic(ns_tape *tape, ns_tensor *x, ns_extent size, ns_cubic_filter filter)
{
    return resample_axis(tape, resample_axis(tape, x, 2, size.width, filter), 1, size.height,
                         filter);
}
