#include "nn/scaler.h"

#include "core/memory.h"
#include "tensor/ops.h"

#define SMALLEST_DEVIATION 1e-30 /* its inverse is still a float */

static ns_tensor *declare(ns_params *params, const char *name, int columns, float value)
{
    int place = ns_params_declare_fixed(params, ns_format("scaler.%s", name),
                                        (ns_shape){1, {columns}}, value);
    return &params->list[place].tensor;
}

ns_scaler ns_scaler_declare(ns_params *params, int columns)
{
    ns_scaler scaler = {.mean = declare(params, "mean", columns, 0)};
    scaler.scale = declare(params, "scale", columns, 1);
    return scaler;
}

/* Two passes, so that a large offset cancels nothing. The deviation is about the mean as stored. */
void ns_scaler_fit(ns_scaler scaler, ns_backend *backend, const ns_image_set *vectors)
{
    if (!scaler.mean)
        return;
    int columns = vectors->channels;
    float *x = NS_NEW(float, columns);
    double *sums = NS_NEW(double, columns), *squares = NS_NEW(double, columns);
    float *mean = NS_NEW(float, columns), *scale = NS_NEW(float, columns);
    for (int64_t row = 0; row < vectors->count; row++) {
        ns_images_read(vectors, row, 1, x);
        for (int c = 0; c < columns; c++)
            sums[c] += x[c];
    }
    for (int c = 0; c < columns; c++)
        mean[c] = (float)(sums[c] / (double)vectors->count);
    for (int64_t row = 0; row < vectors->count; row++) {
        ns_images_read(vectors, row, 1, x);
        for (int c = 0; c < columns; c++) {
            double gap = (double)x[c] - mean[c];
            squares[c] += gap * gap;
        }
    }
    for (int c = 0; c < columns; c++) {
        double deviation = sqrt(squares[c] / (double)vectors->count);
        scale[c] = deviation > SMALLEST_DEVIATION ? (float)(1 / deviation) : 0;
    }
    backend->upload(backend, scaler.mean->data, mean, (size_t)columns * sizeof *mean);
    backend->upload(backend, scaler.scale->data, scale, (size_t)columns * sizeof *scale);
    free(x);
    free(sums);
    free(squares);
    free(mean);
    free(scale);
}

ns_tensor *ns_scaler_apply(ns_scaler scaler, ns_tape *tape, ns_tensor *x)
{
    return scaler.mean ? ns_standardise_columns(tape, x, scaler.mean, scaler.scale) : x;
}
