#include "vision/mask2former/pixel_decoder.h"

#include "core/memory.h"
#include "tensor/block.h"
#include "tensor/deformable.h"
#include "vision/sine_positions.h"

#define EMBEDDING_SPREAD 1.732f /* a deviation of 1 */

static ns_normed_conv declare_normed(ns_scope scope, int width, int kernel, int inputs,
                                     ns_layer_options options)
{
    ns_normed_conv layer = {.conv = ns_declare_conv(&scope, "0", width, kernel, inputs, options)};
    layer.norm = ns_declare_norm(&scope, "1", width);
    return layer;
}

static ns_pixel_decoder_layer declare_layer(ns_scope scope, int width, int heads, int mlp)
{
    ns_pixel_decoder_layer l = {
        .values = ns_declare_linear(&scope, "self_attn.value_proj", width, width, NS_PLAIN_LAYER)};
    l.offsets = ns_declare_linear(&scope, "self_attn.sampling_offsets", 2 * heads * NS_SAMPLES,
                                  width, NS_ZERO_WEIGHTS);
    l.weights = ns_declare_linear(&scope, "self_attn.attention_weights", heads * NS_SAMPLES, width,
                                  NS_ZERO_WEIGHTS);
    l.output = ns_declare_linear(&scope, "self_attn.output_proj", width, width, NS_PLAIN_LAYER);
    l.norm = ns_declare_norm(&scope, "self_attn_layer_norm", width);
    l.mlp = ns_declare_feed_forward(&scope, width, mlp);
    return l;
}

void ns_pixel_decoder_declare(ns_pixel_decoder *decoder, const ns_scope *scope, int backbone_width,
                              int width, int heads, ns_decoder_sizes sizes)
{
    decoder->heads = heads;
    decoder->layer_count = sizes.layers;
    for (int level = 0; level < NS_LEVELS; level++)
        decoder->inputs[level] =
            declare_normed(ns_within(scope, "input_projections.%d", level), width, 1,
                           backbone_width << (NS_LEVELS - level), NS_PLAIN_LAYER);
    decoder->level_embeddings =
        ns_declare(scope, "level_embed", (ns_shape){2, {NS_LEVELS, width}}, EMBEDDING_SPREAD);
    for (int i = 0; i < sizes.layers; i++)
        decoder->layers[i] =
            declare_layer(ns_within(scope, "encoder.layers.%d", i), width, heads, sizes.mlp);
    decoder->lateral =
        declare_normed(ns_within(scope, "adapter_1"), width, 1, backbone_width, NS_NO_BIAS);
    decoder->smoothing = declare_normed(ns_within(scope, "layer_1"), width, 3, width, NS_NO_BIAS);
    decoder->projection =
        ns_declare_conv(scope, "mask_projection", width, 1, width, NS_PLAIN_LAYER);
}

void ns_pixel_decoder_init(const ns_pixel_decoder *decoder, ns_backend *backend)
{
    int count = decoder->heads * NS_SAMPLES;
    float *offsets = NS_NEW(float, 2 * count);
    for (int at = 0; at < count; at++) {
        int head = at / NS_SAMPLES;
        double angle = 2 * M_PI * head / decoder->heads, x = cos(angle), y = sin(angle);
        double length = (at % NS_LEVEL_SAMPLES + 1) / fmax(fabs(x), fabs(y));
        offsets[2 * at] = (float)(length * x);
        offsets[2 * at + 1] = (float)(length * y);
    }
    for (int i = 0; i < decoder->layer_count; i++)
        ns_set_parameter(backend, decoder->layers[i].offsets.bias, offsets);
    free(offsets);
}

typedef struct {
    ns_levels levels;
    int width;
} token_table;

static void fill_sine_positions(void *positions, const void *key)
{
    const token_table *table = key;
    for (int level = 0; level < NS_LEVELS; level++)
        ns_sine_positions((float *)positions + (int64_t)table->levels.first[level] * table->width,
                          table->levels.sizes[level], table->width);
}

static void fill_one_hot_levels(void *marks, const void *key)
{
    const int *first = ((const token_table *)key)->levels.first;
    for (int level = 0; level < NS_LEVELS; level++) {
        for (int token = first[level]; token < first[level + 1]; token++)
            ((float *)marks)[token * NS_LEVELS + level] = 1;
    }
}

/* A constant [tokens][width]. */
static ns_tensor *of_tokens(ns_tape *tape, void (*fill)(void *, const void *), token_table table)
{
    ns_tensor x = {.shape = {2, {table.levels.first[NS_LEVELS], table.width}}};
    x.data = (float *)ns_tape_cached(tape, fill, &table, sizeof table, ns_bytes(&x));
    return ns_tape_detach(tape, &x);
}

static ns_tensor *run_normed(ns_tape *tape, ns_normed_conv layer, ns_tensor *x)
{
    x = ns_convolve(tape, layer.conv, x, 1, 0);
    return ns_group_norm(tape, x, NS_NORM_GROUPS, layer.norm.weight, layer.norm.bias);
}

typedef struct {
    const ns_pixel_decoder_layer *layer;
    ns_levels levels;
} layer_run;

/* The inputs are the tokens and their positions. */
static ns_tensor *attend(ns_tape *tape, ns_tensor *const *inputs, const void *self)
{
    const layer_run *run = self;
    const ns_pixel_decoder_layer *l = run->layer;
    ns_tensor *values = ns_apply(tape, l->values, inputs[0]);
    ns_tensor *placed = ns_add_repeated(tape, inputs[0], inputs[1]);
    ns_tensor *offsets = ns_apply(tape, l->offsets, placed),
              *logits = ns_apply(tape, l->weights, placed);
    ns_tensor *x = ns_deformable_attention(tape, run->levels, values, offsets, logits);
    return ns_normalise(tape, l->norm, ns_apply_onto(tape, l->output, x, inputs[0]));
}

/* The inputs are the backbone's first map and the finest level. */
static ns_tensor *refine(ns_tape *tape, ns_tensor *const *inputs, const void *self)
{
    const ns_pixel_decoder *decoder = self;
    ns_tensor *x = run_normed(tape, decoder->lateral, inputs[0]);
    x = ns_add(tape, x, ns_resize_maps(tape, inputs[1], ns_extent_of(x)));
    /* The signs of the masks steer attention, so rounding here can change a prediction. */
    ns_normed_conv smoothing = decoder->smoothing;
    ns_conv_shape shape = ns_conv_shape_of(smoothing.conv, x->shape, 1, 1);
    shape.precise = tape->mode == NS_TAPE_INFER;
    x = ns_conv(tape, shape, x, smoothing.conv.weight, NULL);
    x = ns_group_norm(tape, x, NS_NORM_GROUPS, smoothing.norm.weight, smoothing.norm.bias);
    x = ns_activate(tape, x, NS_RELU, 0);
    return ns_convolve(tape, decoder->projection, x, 1, 0);
}

ns_pixel_memory ns_pixel_decoder_forward(const ns_pixel_decoder *decoder, ns_tape *tape,
                                         ns_tensor *const maps[NS_STAGES], bool recompute)
{
    ns_pixel_memory memory = {0};
    ns_levels *levels = &memory.levels;
    int width = ns_columns(decoder->level_embeddings);
    int64_t images = ns_rows(maps[0]);
    ns_tensor *parts[NS_LEVELS];
    for (int level = 0; level < NS_LEVELS; level++) {
        parts[level] = run_normed(tape, decoder->inputs[level], maps[NS_LEVELS - level]);
        levels->sizes[level] = ns_extent_of(parts[level]);
        levels->first[level + 1] = levels->first[level] + ns_columns(parts[level]) / width;
    }
    int tokens = levels->first[NS_LEVELS];
    ns_tensor *x = ns_reshape(tape, ns_join_columns(tape, parts, NS_LEVELS),
                              (ns_shape){2, {images * tokens, width}});
    ns_tensor *sines = of_tokens(tape, fill_sine_positions, (token_table){*levels, width});
    ns_tensor *one_hots = of_tokens(tape, fill_one_hot_levels, (token_table){*levels, NS_LEVELS});
    ns_tensor *positions =
        ns_add(tape, ns_matmul(tape, one_hots, decoder->level_embeddings, false), sines);
    for (int i = 0; i < decoder->layer_count; i++) {
        layer_run *run = NS_TAPE_HOST(tape, layer_run, 1);
        *run = (layer_run){&decoder->layers[i], *levels};
        x = ns_run_block(tape, (ns_block){attend, run, {x, positions}, recompute});
        x = ns_run_block(tape, (ns_block){ns_run_feed_forward, &run->layer->mlp, {x}, recompute});
    }
    x = ns_reshape(tape, x, (ns_shape){2, {images, (int64_t)tokens * width}});
    for (int level = 0; level < NS_LEVELS; level++) {
        int first = levels->first[level], count = levels->first[level + 1] - first;
        memory.tokens[level] =
            ns_reshape(tape, ns_slice_columns(tape, x, first * width, count * width),
                       (ns_shape){2, {images * count, width}});
        memory.positions[level] = ns_tape_detach(
            tape, &(ns_tensor){{2, {count, width}}, .data = sines->data + (int64_t)first * width});
    }
    ns_tensor *finest =
        ns_as_images(tape, memory.tokens[NS_LEVELS - 1], levels->sizes[NS_LEVELS - 1]);
    memory.features = ns_run_block(tape, (ns_block){refine, decoder, {maps[0], finest}, recompute});
    return memory;
}
