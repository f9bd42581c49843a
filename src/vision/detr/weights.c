#include "vision/detr/weights.h"

#include "core/memory.h"
#include "vision/pretrained.h"

/* The parameters have the names of the published files. transformers 5 may also save those that it
 * uses in memory. */
static char *name_in_file(const ns_safetensors *file, const char *name)
{
    static const char *const spellings[][2] = {{".out_proj.", ".o_proj."}, {".fc", ".mlp.fc"}};
    for (int i = 0; i < NS_COUNT(spellings); i++) {
        char *other = ns_pretrained_rename(name, spellings[i][0], spellings[i][1]);
        if (other && ns_safetensors_has(file, other))
            return other;
        free(other);
    }
    return ns_format("%s", name);
}

static const char *resnet_root(const ns_safetensors *file)
{
    bool short_root =
        ns_safetensors_has(file, "model.backbone.model.conv1.weight") ||
        ns_safetensors_has(file, "model.backbone.model.embedder.embedder.convolution.weight");
    return short_root ? "model.backbone.model." : "model.backbone.conv_encoder.model.";
}

static ns_status take(const ns_params *params, const ns_param *param, const ns_safetensors *file,
                      ns_error *err)
{
    char *name = name_in_file(file, param->name);
    float *values = NS_NEW(float, ns_shape_count(param->tensor.shape));
    ns_status status = ns_pretrained_get(file, name, param->tensor.shape, values, err);
    if (status == NS_OK)
        ns_set_parameter(params->backend, &param->tensor, values);
    free(values);
    free(name);
    return status;
}

ns_status ns_detr_take_weights(const ns_params *params, const ns_resnet *resnet, int first,
                               const char *folder, ns_error *err)
{
    ns_safetensors *file;
    NS_TRY(ns_pretrained_open(&file, folder, err));
    ns_status status =
        ns_safetensors_has(file, "class_labels_classifier.weight")
            ? ns_resnet_take(resnet, params->backend, file, resnet_root(file), err)
            : ns_fail(err, NS_BAD_INPUT,
                      "%s/model.safetensors: has no class_labels_classifier.weight; nesy needs a "
                      "DetrForObjectDetection",
                      folder);
    for (int i = first; status == NS_OK && i < params->count; i++)
        status = take(params, &params->list[i], file, err);
    ns_safetensors_close(file);
    return status;
}
