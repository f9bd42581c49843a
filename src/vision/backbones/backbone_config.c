#include "vision/backbones/backbone_config.h"

#include <math.h>

#include "core/file.h"
#include "core/memory.h"
#include "io/json_stream.h"
#include "vision/pretrained.h"

#define USUAL_SIDE 224
#define MAX_SIDE 2048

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

/* How the model's own library prepares an image. */
typedef struct {
    const char *path;
    ns_colour_statistics colours;
    ns_extent size, crop;
    bool normalises, rescales, crops;
    double factor; /* on a byte */
} preprocessing;

/* One number stands for three. */
static bool read_colours(const ns_json_value *value, float *three, double above)
{
    bool listed = value->type == NS_JSON_ARRAY;
    if (listed && value->count != 3)
        return false;
    value = listed ? value->first : value;
    for (int c = 0; c < 3; c++, value = listed ? value->next : value) {
        if (value->type != NS_JSON_NUMBER || !(value->number > above && value->number < 1e6))
            return false;
        three[c] = (float)value->number;
    }
    return true;
}

static bool read_side(const ns_json_value *value, int *side)
{
    bool valid =
        value && value->type == NS_JSON_NUMBER && value->number >= 1 && value->number <= MAX_SIDE;
    *side = valid ? (int)value->number : 0;
    return valid;
}

/* 224, {"shortest_edge": 224}, {"height": 224, "width": 224}, or a list that ends in both. */
static bool read_size(const ns_json_value *value, ns_extent *size)
{
    const ns_json_value *height = value, *width = value;
    if (value->type == NS_JSON_ARRAY && value->count >= 2) {
        height = value->count == 3 ? value->first->next : value->first;
        width = height->next;
    } else if (ns_json_member(value, "height")) {
        height = ns_json_member(value, "height");
        width = ns_json_member(value, "width");
    } else if (value->type == NS_JSON_OBJECT) {
        height = width = ns_json_member(value, "shortest_edge");
    }
    return read_side(height, &size->height) && read_side(width, &size->width);
}

static bool read_flag(const ns_json_value *value, bool *flag)
{
    *flag = value->number != 0;
    return value->type == NS_JSON_BOOL;
}

/* NULL, or what the member should have been. timm's names come second. */
static const char *read_member(preprocessing *p, const ns_json_value *value)
{
    const char *key = value->key, *flag = "true or false", *size = "a size of 1 to 2048 pixels";
    if (strcmp(key, "image_mean") == 0 || strcmp(key, "mean") == 0)
        return read_colours(value, p->colours.mean, -1e6) ? NULL : "3 numbers";
    if (strcmp(key, "image_std") == 0 || strcmp(key, "std") == 0)
        return read_colours(value, p->colours.deviation, 1e-6) ? NULL : "3 numbers above 0";
    if (strcmp(key, "size") == 0 || strcmp(key, "input_size") == 0)
        return read_size(value, &p->size) ? NULL : size;
    if (strcmp(key, "crop_size") == 0)
        return read_size(value, &p->crop) ? NULL : size;
    if (strcmp(key, "do_normalize") == 0)
        return read_flag(value, &p->normalises) ? NULL : flag;
    if (strcmp(key, "do_rescale") == 0)
        return read_flag(value, &p->rescales) ? NULL : flag;
    if (strcmp(key, "do_center_crop") == 0)
        return read_flag(value, &p->crops) ? NULL : flag;
    if (strcmp(key, "rescale_factor") != 0)
        return NULL;
    p->factor = value->number;
    return value->type == NS_JSON_NUMBER && p->factor > 1e-6 && p->factor < 1e6
               ? NULL
               : "a number above 0";
}

static ns_status visit(void *owner, const ns_json_value *member, int64_t index NS_UNUSED,
                       ns_error *err)
{
    preprocessing *p = owner;
    const char *wanted =
        member->key && member->type != NS_JSON_NULL ? read_member(p, member) : NULL;
    return wanted ? ns_fail(err, NS_BAD_INPUT, "%s: %s must be %s", p->path, member->key, wanted)
                  : NS_OK;
}

static ns_status visit_timm(void *owner, const ns_json_value *member, int64_t index, ns_error *err)
{
    if (strcmp(member->key, "pretrained_cfg") != 0)
        return NS_OK;
    NS_JSON_EACH(inner, member)
    {
        NS_TRY(visit(owner, inner, index, err));
    }
    return NS_OK;
}

static ns_status read_preprocessing(ns_backbone_spec *spec, const char *folder, ns_error *err)
{
    char *own = ns_format("%s/preprocessor_config.json", folder),
         *config = ns_format("%s/config.json", folder);
    bool has_own = ns_exists(own);
    preprocessing p = {has_own ? own : config, spec->colours,    spec->size,
                       .normalises = true,     .rescales = true, .crops = true,
                       .factor = 1.0 / 255};
    ns_status status = ns_json_each(p.path, NS_JSON_OBJECT, has_own ? visit : visit_timm, &p, err);
    free(own);
    free(config);
    spec->size = p.crops && p.crop.height > 0 ? p.crop : p.size;
    double white = 255 * (p.rescales ? p.factor : 1); /* ours is 1 */
    for (int c = 0; c < 3; c++) {
        spec->colours.mean[c] = (float)((p.normalises ? p.colours.mean[c] : 0) / white);
        spec->colours.deviation[c] = (float)((p.normalises ? p.colours.deviation[c] : 1) / white);
    }
    return status;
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
    return read_preprocessing(spec, folder, err);
}
