#include "nn/scaler.h"

#include "core/memory.h"
#include "tensor/ops.h"

#define SMALLEST_DEVIATION 1e-30 /* its inverse is still a float */
#define LOW_CONTRAST 0.125       /* of white: half of MNIST's */
#define MEASURED_IMAGES 2000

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

/* Fills mean[values] from evenly spaced images, and returns their root mean square deviation from
 * it. White is 1. */
static double measure_contrast(const ns_image_set *images, float *mean)
{
    int values = ns_values_per_image(images);
    int64_t count = NS_MIN(images->count, MEASURED_IMAGES), squares = 0;
    int32_t *sums = NS_NEW(int32_t, values);
    uint8_t *pixels = NS_NEW(uint8_t, values);
    for (int64_t i = 0; i < count; i++) {
        ns_images_read(images, i * images->count / count, 1, pixels);
        for (int at = 0; at < values; at++) {
            sums[at] += pixels[at];
            squares += (int64_t)pixels[at] * pixels[at];
        }
    }
    int64_t spread = squares * count; /* count² Σ variance, exactly */
    for (int at = 0; at < values; at++) {
        mean[at] = (float)(sums[at] / (255.0 * (double)count));
        spread -= (int64_t)sums[at] * sums[at];
    }
    free(sums);
    free(pixels);
    return sqrt((double)spread / values) / (255.0 * (double)count);
}

bool ns_has_low_contrast(const ns_image_set *images)
{
    float *mean = NS_NEW(float, ns_values_per_image(images));
    double contrast = measure_contrast(images, mean);
    free(mean);
    return contrast > 0 && contrast < LOW_CONTRAST;
}

void ns_scaler_fit_pixels(ns_scaler scaler, ns_backend *backend, const ns_image_set *images)
{
    int values = ns_values_per_image(images);
    float *numbers = NS_NEW(float, values);
    float scale = (float)(1 / measure_contrast(images, numbers));
    backend->upload(backend, scaler.mean->data, numbers, (size_t)values * sizeof *numbers);
    for (int at = 0; at < values; at++)
        numbers[at] = scale;
    backend->upload(backend, scaler.scale->data, numbers, (size_t)values * sizeof *numbers);
    free(numbers);
}

bool ns_has_scaler(const ns_safetensors *file)
{
    return ns_safetensors_has(file, "scaler.mean");
}

ns_tensor *ns_scaler_apply(ns_scaler scaler, ns_tape *tape, ns_tensor *x)
{
    return scaler.mean ? ns_standardise_columns(tape, x, scaler.mean, scaler.scale) : x;
}
