#include "vision/backbones/backbone_config.h"

#include <math.h>

#include "core/memory.h"
#include "vision/preprocessor.h"
#include "vision/pretrained.h"

#define USUAL_SIDE 224

static ns_status read_vit(ns_backbone_spec *spec, const char *folder, ns_error *err)
{
    bool dinov2 = spec->architecture == NS_DINOV2;
    ns_vit_sizes *s = &spec->vit;
    *s = (ns_vit_sizes){dinov2 ? 14 : 16, 768, .layers = 12, .heads = 12, .mlp = 3072};
    spec->epsilon = dinov2 ? 1e-6f : 1e-12f;
    int32_t side = USUAL_SIDE;
    float ratio = 4;
    const ns_setting table[] = {{"patch_size", &s->patch, .count = 1},
                                {"hidden_size", &s->width, .count = 1},
                                {"num_hidden_layers", &s->layers, .count = 1},
                                {"num_attention_heads", &s->heads, .count = 1},
                                {"intermediate_size", &s->mlp, .count = 1},
                                {"image_size", &side, .count = 1},
                                {"mlp_ratio", .real = &ratio},
                                {"layer_norm_eps", .real = &spec->epsilon},
                                {"hidden_act", .allowed = "gelu"},
                                {"qkv_bias", .allowed = "true"},
                                {"use_swiglu_ffn", .allowed = "false"},
                                {"num_register_tokens", .allowed = "0"},
                                {0}};
    NS_TRY(ns_pretrained_settings(folder, NULL, table, err));
    s->grid = side / s->patch;
    if (dinov2) {
        s->mlp = (int32_t)fminf((float)s->width * ratio, 1e9f);
        side = NS_MIN(side, USUAL_SIDE); /* its 518 is the size of a short last phase of training */
    } else {
        spec->colours = (ns_colour_statistics){{0.5f, 0.5f, 0.5f}, {0.5f, 0.5f, 0.5f}};
    }
    spec->size = (ns_extent){side, side};
    return NS_OK;
}

static ns_status read_swin(ns_backbone_spec *spec, const char *folder, ns_error *err)
{
    spec->swin = (ns_swin_sizes){4, 96, 7, {2, 2, 6, 2}, {3, 6, 12, 24}};
    NS_TRY(ns_swin_read_sizes(&spec->swin, folder, NULL, err));
    int32_t side = USUAL_SIDE;
    float epsilon = NS_NORM_EPSILON;
    const ns_setting table[] = {{"image_size", &side, .count = 1},
                                {"layer_norm_eps", .real = &epsilon},
                                {"qkv_bias", .allowed = "true"},
                                {0}};
    NS_TRY(ns_pretrained_settings(folder, NULL, table, err));
    if (epsilon != NS_NORM_EPSILON)
        return ns_fail(err, NS_BAD_INPUT, "%s/config.json: layer_norm_eps is %g, but nesy needs %g",
                       folder, epsilon, NS_NORM_EPSILON);
    spec->size = (ns_extent){side, side};
    return NS_OK;
}

ns_status ns_backbone_read_config(ns_backbone_spec *spec, const char *folder, ns_error *err)
{
    int32_t type = -1, by_timm = -1;
    const ns_setting table[] = {{"model_type", &type, .allowed = "resnet or swin or vit or dinov2"},
                                {"architecture", &by_timm, .allowed = "resnet18 or resnet50"},
                                {"num_channels", .allowed = "3"},
                                {0}};
    NS_TRY(ns_pretrained_settings(folder, NULL, table, err));
    if (type < 0 && by_timm < 0)
        return ns_fail(
            err, NS_BAD_INPUT,
            "%s/config.json: has no model_type; nesy needs resnet or swin or vit or dinov2",
            folder);
    *spec = (ns_backbone_spec){NS_RESNET + NS_MAX(type, 0), .colours = NS_IMAGENET_COLOURS,
                               .size = {USUAL_SIDE, USUAL_SIDE}};
    if (spec->architecture == NS_RESNET) {
        ns_resnet_kind kind;
        NS_TRY(ns_resnet_identify(&kind, folder, err));
        spec->resnet = (int32_t)kind;
    } else {
        NS_TRY((spec->architecture == NS_SWIN ? read_swin : read_vit)(spec, folder, err));
    }
    return ns_preprocessor_read(&spec->colours, &spec->size, folder, err);
}
