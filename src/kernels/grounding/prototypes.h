/* Logits from prototypes: y[row][v] = −‖e_row − π_v‖². */
#ifndef NS_KERNELS_GROUNDING_PROTOTYPES_H
#define NS_KERNELS_GROUNDING_PROTOTYPES_H

#include "kernels/kernel.h"

typedef struct {
    int rows, values, dims;
    const float *embeddings, *prototypes;
    float *y; /* or its gradient */
    float *grad;
} ns_prototype_logits_args;

typedef ns_prototype_logits_args ns_prototype_logits_grad_args, ns_prototypes_grad_args;

/* Grid: rows × values. */
NS_KERNEL(prototype_logits)
{
    float sum = 0.0f;
    for (int64_t dim = 0; dim < a->dims; dim++) {
        float gap =
            a->embeddings[row * a->dims + dim] - a->prototypes[(int64_t)column * a->dims + dim];
        sum += gap * gap;
    }
    a->y[i] = -sum;
}

/* Grid: rows × dims. */
NS_KERNEL(prototype_logits_grad)
{
    float sum = 0.0f;
    for (int64_t v = 0; v < a->values; v++)
        sum += a->y[row * a->values + v] * (a->prototypes[v * a->dims + column] - a->embeddings[i]);
    a->grad[i] = 2.0f * sum;
}

/* Grid: values × dims. */
NS_KERNEL(prototypes_grad)
{
    float sum = 0.0f;
    for (int64_t r = 0; r < a->rows; r++)
        sum += a->y[r * a->values + row] * (a->embeddings[r * a->dims + column] - a->prototypes[i]);
    a->grad[i] = 2.0f * sum;
}

#endif
