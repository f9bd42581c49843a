/* Element types and shapes, shared by files, tensors and collectives. */
#ifndef NS_CORE_SHAPE_H
#define NS_CORE_SHAPE_H

#include <stddef.h>
#include <stdint.h>

typedef enum { NS_F32, NS_F64, NS_I32, NS_I64 } ns_dtype;

static inline size_t ns_dtype_size(ns_dtype type)
{
    return type == NS_F32 || type == NS_I32 ? 4 : 8;
}

typedef struct {
    int rank;
    int64_t sizes[4];
} ns_shape;

static inline int64_t ns_shape_count(ns_shape shape)
{
    int64_t count = 1;
    for (int i = 0; i < shape.rank; i++)
        count *= shape.sizes[i];
    return count;
}

#endif
