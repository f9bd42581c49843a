#include "vision/backbones/backbone_files.h"

#include "core/memory.h"
#include "train/folder.h"
#include "vision/backbones/backbone_config.h"
#include "vision/pretrained.h"

#define SPEC_NAME "backbone.spec"
#define SPEC_NUMBERS 28
#define PREFIX "backbone."

#define MAX_WIDTH 4096
#define MAX_MLP 16384
#define MAX_PATCH 64
#define MAX_GRID 256
#define MAX_SIDE 2048

/* Between a spec and the floats that a model file holds, whose order is that of these lists. */
static void exchange(ns_backbone_spec *s, float numbers[SPEC_NUMBERS], bool reading)
{
    ns_swin_sizes *w = &s->swin;
    ns_vit_sizes *v = &s->vit;
    int32_t *const whole[] = {
        &s->architecture, &s->size.height, &s->size.width, &s->resnet,    &v->patch,     &v->width,
        &v->layers,       &v->heads,       &v->mlp,        &v->grid,      &w->patch,     &w->width,
        &w->window,       w->depths,       w->depths + 1,  w->depths + 2, w->depths + 3, w->heads,
        w->heads + 1,     w->heads + 2,    w->heads + 3};
    float *mean = s->colours.mean, *deviation = s->colours.deviation;
    float *const reals[] = {&s->epsilon, mean,          mean + 1,     mean + 2,
                            deviation,   deviation + 1, deviation + 2};
    _Static_assert(NS_COUNT(whole) + NS_COUNT(reals) == SPEC_NUMBERS, "a number for each field");
    for (int i = 0; i < NS_COUNT(whole); i++, numbers++) {
        if (reading)
            *whole[i] = (int32_t)ns_clamp(*numbers, -1, 1e9f);
        else
            *numbers = (float)*whole[i];
    }
    for (int i = 0; i < NS_COUNT(reals); i++, numbers++) {
        if (reading)
            *reals[i] = *numbers;
        else
            *numbers = *reals[i];
    }
}

static void write_spec(ns_backbone_spec spec, float numbers[SPEC_NUMBERS])
{
    exchange(&spec, numbers, false);
}

static ns_status check_vit(const ns_vit_sizes *s, ns_error *err)
{
    NS_TRY(ns_size_within("patch_size", s->patch, MAX_PATCH, err));
    NS_TRY(ns_size_within("hidden_size", s->width, MAX_WIDTH, err));
    NS_TRY(ns_size_within("num_hidden_layers", s->layers, NS_MAX_VIT_LAYERS, err));
    NS_TRY(ns_size_within("the MLP's width", s->mlp, MAX_MLP, err));
    NS_TRY(ns_size_within("image_size / patch_size", s->grid, MAX_GRID, err));
    return ns_size_divides("heads", s->heads, s->width, err);
}

static ns_status check_spec(const ns_backbone_spec *spec, ns_error *err)
{
    NS_TRY(ns_size_within("the architecture's number", spec->architecture, NS_DINOV2, err));
    NS_TRY(ns_size_within("the pictures' height", spec->size.height, MAX_SIDE, err));
    NS_TRY(ns_size_within("the pictures' width", spec->size.width, MAX_SIDE, err));
    if (spec->architecture == NS_RESNET)
        return ns_size_within("the ResNet's number", spec->resnet, NS_RESNET_50, err);
    return spec->architecture == NS_SWIN ? ns_swin_check_sizes(&spec->swin, err)
                                         : check_vit(&spec->vit, err);
}

static bool is_run(const char *folder)
{
    return !ns_folder_has(folder, "config.json") && ns_folder_has(folder, NS_RUN_CONFIG);
}

static ns_status open_weights(ns_safetensors **file, const char *folder, ns_error *err)
{
    if (!is_run(folder))
        return ns_pretrained_open(file, folder, err);
    char *path = ns_run_path(folder, NS_RUN_MODEL);
    ns_status status = ns_params_open(file, path, err);
    free(path);
    return status;
}

static ns_status read_spec(ns_backbone_spec *spec, const char *run, ns_error *err)
{
    ns_safetensors *file;
    NS_TRY(open_weights(&file, run, err));
    float numbers[SPEC_NUMBERS] = {0};
    ns_status status =
        ns_safetensors_has(file, SPEC_NAME)
            ? ns_safetensors_get_reals(
                  file, &(ns_array){SPEC_NAME, NS_F32, {1, {SPEC_NUMBERS}}, numbers}, err)
            : ns_fail(err, NS_BAD_INPUT, "%s: is a run that was trained without model.pretrained",
                      run);
    ns_safetensors_close(file);
    exchange(spec, numbers, true);
    return status;
}

ns_status ns_backbone_describe(ns_backbone_spec *spec, const char *folder, ns_error *err)
{
    *spec = (ns_backbone_spec){0};
    NS_TRY((is_run(folder) ? read_spec : ns_backbone_read_config)(spec, folder, err));
    if (check_spec(spec, err) != NS_OK)
        return ns_fail(err, NS_BAD_INPUT, "%s/%s: %s", folder,
                       is_run(folder) ? NS_RUN_MODEL : "config.json", err->message);
    return NS_OK;
}

void ns_backbone_declare_with_spec(ns_backbone *backbone, ns_params *params,
                                   const ns_backbone_spec *spec, ns_extent size)
{
    ns_backbone_declare(backbone, params, spec, size);
    ns_params_declare_fixed(params, ns_format(SPEC_NAME), (ns_shape){1, {SPEC_NUMBERS}}, 0);
    backbone->param_count++;
}

/* A classifier's folder has the backbone's tensors under the architecture's name. */
static ns_status get_pretrained(const ns_backbone *backbone, const ns_safetensors *file,
                                const ns_param *param, float *values, ns_error *err)
{
    static const char *const roots[] = {
        [NS_SWIN] = "swin.", [NS_VIT] = "vit.", [NS_DINOV2] = "dinov2."};
    const char *plain = param->name + strlen(PREFIX), *root = roots[backbone->spec.architecture];
    char *name = ns_pretrained_find(file, plain, (const char *[]){"", root, NULL});
    ns_status status =
        ns_pretrained_get(file, name ? name : plain, param->tensor.shape, values, err);
    free(name);
    return status;
}

/* Without a file, the spec alone. */
static ns_status load_param(const ns_backbone *backbone, ns_backend *backend,
                            const ns_safetensors *file, bool run, const ns_param *param,
                            ns_error *err)
{
    bool is_spec = strcmp(param->name, SPEC_NAME) == 0;
    if (!is_spec && !file)
        return NS_OK;
    int64_t count = ns_shape_count(param->tensor.shape);
    float *values = NS_NEW(float, count);
    ns_status status = NS_OK;
    if (is_spec)
        write_spec(backbone->spec, values);
    else if (run)
        status = ns_safetensors_get_reals(
            file, &(ns_array){param->name, NS_F32, param->tensor.shape, values}, err);
    else
        status = get_pretrained(backbone, file, param, values, err);
    if (status == NS_OK && backend)
        ns_set_parameter(backend, &param->tensor, values);
    free(values);
    return status;
}

ns_status ns_backbone_load(const ns_backbone *backbone, ns_backend *backend, const char *folder,
                           ns_error *err)
{
    bool run = is_run(folder);
    ns_safetensors *file = NULL;
    ns_status status = backbone->spec.architecture == NS_RESNET && !run
                           ? ns_resnet_load(&backbone->resnet, backend, folder, err)
                           : open_weights(&file, folder, err);
    for (int i = 0; status == NS_OK && i < backbone->param_count; i++)
        status = load_param(backbone, backend, file, run, &backbone->params[i], err);
    ns_safetensors_close(file);
    return status;
}

ns_status ns_backbone_check(const ns_backbone_spec *spec, const char *folder, uint64_t *digest,
                            ns_error *err)
{
    ns_params params = {0};
    ns_backbone backbone;
    ns_backbone_declare(&backbone, &params, spec, spec->size);
    ns_status status = ns_backbone_load(&backbone, NULL, folder, err);
    ns_params_free(&params);
    if (status != NS_OK || !digest)
        return status;
    ns_safetensors *file;
    NS_TRY(open_weights(&file, folder, err));
    float numbers[SPEC_NUMBERS];
    write_spec(*spec, numbers);
    *digest = ns_safetensors_hash(ns_hash(0, numbers, sizeof numbers), file);
    ns_safetensors_close(file);
    return NS_OK;
}
