#include "vision/backbones/resnet.h"

#include "core/memory.h"
#include "tensor/block.h"
#include "vision/pretrained.h"

#define STEM_CHANNELS 64
#define EXPANSION 4 /* a bottleneck's outputs over its inner channels */
#define SHORTCUT 3  /* after the block's own convolutions */

ns_resnet_sizes ns_resnet_sizes_of(int layers)
{
    ns_resnet_sizes sizes = {layers >= 50, STEM_CHANNELS, .depths = {3, 4, 6, 3}};
    for (int stage = 0; stage < NS_RESNET_STAGES; stage++) {
        sizes.widths[stage] = (sizes.bottleneck ? EXPANSION : 1) * STEM_CHANNELS << stage;
        sizes.depths[stage] = layers == 18 ? 2 : sizes.depths[stage];
    }
    sizes.depths[1] = layers == 152 ? 8 : sizes.depths[1];
    sizes.depths[2] = layers == 152 ? 36 : layers == 101 ? 23 : sizes.depths[2];
    return sizes;
}

static ns_resnet_sizes sizes_of_kind(ns_resnet_kind kind)
{
    return ns_resnet_sizes_of(kind == NS_RESNET_18 ? 18 : 50);
}

static void add_block(ns_resnet *net, const ns_scope *root, const ns_resnet_sizes *sizes, int stage,
                      int place)
{
    ns_scope scope = ns_within(root, "layer%d.%d", stage + 1, place);
    bool bottleneck = sizes->bottleneck;
    int inputs = net->features, width = sizes->widths[stage] / (bottleneck ? EXPANSION : 1);
    ns_resnet_block *block = &net->blocks[net->block_count++];
    *block = (ns_resnet_block){stage, place, .stride = stage > 0 && place == 0 ? 2 : 1};
    net->features = sizes->widths[stage];
    block->convs[0] =
        ns_declare_conv(&scope, "conv1", width, bottleneck ? 1 : 3, inputs, NS_ZERO_WEIGHTS);
    block->convs[1] = ns_declare_conv(&scope, "conv2", width, 3, width, NS_ZERO_WEIGHTS);
    if (bottleneck)
        block->convs[2] =
            ns_declare_conv(&scope, "conv3", net->features, 1, width, NS_ZERO_WEIGHTS);
    if (inputs != net->features || block->stride > 1)
        block->shortcut =
            ns_declare_conv(&scope, "shortcut", net->features, 1, inputs, NS_ZERO_WEIGHTS);
}

ns_resnet ns_resnet_declare_sized(ns_params *params, ns_resnet_sizes sizes)
{
    ns_scope scope = {params, "resnet."};
    ns_resnet net = {.stem = ns_declare_conv(&scope, "conv1", sizes.stem, 7, 3, NS_ZERO_WEIGHTS),
                     .features = sizes.stem};
    for (int stage = 0; stage < NS_RESNET_STAGES; stage++) {
        for (int place = 0; place < sizes.depths[stage]; place++)
            add_block(&net, &scope, &sizes, stage, place);
    }
    return net;
}

ns_resnet ns_resnet_declare(ns_params *params, ns_resnet_kind kind)
{
    ns_resnet net = ns_resnet_declare_sized(params, sizes_of_kind(kind));
    net.kind = kind;
    return net;
}

ns_status ns_resnet_identify(ns_resnet_kind *kind, const char *folder, ns_error *err)
{
    int32_t by_timm = -1, by_layers = -1, found[4] = {0};
    const ns_setting table[] = {{"architecture", &by_timm, .allowed = "resnet18 or resnet50"},
                                {"model_type", .allowed = "resnet"},
                                {"layer_type", &by_layers, .allowed = "basic or bottleneck"},
                                {"hidden_act", .allowed = "relu"},
                                {"downsample_in_first_stage", .allowed = "false"},
                                {"downsample_in_bottleneck", .allowed = "false"},
                                {0}};
    NS_TRY(ns_pretrained_settings(folder, NULL, table, err));
    NS_TRY(ns_pretrained_settings(folder, NULL, (ns_setting[]){{"depths", found, .count = 4}, {0}},
                                  err));
    *kind = (ns_resnet_kind)(1 + NS_MAX(by_timm, by_layers));
    if (*kind == NS_NO_RESNET ||
        (by_timm < 0 && memcmp(found, sizes_of_kind(*kind).depths, sizeof found) != 0))
        return ns_fail(err, NS_BAD_INPUT,
                       "%s/config.json: describes neither ResNet-18 nor ResNet-50", folder);
    return NS_OK;
}

typedef struct {
    ns_backend *backend;
    const ns_safetensors *file;
    const char *root;
    bool timm;
} source;

static ns_status get(const source *from, const char *layer, const char *part, ns_shape shape,
                     float *values, ns_error *err)
{
    char *name = ns_format("%s%s.%s", from->root, layer, part);
    ns_status status = ns_pretrained_get(from->file, name, shape, values, err);
    free(name);
    return status;
}

/* w′ = w γ / σ and b′ = β − μ γ / σ. Frees the names. */
static ns_status fold(const source *from, ns_dense conv, char *conv_name, char *norm_name,
                      ns_error *err)
{
    static const char *const parts[] = {"weight", "bias", "running_mean", "running_var"};
    int64_t outputs = ns_rows(conv.weight), length = ns_columns(conv.weight);
    float *weights = NS_NEW(float, outputs *length), *norm = NS_NEW(float, 4 * outputs),
          *bias = norm + outputs;
    ns_status status = get(from, conv_name, "weight", conv.weight->shape, weights, err);
    for (int i = 0; status == NS_OK && i < NS_COUNT(parts); i++)
        status = get(from, norm_name, parts[i], conv.bias->shape, norm + i * outputs, err);
    for (int64_t output = 0; output < outputs; output++) {
        float scale = norm[output] / sqrtf(norm[3 * outputs + output] + NS_NORM_EPSILON);
        bias[output] -= scale * norm[2 * outputs + output];
        for (int64_t at = 0; at < length; at++)
            weights[output * length + at] *= scale;
    }
    if (status == NS_OK && from->backend) {
        ns_set_parameter(from->backend, conv.weight, weights);
        ns_set_parameter(from->backend, conv.bias, bias);
    }
    free(weights);
    free(norm);
    free(conv_name);
    free(norm_name);
    return status;
}

static ns_status fold_in_block(const source *from, const ns_resnet_block *block, int index,
                               ns_error *err)
{
    ns_dense conv = index == SHORTCUT ? block->shortcut : block->convs[index];
    if (!conv.weight)
        return NS_OK;
    ns_scope at = {0};
    if (from->timm) {
        at = ns_within(&at, "layer%d.%d", block->stage + 1, block->place);
        if (index == SHORTCUT)
            return fold(from, conv, ns_format("%sdownsample.0", at.prefix),
                        ns_format("%sdownsample.1", at.prefix), err);
        return fold(from, conv, ns_format("%sconv%d", at.prefix, index + 1),
                    ns_format("%sbn%d", at.prefix, index + 1), err);
    }
    at = ns_within(&at, "encoder.stages.%d.layers.%d", block->stage, block->place);
    at = index == SHORTCUT ? ns_within(&at, "shortcut") : ns_within(&at, "layer.%d", index);
    return fold(from, conv, ns_format("%sconvolution", at.prefix),
                ns_format("%snormalization", at.prefix), err);
}

static ns_status fold_all(const source *from, const ns_resnet *net, ns_error *err)
{
    NS_TRY(from->timm ? fold(from, net->stem, ns_format("conv1"), ns_format("bn1"), err)
                      : fold(from, net->stem, ns_format("embedder.embedder.convolution"),
                             ns_format("embedder.embedder.normalization"), err));
    for (const ns_resnet_block *block = net->blocks; block < net->blocks + net->block_count;
         block++) {
        for (int index = 0; index <= SHORTCUT; index++)
            NS_TRY(fold_in_block(from, block, index, err));
    }
    return NS_OK;
}

static bool has_timm_names(const ns_safetensors *file, const char *root)
{
    const char *const roots[] = {root, NULL};
    char *name = ns_pretrained_find(file, "conv1.weight", roots);
    name = name ? name : ns_pretrained_find(file, "layer1.0.conv1.weight", roots);
    bool found = name != NULL;
    free(name);
    return found;
}

ns_status ns_resnet_take(const ns_resnet *net, ns_backend *backend, const ns_safetensors *file,
                         const char *root, ns_error *err)
{
    return fold_all(&(source){backend, file, root, has_timm_names(file, root)}, net, err);
}

ns_status ns_resnet_load(const ns_resnet *net, ns_backend *backend, const char *folder,
                         ns_error *err)
{
    ns_resnet_kind kind;
    NS_TRY(ns_resnet_identify(&kind, folder, err));
    if (kind != net->kind)
        return ns_fail(err, NS_BAD_INPUT, "%s holds resnet%d, not resnet%d", folder,
                       kind == NS_RESNET_18 ? 18 : 50, net->kind == NS_RESNET_18 ? 18 : 50);
    ns_safetensors *file;
    NS_TRY(ns_pretrained_open(&file, folder, err));
    bool bare = has_timm_names(file, "") ||
                ns_safetensors_has(file, "embedder.embedder.convolution.weight");
    ns_status status = ns_resnet_take(net, backend, file, bare ? "" : "resnet.", err);
    ns_safetensors_close(file);
    return status;
}

static ns_tensor *convolve(ns_tape *tape, ns_dense conv, ns_tensor *x, int stride)
{
    return ns_convolve(tape, conv, x, stride, (int)conv.weight->shape.sizes[1] / 2);
}

/* The first 3 × 3 convolution has the stride. */
static ns_tensor *run_block(ns_tape *tape, ns_tensor *const *inputs, const void *self)
{
    const ns_resnet_block *block = self;
    int last = block->convs[2].weight ? 2 : 1;
    ns_tensor *x = inputs[0], *y = x;
    for (int i = 0; i <= last; i++) {
        y = convolve(tape, block->convs[i], y, i == last - 1 ? block->stride : 1);
        y = i < last ? ns_activate(tape, y, NS_RELU, 0) : y;
    }
    x = block->shortcut.weight ? convolve(tape, block->shortcut, x, block->stride) : x;
    return ns_activate(tape, ns_add(tape, y, x), NS_RELU, 0);
}

static ns_tensor *run_stem(ns_tape *tape, ns_tensor *const *images, const void *self)
{
    const ns_resnet *net = self;
    ns_tensor *x = convolve(tape, net->stem, ns_to_activations(tape, images[0]), 2);
    return ns_wide_pool(tape, ns_activate(tape, x, NS_RELU, 0));
}

ns_tensor *ns_resnet_features(const ns_resnet *net, ns_tape *tape, ns_tensor *images)
{
    ns_tensor *x = run_stem(tape, &images, net);
    for (int i = 0; i < net->block_count; i++)
        x = run_block(tape, &x, &net->blocks[i]);
    return ns_mean_pool(tape, ns_cast(tape, x, NS_FLOAT32));
}

ns_tensor *ns_resnet_map(const ns_resnet *net, ns_tape *tape, ns_tensor *images)
{
    ns_tensor *x = ns_run_block(tape, (ns_block){run_stem, net, .inputs = {images}});
    for (int i = 0; i < net->block_count; i++)
        x = ns_run_block(tape, (ns_block){run_block, &net->blocks[i], .inputs = {x}});
    return x;
}
