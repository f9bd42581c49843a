#include "vision/mask2former/sizes.h"

#include "core/memory.h"
#include "vision/pretrained.h"

#define MAX_WIDTH 2048
#define MAX_MLP 16384
#define MAX_QUERIES 1000

/* Swin-T's. */
const ns_key ns_mask2former_keys[] = {
    {"vision.weights", NS_KEY_PATH, .default_value = "",
     .meaning = "The folder of a pretrained Mask2Former, or of a Swin alone. Its sizes override "
                "the keys for them, whose defaults are Swin-T's."},
    {"vision.swin.patch", NS_KEY_INT, "4", .low = 1, .high = NS_MAX_WINDOW,
     .meaning = "The side of a patch, in pixels."},
    {"vision.swin.width", NS_KEY_INT, "96", .low = 1, .high = NS_MAX_SWIN_WIDTH,
     .meaning = "The channels of Swin's first stage. Each later stage doubles them."},
    {"vision.swin.window", NS_KEY_INT, "7", .low = 1, .high = NS_MAX_WINDOW,
     .meaning = "The side of an attention window."},
    {"vision.swin.depths", NS_KEY_LIST, "[2, 2, 6, 2]", .low = 1, .high = NS_MAX_DEPTH,
     .meaning = "The blocks in each stage."},
    {"vision.swin.heads", NS_KEY_LIST, "[3, 6, 12, 24]", .low = 1, .high = MAX_WIDTH,
     .meaning = "The attention heads in each stage."},
    {"vision.width", NS_KEY_INT, "256", .low = NS_NORM_GROUPS, .high = MAX_WIDTH,
     .meaning = "The width of both decoders, and of an entity's feature; a multiple of 32."},
    {"vision.heads", NS_KEY_INT, "8", .low = 1, .high = MAX_WIDTH,
     .meaning = "The attention heads of both decoders."},
    {"vision.queries", NS_KEY_INT, "100", .low = 2, .high = MAX_QUERIES,
     .meaning = "The number of object queries."},
    {"vision.pixel_layers", NS_KEY_INT, "6", .low = 1, .high = NS_MAX_DEPTH,
     .meaning = "The pixel decoder's layers of deformable attention."},
    {"vision.pixel_mlp", NS_KEY_INT, "1024", .low = 1, .high = MAX_MLP,
     .meaning = "The width of the pixel decoder's MLPs."},
    {"vision.query_layers", NS_KEY_INT, "9", .low = 1, .high = NS_MAX_DEPTH,
     .meaning = "The query decoder's layers of masked attention."},
    {"vision.query_mlp", NS_KEY_INT, "2048", .low = 1, .high = MAX_MLP,
     .meaning = "The width of the query decoder's MLPs."},
    {0},
};

ns_status ns_mask2former_check_sizes(const ns_mask2former_sizes *sizes, ns_error *err)
{
    NS_TRY(ns_swin_check_sizes(&sizes->swin, err));
    NS_TRY(ns_size_within("the decoders' width", sizes->width, MAX_WIDTH, err));
    NS_TRY(ns_size_divides("heads of the decoders", sizes->heads, sizes->width, err));
    NS_TRY(ns_size_divides("groups of a norm", NS_NORM_GROUPS, sizes->width, err));
    NS_TRY(ns_size_within("the number of queries", sizes->queries, MAX_QUERIES, err));
    NS_TRY(ns_size_within("the depth of the pixel decoder", sizes->pixel_decoder.layers,
                          NS_MAX_DEPTH, err));
    NS_TRY(
        ns_size_within("the depth of the query decoder", sizes->decoder.layers, NS_MAX_DEPTH, err));
    NS_TRY(ns_size_within("the pixel decoder's MLP", sizes->pixel_decoder.mlp, MAX_MLP, err));
    return ns_size_within("the query decoder's MLP", sizes->decoder.mlp, MAX_MLP, err);
}

ns_status ns_mask2former_identify(ns_pretrained_contents *contents, const char *folder,
                                  ns_error *err)
{
    int32_t type = NS_HOLDS_UNKNOWN;
    const ns_setting table[] = {{"model_type", &type, .allowed = NS_PRETRAINED_CONTENTS_NAMES},
                                {0}};
    ns_status status = ns_pretrained_settings(folder, NULL, table, err);
    *contents = (ns_pretrained_contents)type;
    return status;
}

static ns_status read_folder(ns_mask2former_sizes *s, const char *folder, ns_error *err)
{
    ns_pretrained_contents contents;
    NS_TRY(ns_mask2former_identify(&contents, folder, err));
    if (contents == NS_HOLDS_UNKNOWN)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s/config.json: has no model_type; nesy needs mask2former or swin", folder);
    bool backbone_only = contents == NS_HOLDS_SWIN;
    int32_t predictions = s->decoder.layers + 1, widths[2] = {0};
    NS_TRY(ns_swin_read_sizes(&s->swin, folder, backbone_only ? NULL : "backbone_config", err));
    const ns_setting decoders[] = {
        {"hidden_dim", &s->width, .count = 1},
        {"feature_size", &widths[0], .count = 1},
        {"mask_feature_size", &widths[1], .count = 1},
        {"num_attention_heads", &s->heads, .count = 1},
        {"num_queries", &s->queries, .count = 1},
        {"encoder_layers", &s->pixel_decoder.layers, .count = 1},
        {"encoder_feedforward_dim", &s->pixel_decoder.mlp, .count = 1},
        {"decoder_layers", &predictions, .count = 1},
        {"dim_feedforward", &s->decoder.mlp, .count = 1},
        {"activation_function", .allowed = "relu"},
        {"pre_norm", .allowed = "false"},
        {"enforce_input_projection", .allowed = "false"},
        {"common_stride", .allowed = "4"},
        {0},
    };
    NS_TRY(backbone_only ? NS_OK : ns_pretrained_settings(folder, NULL, decoders, err));
    s->decoder.layers = predictions - 1;
    if ((widths[0] && widths[0] != s->width) || (widths[1] && widths[1] != s->width))
        return ns_fail(
            err, NS_BAD_INPUT,
            "%s/config.json: nesy needs hidden_dim, feature_size and mask_feature_size to be equal",
            folder);
    if (ns_mask2former_check_sizes(s, err) != NS_OK)
        return ns_fail(err, NS_BAD_INPUT, "%s/config.json: %s", folder, err->message);
    return NS_OK;
}

const char *ns_mask2former_weights(const ns_config *config)
{
    return ns_config_text(config, "vision.weights");
}

static ns_status read_stages(int32_t *values, const ns_config *config, const char *key,
                             ns_error *err)
{
    const ns_int_table *list = ns_config_table(config, key);
    if (list->columns != NS_STAGES)
        return ns_config_fail(config, key, err, "expected %d numbers, one for each stage",
                              NS_STAGES);
    memcpy(values, list->values, NS_STAGES * sizeof *values);
    return NS_OK;
}

static int32_t number(const ns_config *config, const char *key)
{
    return (int32_t)ns_config_int(config, key);
}

ns_status ns_mask2former_sizes_from(ns_mask2former_sizes *sizes, const ns_config *config,
                                    ns_error *err)
{
    *sizes = (ns_mask2former_sizes){
        .swin = {.patch = number(config, "vision.swin.patch"),
                 .width = number(config, "vision.swin.width"),
                 .window = number(config, "vision.swin.window")},
        .width = number(config, "vision.width"),
        .heads = number(config, "vision.heads"),
        .queries = number(config, "vision.queries"),
        .pixel_decoder = {number(config, "vision.pixel_layers"),
                          number(config, "vision.pixel_mlp")},
        .decoder = {number(config, "vision.query_layers"), number(config, "vision.query_mlp")}};
    NS_TRY(read_stages(sizes->swin.depths, config, "vision.swin.depths", err));
    NS_TRY(read_stages(sizes->swin.heads, config, "vision.swin.heads", err));
    const char *folder = ns_mask2former_weights(config);
    if (*folder)
        return read_folder(sizes, folder, err) == NS_OK
                   ? NS_OK
                   : ns_config_blame(config, "vision.weights", err);
    return ns_mask2former_check_sizes(sizes, err) == NS_OK
               ? NS_OK
               : ns_config_blame(config, "vision.model", err);
}
