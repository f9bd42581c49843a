#include "vision/detr/config.h"

#include "core/memory.h"
#include "io/json_stream.h"
#include "vision/pretrained.h"

#define MAX_WIDTH 4096
#define MAX_MLP 16384
#define MAX_QUERIES 1000
#define MAX_LABELS 20000
#define MAX_LABEL 256    /* bytes */
#define UNNAMED_LABELS 2 /* transformers writes no id2label for its default */

#define TIMM_NAMES "resnet18 or resnet34 or resnet50 or resnet101 or resnet152"
static const int timm_layers[] = {18, 34, 50, 101, 152};
enum { TIMM_RESNET_50 = 2 };

static ns_status read_own_resnet(ns_resnet_sizes *sizes, const char *folder, ns_error *err)
{
    *sizes = ns_resnet_sizes_of(50);
    int32_t bottleneck = 1;
    const ns_setting table[] = {{"layer_type", &bottleneck, .allowed = "basic or bottleneck"},
                                {"embedding_size", &sizes->stem, .count = 1},
                                {"hidden_sizes", sizes->widths, .count = NS_RESNET_STAGES},
                                {"depths", sizes->depths, .count = NS_RESNET_STAGES},
                                {"hidden_act", .allowed = "relu"},
                                {"downsample_in_first_stage", .allowed = "false"},
                                {"downsample_in_bottleneck", .allowed = "false"},
                                {0}};
    NS_TRY(ns_pretrained_settings(folder, "backbone_config", table, err));
    sizes->bottleneck = bottleneck;
    return NS_OK;
}

/* transformers' own ResNet, or timm's by a name that older files have outside backbone_config. */
static ns_status read_backbone(ns_resnet_sizes *sizes, const char *folder, ns_error *err)
{
    enum { ABSENT = -1, OWN, TIMM };
    int32_t type = ABSENT, name = TIMM_RESNET_50;
    const ns_setting kind[] = {{"model_type", &type, .allowed = "resnet or timm_backbone"},
                               {"num_channels", .allowed = "3"},
                               {"output_stride", .allowed = "32"},
                               {0}};
    NS_TRY(ns_pretrained_settings(folder, "backbone_config", kind, err));
    if (type == OWN)
        return read_own_resnet(sizes, folder, err);
    const ns_setting named[] = {{"backbone", &name, .allowed = TIMM_NAMES}, {0}};
    NS_TRY(ns_pretrained_settings(folder, type == TIMM ? "backbone_config" : NULL, named, err));
    *sizes = ns_resnet_sizes_of(timm_layers[name]);
    return NS_OK;
}

static ns_status check_resnet(const ns_resnet_sizes *sizes, ns_error *err)
{
    int blocks = 0;
    for (int stage = 0; stage < NS_RESNET_STAGES; stage++) {
        blocks += sizes->depths[stage];
        NS_TRY(ns_size_within("one of hidden_sizes", sizes->widths[stage], MAX_WIDTH, err));
        if (sizes->bottleneck && sizes->widths[stage] < 4)
            return ns_fail(err, NS_BAD_INPUT, "a bottleneck needs hidden_sizes of at least 4");
    }
    NS_TRY(ns_size_within("embedding_size", sizes->stem, MAX_WIDTH, err));
    return ns_size_within("the sum of depths", blocks, NS_RESNET_BLOCKS, err);
}

static ns_status check_sizes(const ns_detr_config *c, ns_error *err)
{
    NS_TRY(ns_size_within("d_model", c->width, MAX_WIDTH, err));
    NS_TRY(ns_size_divides("sines and cosines of x and y", 4, c->width, err));
    NS_TRY(ns_size_divides("encoder_attention_heads", c->encoder.heads, c->width, err));
    NS_TRY(ns_size_divides("decoder_attention_heads", c->decoder.heads, c->width, err));
    NS_TRY(ns_size_within("num_queries", c->queries, MAX_QUERIES, err));
    NS_TRY(ns_size_within("encoder_layers", c->encoder.layers, NS_MAX_DETR_LAYERS, err));
    NS_TRY(ns_size_within("decoder_layers", c->decoder.layers, NS_MAX_DETR_LAYERS, err));
    NS_TRY(ns_size_within("encoder_ffn_dim", c->encoder.mlp, MAX_MLP, err));
    NS_TRY(ns_size_within("decoder_ffn_dim", c->decoder.mlp, MAX_MLP, err));
    return check_resnet(&c->resnet, err);
}

typedef struct {
    const char *path;
    ns_text_list *labels;
} label_reader;

/* The ids come in any order. */
static ns_status visit_labels(void *owner, const ns_json_value *member, int64_t index NS_UNUSED,
                              ns_error *err)
{
    const label_reader *r = owner;
    if (strcmp(member->key, "id2label") != 0 || member->type == NS_JSON_NULL)
        return NS_OK;
    if (member->type != NS_JSON_OBJECT || member->count < 1 || member->count > MAX_LABELS)
        return ns_fail(err, NS_BAD_INPUT, "%s: id2label must be an object of 1 to %d names",
                       r->path, MAX_LABELS);
    ns_text_list_free(r->labels);
    for (int id = 0; id < member->count; id++) {
        char key[16];
        snprintf(key, sizeof key, "%d", id);
        const ns_json_value *name = ns_json_member(member, key);
        if (!name || !name->text || strlen(name->text) > MAX_LABEL)
            return ns_fail(
                err, NS_BAD_INPUT,
                "%s: id2label needs a name of at most %d bytes for each id from 0 to %d, "
                "but has none for %d",
                r->path, MAX_LABEL, member->count - 1, id);
        ns_text_list_add(r->labels, name->text);
    }
    return NS_OK;
}

static ns_status read_labels(ns_text_list *labels, int count, const char *folder, ns_error *err)
{
    char *path = ns_format("%s/config.json", folder);
    ns_status status =
        ns_json_each(path, NS_JSON_OBJECT, visit_labels, &(label_reader){path, labels}, err);
    free(path);
    for (int id = 0, unnamed = labels->count > 0 ? 0 : count; id < unnamed; id++) {
        char name[32];
        snprintf(name, sizeof name, "LABEL_%d", id);
        ns_text_list_add(labels, name);
    }
    return status;
}

ns_status ns_detr_read_config(ns_detr_config *c, const char *folder, ns_error *err)
{
    *c = (ns_detr_config){
        .width = 256, .queries = 100, .encoder = {6, 8, 2048}, .decoder = {6, 8, 2048}};
    int32_t type = -1, labels = UNNAMED_LABELS;
    NS_TRY(ns_pretrained_settings(
        folder, NULL, (ns_setting[]){{"model_type", &type, .allowed = "detr"}, {0}}, err));
    if (type < 0)
        return ns_fail(err, NS_BAD_INPUT, "%s/config.json: has no model_type; nesy needs detr",
                       folder);
    const ns_setting table[] = {{"d_model", &c->width, .count = 1},
                                {"num_queries", &c->queries, .count = 1},
                                {"num_labels", &labels, .count = 1},
                                {"encoder_layers", &c->encoder.layers, .count = 1},
                                {"encoder_attention_heads", &c->encoder.heads, .count = 1},
                                {"encoder_ffn_dim", &c->encoder.mlp, .count = 1},
                                {"decoder_layers", &c->decoder.layers, .count = 1},
                                {"decoder_attention_heads", &c->decoder.heads, .count = 1},
                                {"decoder_ffn_dim", &c->decoder.mlp, .count = 1},
                                {"activation_function", .allowed = "relu"},
                                {"position_embedding_type", .allowed = "sine"},
                                {"dilation", .allowed = "false"},
                                {"num_channels", .allowed = "3"},
                                {0}};
    NS_TRY(ns_pretrained_settings(folder, NULL, table, err));
    NS_TRY(read_backbone(&c->resnet, folder, err));
    if (check_sizes(c, err) != NS_OK)
        return ns_fail(err, NS_BAD_INPUT, "%s/config.json: %s", folder, err->message);
    return read_labels(&c->labels, labels, folder, err);
}
