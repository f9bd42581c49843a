/* A model's parameters and gradients, as two flat device buffers with named views. */
#ifndef NS_NN_PARAMS_H
#define NS_NN_PARAMS_H

#include "io/safetensors.h"
#include "tensor/cast.h"

typedef struct {
    char *name;
    ns_tensor tensor;
    int64_t offset;
    float mean, spread; /* starts uniform on mean ± spread */
    float lr_scale;     /* on its group's rate; 1 as declared */
    bool fixed;         /* by ns_params_declare_fixed */
} ns_param;

/* Start from {0}, declare, then build. */
typedef struct {
    ns_param *list; /* it never moves */
    int count;
    int64_t size;         /* floats in a buffer, gaps included */
    float *values;        /* [size] */
    float *grads;         /* [size + NS_METERS], so that one all-reduce carries the losses too */
    ns_weight_copy *copy; /* NULL unless networks run in bfloat16 */
    ns_backend *backend;
    ns_arena memory;
} ns_params;

/* Takes ownership of the name. Returns the place in the list. */
int ns_params_declare(ns_params *params, char *name, ns_shape shape, float spread);

/* The same for numbers that the model keeps, and no optimiser changes. They start at `value`. */
int ns_params_declare_fixed(ns_params *params, char *name, ns_shape shape, float value);

/* Allocates and initialises; the values depend on the key alone. */
void ns_params_build(ns_params *params, ns_backend *backend, uint64_t key);
/* For inference alone: the values are 0, and there are no gradients. */
void ns_params_build_frozen(ns_params *params, ns_backend *backend);
void ns_params_free(ns_params *params);

/* For whoever writes `values` other than by ns_set_weights or the optimiser. */
static inline void ns_params_changed(ns_params *params)
{
    if (params->copy)
        params->copy->current = false;
}

/* Without the gaps. */
int64_t ns_params_total(const ns_params *params);

/* A model file has one array for each parameter. No call here is collective. */
ns_status ns_params_save(const ns_params *params, const char *path, ns_error *err);

/* One file for two sets with different names, each of which can be loaded from it. The notes are
 * those of ns_safetensors_write_noted. */
ns_status ns_params_save_both(const ns_params *one, const ns_params *other,
                              const char *const *notes, const char *path, ns_error *err);

/* Loading has two steps, as the file may describe the model. */
ns_status ns_params_open(ns_safetensors **out, const char *path, ns_error *err);
ns_status ns_params_take(ns_params *params, const ns_safetensors *file, ns_error *err);

/* Whether that would succeed. They need only be declared. */
ns_status ns_params_check(const ns_params *params, const ns_safetensors *file, ns_error *err);

#endif
