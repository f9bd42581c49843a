#include "vision/backbones/vit.h"

#include "core/memory.h"
#include "tensor/attention.h"
#include "tensor/block.h"
#include "tensor/trace.h"

static ns_tensor *declare_scale(const ns_scope *scope, const char *name, int width)
{
    int place = ns_params_declare_fixed(
        scope->params, ns_format("%s%s.lambda1", scope->prefix, name), (ns_shape){1, {width}}, 1);
    return &scope->params->list[place].tensor;
}

/* A bias on the keys would add the same to all of a query's scores, so there is none. */
static ns_vit_layer declare_layer(const ns_scope *scope, ns_vit_sizes sizes, bool dinov2)
{
    int width = sizes.width;
    ns_vit_layer l = {.attention_norm =
                          ns_declare_norm(scope, dinov2 ? "norm1" : "layernorm_before", width)};
    l.query = ns_declare_linear(scope, "attention.attention.query", width, width, NS_PLAIN_LAYER);
    l.key = ns_declare_linear(scope, "attention.attention.key", width, width, NS_NO_BIAS);
    l.value = ns_declare_linear(scope, "attention.attention.value", width, width, NS_PLAIN_LAYER);
    l.output = ns_declare_linear(scope, "attention.output.dense", width, width, NS_PLAIN_LAYER);
    l.mlp_norm = ns_declare_norm(scope, dinov2 ? "norm2" : "layernorm_after", width);
    l.fc1 = ns_declare_linear(scope, dinov2 ? "mlp.fc1" : "intermediate.dense", sizes.mlp, width,
                              NS_PLAIN_LAYER);
    l.fc2 = ns_declare_linear(scope, dinov2 ? "mlp.fc2" : "output.dense", width, sizes.mlp,
                              NS_PLAIN_LAYER);
    if (dinov2) {
        l.attention_scale = declare_scale(scope, "layer_scale1", width);
        l.mlp_scale = declare_scale(scope, "layer_scale2", width);
    }
    return l;
}

void ns_vit_declare(ns_vit *vit, const ns_scope *scope, ns_vit_sizes sizes, float epsilon,
                    bool dinov2)
{
    *vit = (ns_vit){sizes, .epsilon = epsilon};
    vit->patches = ns_declare_conv(scope, "embeddings.patch_embeddings.projection", sizes.width,
                                   sizes.patch, 3, NS_PLAIN_LAYER);
    vit->class_token =
        ns_declare(scope, "embeddings.cls_token", (ns_shape){3, {1, 1, sizes.width}}, 0);
    vit->positions = ns_declare(scope, "embeddings.position_embeddings",
                                (ns_shape){3, {1, 1 + sizes.grid * sizes.grid, sizes.width}}, 0);
    for (int i = 0; i < sizes.layers; i++) {
        ns_scope own = ns_within(scope, "encoder.layer.%d", i);
        vit->layers[i] = declare_layer(&own, sizes, dinov2);
    }
    vit->norm = ns_declare_norm(scope, "layernorm", sizes.width);
}

static ns_tensor *as_matrix(ns_tape *tape, ns_tensor *x, int64_t columns)
{
    ns_tensor *y =
        ns_reshape(tape, x, (ns_shape){2, {ns_shape_count(x->shape) / columns, columns}});
    if (x->is_parameter)
        ns_tape_touch(tape, x);
    return y;
}

/* [1 + patches][width]: what is added to each image's tokens, the class token included. */
static ns_tensor *position_embeddings(const ns_vit *vit, ns_tape *tape, ns_extent grid)
{
    int width = vit->sizes.width, side = vit->sizes.grid;
    ns_tensor *table = as_matrix(tape, vit->positions, width);
    ns_tensor *first = as_matrix(tape, vit->class_token, width);
    first = ns_add_repeated(tape, ns_slice_rows(tape, table, 0, 1), first);
    ns_tensor *map =
        ns_as_images(tape, ns_slice_rows(tape, table, 1, side * side), (ns_extent){side, side});
    return ns_join_rows(tape, first,
                        ns_as_tokens(tape, ns_resize_bicubic(tape, map, grid, NS_CUBIC_TORCH)));
}

static ns_tensor *embed(ns_tape *tape, ns_tensor *const *inputs, const void *self)
{
    const ns_vit *vit = self;
    int64_t images = ns_rows(inputs[0]), width = vit->sizes.width;
    ns_tensor *parts[2] = {
        ns_tape_typed(tape, inputs[0]->type, (ns_shape){2, {images, width}}, false)};
    tape->backend->fill(tape->backend, ns_data(parts[0]), 0, ns_bytes(parts[0]));
    NS_TRACE(tape, parts[0], "zeros", NS_INPUTS(inputs[0]),
             .options = {{"columns", (double)width}});
    parts[1] = ns_convolve(tape, vit->patches, inputs[0], vit->sizes.patch, 0);
    ns_tensor *tokens = as_matrix(tape, ns_join_columns(tape, parts, 2), width);
    return ns_add_repeated(tape, tokens, position_embeddings(vit, tape, ns_extent_of(parts[1])));
}

typedef struct {
    const ns_vit *vit;
    const ns_vit_layer *layer;
    int images;
    bool last; /* of its output only the class tokens are read, so only they are computed */
} layer_run;

static ns_tensor *normalise(const ns_vit *vit, ns_tape *tape, ns_dense norm, ns_tensor *x)
{
    return ns_layer_norm_with(tape, x, norm.weight, norm.bias, vit->epsilon);
}

static ns_tensor *kept_tokens(const layer_run *run, ns_tape *tape, ns_tensor *x)
{
    if (!run->last)
        return x;
    return ns_slice_columns(tape, as_matrix(tape, x, ns_shape_count(x->shape) / run->images), 0,
                            run->vit->sizes.width);
}

/* scale · linear(x) + residual */
static ns_tensor *add_branch(ns_tape *tape, ns_dense linear, ns_tensor *x, const ns_tensor *scale,
                             ns_tensor *residual)
{
    if (!scale)
        return ns_apply_onto(tape, linear, x, residual);
    return ns_add(tape, ns_standardise_columns(tape, ns_apply(tape, linear, x), NULL, scale),
                  residual);
}

static ns_tensor *attend(ns_tape *tape, ns_tensor *const *inputs, const void *self)
{
    const layer_run *run = self;
    const ns_vit_layer *l = run->layer;
    ns_tensor *x = normalise(run->vit, tape, l->attention_norm, inputs[0]);
    ns_tensor *q = ns_apply(tape, l->query, kept_tokens(run, tape, x));
    ns_tensor *k = ns_apply(tape, l->key, x), *v = ns_apply(tape, l->value, x);
    x = ns_attention(tape, q, k, v,
                     (ns_attention_plan){run->images, .heads = run->vit->sizes.heads});
    return add_branch(tape, l->output, x, l->attention_scale, kept_tokens(run, tape, inputs[0]));
}

static ns_tensor *feed_forward(ns_tape *tape, ns_tensor *const *inputs, const void *self)
{
    const layer_run *run = self;
    const ns_vit_layer *l = run->layer;
    ns_tensor *x = ns_apply(tape, l->fc1, normalise(run->vit, tape, l->mlp_norm, inputs[0]));
    return add_branch(tape, l->fc2, ns_gelu(tape, x), l->mlp_scale, inputs[0]);
}

/* The CPU recomputes the blocks, since a batch of images would otherwise keep many gigabytes. */
ns_tensor *ns_vit_features(const ns_vit *vit, ns_tape *tape, ns_tensor *images)
{
    ns_tensor *x =
        ns_run_block(tape, (ns_block){embed, vit, {ns_to_activations(tape, images)}, true});
    for (int i = 0; i < vit->sizes.layers; i++) {
        layer_run *run = NS_TAPE_HOST(tape, layer_run, 1);
        *run = (layer_run){vit, &vit->layers[i], (int)ns_rows(images), i + 1 == vit->sizes.layers};
        x = ns_run_block(tape, (ns_block){attend, run, {x}, true});
        x = ns_run_block(tape, (ns_block){feed_forward, run, {x}, true});
    }
    return normalise(vit, tape, vit->norm, ns_cast(tape, x, NS_FLOAT32));
}
