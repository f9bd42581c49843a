#include "vision/mask2former/transformer_decoder.h"

#include "core/memory.h"
#include "tensor/block.h"

#define EMBEDDING_SPREAD 1.732f /* a deviation of 1 */

void ns_transformer_decoder_declare(ns_transformer_decoder *decoder, const ns_scope *scope,
                                    int queries, int width, int heads, ns_decoder_sizes sizes)
{
    decoder->heads = heads;
    decoder->layer_count = sizes.layers;
    ns_shape shape = {2, {queries, width}};
    decoder->features = ns_declare(scope, "queries_features.weight", shape, EMBEDDING_SPREAD);
    decoder->positions = ns_declare(scope, "queries_embedder.weight", shape, EMBEDDING_SPREAD);
    for (int level = 0; level < NS_LEVELS; level++) {
        ns_scope own = ns_within(scope, "level_embed.%d", level);
        decoder->level_embeddings[level] =
            ns_declare(&own, "weight", (ns_shape){2, {1, width}}, EMBEDDING_SPREAD);
    }
    decoder->norm = ns_declare_norm(scope, "decoder.layernorm", width);
    for (int i = 0; i < NS_COUNT(decoder->embedder); i++) {
        ns_scope own = ns_within(scope, "decoder.mask_predictor.mask_embedder.%d", i);
        decoder->embedder[i] = ns_declare_linear(&own, "0", width, width, NS_PLAIN_LAYER);
        scope->params->list[scope->params->count - 2].spread =
            1 / sqrtf((float)width); /* masks start faint */
    }
    for (int i = 0; i < sizes.layers; i++) {
        ns_scope own = ns_within(scope, "decoder.layers.%d", i);
        decoder->layers[i].cross_attention = ns_declare_attention(&own, "cross_attn", width);
        decoder->layers[i].self_attention = ns_declare_attention(&own, "self_attn", width);
        decoder->layers[i].mlp = ns_declare_feed_forward(&own, width, sizes.mlp);
    }
}

typedef struct {
    const ns_transformer_decoder *decoder;
    const ns_transformer_decoder_layer *layer;
    const ns_tensor *embeddings; /* of the prediction before */
    const ns_tensor *features;   /* at the size of the level */
} layer_run;

/* Resizing is linear, so these logits are the resized ones of the whole masks. */
static const void *attention_mask(ns_tape *tape, const layer_run *run)
{
    int images = (int)ns_rows(run->features), width = ns_columns(run->embeddings);
    int queries = (int)ns_rows(run->embeddings) / images, keys = ns_columns(run->features) / width;
    int64_t count = ns_rows(run->embeddings) * keys;
    ns_float_type type = run->features->type;
    float *logits = NS_TAPE_TAKE(tape, float, count);
    void *mask = type == NS_FLOAT32 ? logits : ns_tape_take(tape, ns_float_bytes(type, count));
    tape->backend->gemm_batch(
        tape->backend,
        &(ns_gemm_batch_args){queries,
                              keys,
                              width,
                              {images, 1},
                              1,
                              .transpose_b = true,
                              .a = {ns_data(run->embeddings), width, {(int64_t)queries * width}},
                              .b = {ns_data(run->features), width, {(int64_t)keys * width}},
                              .c = {logits, keys, {(int64_t)queries * keys}},
                              .type = type});
    NS_LAUNCH(tape->backend, block_attention, ns_rows(run->embeddings), 1, keys, logits, mask,
              type);
    return mask;
}

/* Without keys and values, the queries attend to each other. */
static ns_tensor *attend(ns_tape *tape, const layer_run *run, ns_tensor *x, ns_tensor *keys,
                         ns_tensor *values)
{
    const ns_attention_layer *l = keys ? &run->layer->cross_attention : &run->layer->self_attention;
    ns_attention_plan plan = {(int)ns_rows(run->features), run->decoder->heads,
                              .mask = keys ? attention_mask(tape, run) : NULL};
    return ns_attend(tape, l, x, run->decoder->positions, keys, values, plan);
}

/* The inputs are the queries, and a level's tokens with and without their positions. */
static ns_tensor *run_layer(ns_tape *tape, ns_tensor *const *inputs, const void *self)
{
    const layer_run *run = self;
    ns_tensor *x =
        attend(tape, run, attend(tape, run, inputs[0], inputs[1], inputs[2]), NULL, NULL);
    return ns_run_feed_forward(tape, &x, &run->layer->mlp);
}

static ns_tensor *embed_masks(const ns_transformer_decoder *decoder, ns_tape *tape, ns_tensor *x)
{
    x = ns_apply_relu(tape, decoder->embedder[0], x);
    x = ns_apply_relu(tape, decoder->embedder[1], x);
    return ns_apply(tape, decoder->embedder[2], x);
}

static ns_tensor *by_image(ns_tape *tape, ns_tensor **parts, int count, int64_t images)
{
    ns_shape joined = {2, {ns_rows(parts[0]) * count, ns_columns(parts[0])}};
    for (int i = 0; i < count; i++)
        parts[i] = ns_reshape(tape, parts[i],
                              (ns_shape){2, {images, ns_shape_count(parts[i]->shape) / images}});
    return ns_cast(tape, ns_reshape(tape, ns_join_columns(tape, parts, count), joined), NS_FLOAT32);
}

ns_queries ns_transformer_decoder_forward(const ns_transformer_decoder *decoder, ns_tape *tape,
                                          const ns_pixel_memory *memory, bool recompute)
{
    int64_t images = ns_rows(memory->features);
    ns_tensor *keys[NS_LEVELS], *values[NS_LEVELS], *features[NS_LEVELS];
    for (int level = 0; level < NS_LEVELS; level++) {
        values[level] =
            ns_add_repeated(tape, memory->tokens[level], decoder->level_embeddings[level]);
        keys[level] = ns_add_repeated(tape, values[level], memory->positions[level]);
        features[level] = ns_resize_maps(tape, ns_tape_detach(tape, memory->features),
                                         memory->levels.sizes[level]);
    }
    ns_queries out = {decoder->layer_count + 1, .queries = (int)ns_rows(decoder->features)};
    ns_tensor *x =
        ns_tape_typed(tape, memory->features->type,
                      (ns_shape){2, {images * out.queries, ns_columns(decoder->features)}}, false);
    tape->backend->fill(tape->backend, ns_data(x), 0, ns_bytes(x));
    x = ns_add_repeated(tape, x, decoder->features);
    ns_tensor *states[NS_MAX_DEPTH + 1], *embeddings[NS_MAX_DEPTH + 1];
    int last = decoder->layer_count;
    for (int i = 0;; i++) {
        states[i] = ns_normalise(tape, decoder->norm, x);
        embeddings[i] = embed_masks(decoder, tape, states[i]);
        if (i == last)
            break;
        int level = i % NS_LEVELS;
        layer_run *run = NS_TAPE_HOST(tape, layer_run, 1);
        *run = (layer_run){decoder, &decoder->layers[i], embeddings[i], features[level]};
        x = ns_run_block(tape,
                         (ns_block){run_layer, run, {x, keys[level], values[level]}, recompute});
    }
    out.states = by_image(tape, states, last + 1, images);
    out.embeddings = by_image(tape, embeddings, last + 1, images);
    return out;
}
