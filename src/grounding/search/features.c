#include "grounding/search/features.h"

#include <stdlib.h>
#include <string.h>

#include "cluster/pca.h"
#include "core/memory.h"
#include "grounding/search/hog.h"

#define FITTED_IMAGES 2048
/* The colours' deviation beside the gradients'. */
#define COLOUR_WEIGHT 0.5
/* Of the first component's variance. A component below it holds rounding alone. */
#define MIN_VARIANCE 1e-7

static void raw_features(const ns_image_set *source, int64_t image, float *inputs)
{
    if (source->features)
        ns_images_read(source, image, 1, inputs);
    else
        ns_hog(source, image, inputs);
}

/* Scales columns first..end − 1 together to this deviation, or to 0 if they are constant. */
static void share_scale(const double *variances, int first, int end, double deviation,
                        float *scales)
{
    double total = 0;
    for (int at = first; at < end; at++)
        total += variances[at];
    for (int at = first; at < end; at++)
        scales[at] = total > 1e-60 ? (float)(deviation / sqrt(total)) : 0;
}

/* A vector's columns may have any units, so each is scaled alone. */
static void standardise(const ns_search_features *f, float *x, int64_t count, float *scales)
{
    int64_t inputs = f->inputs;
    double *sums = NS_NEW(double, inputs), *variances = NS_NEW(double, inputs);
    for (int64_t at = 0; at < count * inputs; at++)
        sums[at % inputs] += x[at];
    for (int at = 0; at < inputs; at++)
        f->mean[at] = (float)(sums[at] / (double)count);
    for (int64_t at = 0; at < count * inputs; at++) {
        x[at] -= f->mean[at % inputs];
        variances[at % inputs] += (double)x[at] * x[at] / (double)count;
    }
    for (int at = 0; f->source->features && at < inputs; at++)
        share_scale(variances, at, at + 1, 1, scales);
    if (!f->source->features) {
        share_scale(variances, 0, NS_HOG_GRADIENTS, 1, scales);
        share_scale(variances, NS_HOG_GRADIENTS, f->inputs, COLOUR_WEIGHT, scales);
    }
    for (int64_t at = 0; at < count * inputs; at++)
        x[at] *= scales[at % inputs];
    free(sums);
    free(variances);
}

ns_search_features ns_search_features_fit(ns_backend *backend, const ns_split *split,
                                          const int32_t *images, int count, int dims, uint64_t key)
{
    const ns_image_set *source = split->features.count > 0 ? &split->features : &split->images;
    int64_t inputs = source->features ? source->channels : ns_hog_size(source);
    dims = (int)NS_MIN(dims, inputs);
    count = NS_MIN(count, FITTED_IMAGES);
    ns_search_features f = {source,
                            (int)inputs,
                            1,
                            backend->threads,
                            NS_NEW(float, inputs),
                            NS_NEW(float, dims *inputs),
                            NS_NEW(float, dims)};
    float *x = NS_NEW(float, count *inputs), *scales = NS_NEW(float, inputs);
#pragma omp parallel for num_threads(backend->threads)
    for (int64_t i = 0; i < count; i++)
        raw_features(source, images[i], x + i * inputs);
    standardise(&f, x, count, scales);
    double *variances = NS_NEW(double, dims);
    ns_principal_axes(backend, x, count, f.inputs, dims, key, f.axes, variances);
    while (f.dims < dims && variances[f.dims] > MIN_VARIANCE * variances[0])
        f.dims++;
    for (int64_t d = 0; d < f.dims; d++) {
        f.spreads[d] = variances[d] > 0 ? (float)sqrt(variances[d]) : 1;
        for (int at = 0; at < inputs; at++)
            f.axes[d * inputs + at] *= scales[at] / f.spreads[d];
    }
    free(variances);
    free(scales);
    free(x);
    return f;
}

void ns_search_features_free(ns_search_features *features)
{
    free(features->mean);
    free(features->axes);
    free(features->spreads);
    *features = (ns_search_features){0};
}

/* In deviations. Further out, one image would outweigh all the others. */
#define MAX_DEVIATIONS 30.0f

static void project(const ns_search_features *f, float *inputs, float *x)
{
    for (int at = 0; at < f->inputs; at++)
        inputs[at] -= f->mean[at];
    for (int64_t d = 0; d < f->dims; d++) {
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int at = 0; at < f->inputs; at++)
            sum += f->axes[d * f->inputs + at] * inputs[at];
        x[d] = isnan(sum) ? 0 : ns_clamp(sum, -MAX_DEVIATIONS, MAX_DEVIATIONS);
    }
    x[f->dims] = 1;
}

void ns_search_features_of(const ns_search_features *features, const int32_t *images, int64_t count,
                           float *x)
{
#pragma omp parallel num_threads(features->threads)
    {
        float *inputs = NS_NEW(float, features->inputs);
#pragma omp for
        for (int64_t i = 0; i < count; i++) {
            raw_features(features->source, images[i], inputs);
            project(features, inputs, x + i * (features->dims + 1));
        }
        free(inputs);
    }
}
