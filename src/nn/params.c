#include "nn/params.h"

#include "core/memory.h"

#define MAX_PARAMS 8192

static const ns_file_format model_format = {"nesy model", 1};

int ns_params_declare(ns_params *params, char *name, ns_shape shape, float spread)
{
    if (params->count == MAX_PARAMS)
        ns_fatal("the model has more than %d arrays of parameters", MAX_PARAMS);
    params->list = params->list ? params->list : NS_NEW(ns_param, MAX_PARAMS);
    params->list[params->count] =
        (ns_param){.name = name,
                   .tensor = {.shape = shape, .needs_grad = true, .is_parameter = true},
                   .offset = params->size,
                   .spread = spread,
                   .lr_scale = 1};
    params->size += ns_ceil_div(ns_shape_count(shape), NS_PARAM_ROW) * NS_PARAM_ROW;
    return params->count++;
}

int ns_params_declare_fixed(ns_params *params, char *name, ns_shape shape, float value)
{
    int place = ns_params_declare(params, name, shape, 0);
    params->list[place].mean = value;
    params->list[place].fixed = true;
    params->list[place].tensor.needs_grad = false;
    return place;
}

static void add_copy(ns_params *params)
{
    ns_float_type type = ns_activation_type(params->backend);
    if (type == NS_FLOAT32)
        return;
    params->copy = NS_NEW(ns_weight_copy, 1);
    *params->copy = (ns_weight_copy){
        params->values, ns_arena_take(&params->memory, ns_float_bytes(type, params->size)),
        .count = params->size};
    for (int i = 0; i < params->count; i++)
        params->list[i].tensor.copy = params->copy;
}

void ns_params_build(ns_params *params, ns_backend *backend, uint64_t key)
{
    float *host = NS_NEW(float, params->size);
    for (int i = 0; i < params->count; i++) {
        const ns_param *param = &params->list[i];
        ns_random random = {ns_subkey(ns_subkey(key, NS_FOR_WEIGHTS), (uint64_t)i), 0};
        for (int64_t at = 0; at < ns_shape_count(param->tensor.shape); at++)
            host[param->offset + at] =
                param->mean + param->spread * (2 * ns_random_unit(&random) - 1);
    }
    size_t bytes = (size_t)params->size * sizeof(float);
    params->backend = backend;
    params->memory = ns_device_arena(backend);
    params->values = ns_device_copy(&params->memory, host, bytes);
    params->grads = ns_device_filled(&params->memory, 0, bytes + NS_METERS * sizeof(float));
    free(host);
    for (ns_param *param = params->list; param < params->list + params->count; param++) {
        param->tensor.data = params->values + param->offset;
        param->tensor.grad = params->grads + param->offset;
    }
    add_copy(params);
}

void ns_params_build_frozen(ns_params *params, ns_backend *backend)
{
    params->backend = backend;
    params->memory = ns_device_arena(backend);
    params->values = ns_device_filled(&params->memory, 0, (size_t)params->size * sizeof(float));
    for (ns_param *param = params->list; param < params->list + params->count; param++) {
        param->tensor.data = params->values + param->offset;
        param->tensor.needs_grad = false;
    }
    add_copy(params);
}

void ns_params_free(ns_params *params)
{
    for (int i = 0; i < params->count; i++)
        free(params->list[i].name);
    free(params->list);
    free(params->copy);
    ns_arena_free(&params->memory);
    *params = (ns_params){0};
}

int64_t ns_params_total(const ns_params *params)
{
    int64_t total = 0;
    for (int i = 0; i < params->count; i++)
        total += ns_shape_count(params->list[i].tensor.shape);
    return total;
}

static ns_array host_view(const ns_param *param, float *host)
{
    return (ns_array){param->name, NS_F32, param->tensor.shape, host + param->offset};
}

/* Fills arrays[params->count] with views of the copy that it returns. */
static float *download(const ns_params *params, ns_array *arrays)
{
    float *host = NS_NEW(float, params->size);
    if (params->count > 0)
        params->backend->download(params->backend, host, params->values,
                                  (size_t)params->size * sizeof *host);
    for (int i = 0; i < params->count; i++)
        arrays[i] = host_view(&params->list[i], host);
    return host;
}

ns_status ns_params_save_both(const ns_params *one, const ns_params *other,
                              const char *const *notes, const char *path, ns_error *err)
{
    int count = one->count + other->count;
    ns_array *arrays = NS_NEW(ns_array, count);
    float *first = download(one, arrays), *second = download(other, arrays + one->count);
    ns_status status = ns_safetensors_write_noted(path, model_format, notes, arrays, count, err);
    free(arrays);
    free(first);
    free(second);
    return status;
}

ns_status ns_params_save(const ns_params *params, const char *path, ns_error *err)
{
    return ns_params_save_both(params, &(ns_params){0}, NULL, path, err);
}

ns_status ns_params_open(ns_safetensors **out, const char *path, ns_error *err)
{
    return ns_safetensors_open(out, path, model_format, err);
}

ns_status ns_params_take(ns_params *params, const ns_safetensors *file, ns_error *err)
{
    float *host = NS_NEW(float, params->size);
    ns_status status = NS_OK;
    for (int i = 0; status == NS_OK && i < params->count; i++) {
        ns_array array = host_view(&params->list[i], host);
        status = ns_safetensors_get(file, &array, err);
    }
    if (status == NS_OK)
        params->backend->upload(params->backend, params->values, host,
                                (size_t)params->size * sizeof *host);
    ns_params_changed(params);
    free(host);
    return status;
}

ns_status ns_params_check(const ns_params *params, const ns_safetensors *file, ns_error *err)
{
    for (const ns_param *param = params->list; param < params->list + params->count; param++)
        NS_TRY(ns_safetensors_get(file, &(ns_array){param->name, NS_F32, param->tensor.shape, NULL},
                                  err));
    return NS_OK;
}
