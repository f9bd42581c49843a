#include "vision/detr/detr.h"

#include "core/memory.h"
#include "io/images/bilinear.h"
#include "tensor/block.h"
#include "vision/detr/weights.h"
#include "vision/preprocessor.h"
#include "vision/sine_positions.h"

static void declare_stack(ns_detr_layer *layers, ns_scope scope, ns_detr_stack_sizes sizes,
                          int width, bool decodes)
{
    for (int i = 0; i < sizes.layers; i++) {
        ns_scope own = ns_within(&scope, "layers.%d", i);
        layers[i].heads = sizes.heads;
        layers[i].self_attention = ns_declare_attention(&own, "self_attn", width);
        if (decodes)
            layers[i].cross_attention = ns_declare_attention(&own, "encoder_attn", width);
        layers[i].mlp = ns_declare_feed_forward(&own, width, sizes.mlp);
    }
}

/* All but the ResNet. */
static void declare_transformer(ns_detr *detr)
{
    const ns_detr_config *c = &detr->config;
    ns_scope root = {.params = &detr->params}, model = ns_within(&root, "model");
    detr->projection = ns_declare_conv(&model, "input_projection", c->width, 1,
                                       detr->resnet.features, NS_PLAIN_LAYER);
    declare_stack(detr->encoder, ns_within(&model, "encoder"), c->encoder, c->width, false);
    declare_stack(detr->decoder, ns_within(&model, "decoder"), c->decoder, c->width, true);
    detr->query_positions = ns_declare(&model, "query_position_embeddings.weight",
                                       (ns_shape){2, {c->queries, c->width}}, 0);
    detr->norm = ns_declare_norm(&model, "decoder.layernorm", c->width);
    detr->classifier = ns_declare_linear(&root, "class_labels_classifier", c->labels.count + 1,
                                         c->width, NS_PLAIN_LAYER);
    for (int i = 0; i < NS_DETR_BOX_LAYERS; i++) {
        char name[40];
        snprintf(name, sizeof name, "bbox_predictor.layers.%d", i);
        detr->box_mlp[i] = ns_declare_linear(&root, name, i + 1 < NS_DETR_BOX_LAYERS ? c->width : 4,
                                             c->width, NS_PLAIN_LAYER);
    }
}

static ns_status load(ns_detr *detr, const char *folder, ns_backend *backend, ns_error *err)
{
    NS_TRY(ns_detr_read_config(&detr->config, folder, err));
    NS_TRY(ns_size_rule_read(&detr->size, folder, err));
    detr->colours = NS_IMAGENET_COLOURS;
    NS_TRY(ns_preprocessor_read(&detr->colours, NULL, folder, err));
    detr->resnet = ns_resnet_declare_sized(&detr->params, detr->config.resnet);
    int first = detr->params.count;
    declare_transformer(detr);
    ns_params_build_frozen(&detr->params, backend);
    return ns_detr_take_weights(&detr->params, &detr->resnet, first, folder, err);
}

ns_status ns_detr_open(ns_detr **detr, const char *folder, ns_backend *backend, ns_error *err)
{
    *detr = NS_NEW(ns_detr, 1);
    (*detr)->tape = ns_tape_new(backend, NULL, NULL);
    ns_status status = load(*detr, folder, backend, err);
    if (status != NS_OK) {
        ns_detr_close(*detr);
        *detr = NULL;
    }
    return status;
}

void ns_detr_close(ns_detr *detr)
{
    if (!detr)
        return;
    ns_tape_free(&detr->tape);
    ns_params_free(&detr->params);
    ns_text_list_free(&detr->config.labels);
    free(detr);
}

/* [1][height][width][3], resized and standardised. */
static ns_tensor *prepare(ns_detr *detr, const ns_image *image)
{
    ns_tape *tape = &detr->tape;
    ns_extent size = ns_size_by_rule(detr->size, (ns_extent){image->height, image->width});
    ns_image resized = ns_image_bilinear(image, size.width, size.height);
    const uint8_t *bytes =
        NS_TAPE_UPLOAD(tape, resized.pixels, (int64_t)size.height * size.width * image->channels);
    free(resized.pixels);
    ns_tensor *x = ns_tape_tensor(tape, (ns_shape){4, {1, size.height, size.width, 3}}, false);
    NS_LAUNCH(tape->backend, standardise, size.height, 3 * size.width, size, size, image->channels,
              detr->colours, bytes, NULL, x->data);
    return x;
}

static ns_tensor *positions_of(ns_tape *tape, ns_extent size, int width)
{
    ns_shape shape = {2, {(int64_t)size.height * size.width, width}};
    float *positions = NS_TAPE_HOST(tape, float, ns_shape_count(shape));
    ns_sine_positions(positions, size, width);
    return ns_tape_constant(tape, shape, positions);
}

enum { STATES, POSITIONS, KEYS, VALUES }; /* a layer's inputs; the encoder has the first two */

static ns_tensor *run_layer(ns_tape *tape, ns_tensor *const *inputs, const void *self)
{
    const ns_detr_layer *layer = self;
    ns_attention_plan plan = {.groups = 1, .heads = layer->heads};
    ns_tensor *x = ns_attend(tape, &layer->self_attention, inputs[STATES], inputs[POSITIONS], NULL,
                             NULL, plan);
    if (inputs[KEYS])
        x = ns_attend(tape, &layer->cross_attention, x, inputs[POSITIONS], inputs[KEYS],
                      inputs[VALUES], plan);
    return ns_run_feed_forward(tape, &x, &layer->mlp);
}

/* [queries][width]. The queries start at 0, and differ by their positions alone. */
static ns_tensor *decode(ns_detr *detr, ns_tensor *memory, ns_tensor *positions)
{
    ns_tape *tape = &detr->tape;
    ns_tensor *keys = ns_add_repeated(tape, memory, positions);
    ns_tensor *x = ns_tape_typed(tape, memory->type, detr->query_positions->shape, false);
    tape->backend->fill(tape->backend, ns_data(x), 0, ns_bytes(x));
    for (int i = 0; i < detr->config.decoder.layers; i++)
        x = ns_run_block(tape, (ns_block){run_layer, &detr->decoder[i],
                                          .inputs = {x, detr->query_positions, keys, memory}});
    return ns_cast(tape, ns_normalise(tape, detr->norm, x), NS_FLOAT32);
}

static const float *fetch(ns_tape *tape, const ns_tensor *x)
{
    return ns_tape_fetch(tape, x->data, ns_shape_count(x->shape));
}

ns_detr_output ns_detr_run(ns_detr *detr, const ns_image *image)
{
    ns_tape *tape = &detr->tape;
    ns_tape_restart(tape, NS_TAPE_INFER);
    ns_tensor *map = ns_resnet_map(&detr->resnet, tape, prepare(detr, image));
    ns_tensor *positions = positions_of(tape, ns_extent_of(map), detr->config.width);
    ns_tensor *memory = ns_apply(tape, detr->projection, ns_as_tokens(tape, map));
    for (int i = 0; i < detr->config.encoder.layers; i++)
        memory = ns_run_block(
            tape, (ns_block){run_layer, &detr->encoder[i], .inputs = {memory, positions}});
    ns_tensor *queries = decode(detr, memory, positions), *boxes = queries;
    ns_tensor *logits = ns_apply(tape, detr->classifier, queries);
    for (int i = 0; i < NS_DETR_BOX_LAYERS; i++)
        boxes = ns_activate(tape, ns_apply(tape, detr->box_mlp[i], boxes),
                            i + 1 < NS_DETR_BOX_LAYERS ? NS_RELU : NS_SIGMOID, 0);
    ns_detr_output output = {.logits = fetch(tape, logits)};
    output.boxes = fetch(tape, boxes);
    return output;
}
