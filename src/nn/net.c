#include "nn/net.h"

#include "core/memory.h"
#include "data/images/set_builder.h"
#include "tensor/feed.h"

#define MAX_LAYER_VALUES 1e9
#define INFERENCE_PIXELS (128 * 28 * 28)

ns_net ns_net_new(const ns_image_set *like)
{
    return (ns_net){.height = like->height, .width = like->width, .channels = like->channels};
}

void ns_net_free(ns_net *net)
{
    free(net->layers);
    ns_params_free(&net->params);
    *net = (ns_net){0};
}

void ns_net_branch(ns_net *net, int height, int width, int channels)
{
    net->height = height;
    net->width = width;
    net->channels = channels;
}

/* Weights and biases start uniform on ±1/√(a weight row's length), as in PyTorch. */
static ns_layer *add_layer(ns_net *net, ns_layer layer, ns_shape weight, int height, int width,
                           int64_t channels)
{
    int64_t fan_in = ns_shape_count(weight) / weight.sizes[0];
    float spread = 1.0f / sqrtf((float)fan_in);
    layer.activation = NS_IDENTITY;
    layer.weight =
        ns_params_declare(&net->params, ns_format("layers.%d.weight", net->count), weight, spread);
    layer.bias = ns_params_declare(&net->params, ns_format("layers.%d.bias", net->count),
                                   (ns_shape){1, {channels}}, spread);
    ns_net_branch(net, height, width, (int)channels);
    NS_GROW(net->layers, net->count);
    net->layers[net->count] = layer;
    return &net->layers[net->count++];
}

ns_layer *ns_net_add_linear(ns_net *net, int64_t outputs)
{
    ns_shape weight = {2, {outputs, (int64_t)net->height * net->width * net->channels}};
    return add_layer(net, (ns_layer){.kind = NS_LAYER_LINEAR}, weight, 1, 1, outputs);
}

static ns_shape filter_shape(ns_conv_shape conv)
{
    return (ns_shape){4, {conv.out_c, conv.kernel, conv.kernel, conv.in_c}};
}

static ns_conv_shape with_output_size(ns_conv_shape conv)
{
    conv.kernel = NS_MIN(conv.kernel, NS_MIN(conv.in_h, conv.in_w) + 2 * conv.pad);
    conv.out_h = (conv.in_h + 2 * conv.pad - conv.kernel) / conv.stride + 1;
    conv.out_w = (conv.in_w + 2 * conv.pad - conv.kernel) / conv.stride + 1;
    return conv;
}

ns_conv_shape ns_halving_conv(int height, int width, int in_channels, int channels, int kernel)
{
    return with_output_size((ns_conv_shape){0, height, width, in_channels, .out_c = channels,
                                            .kernel = kernel, .stride = 2, .pad = 1});
}

ns_layer *ns_net_add_conv(ns_net *net, int channels, int kernel)
{
    ns_conv_shape conv = ns_halving_conv(net->height, net->width, net->channels, channels, kernel);
    return add_layer(net, (ns_layer){.kind = NS_LAYER_CONV, .conv = conv}, filter_shape(conv),
                     conv.out_h, conv.out_w, conv.out_c);
}

ns_layer *ns_net_add_pooled_conv(ns_net *net, int channels, int kernel)
{
    ns_conv_shape conv = with_output_size((ns_conv_shape){0, net->height, net->width, net->channels,
                                                          .out_c = channels, .kernel = kernel,
                                                          .stride = 1, .pad = kernel / 2});
    bool pools = NS_MIN(conv.out_h, conv.out_w) > 1;
    return add_layer(net, (ns_layer){.kind = NS_LAYER_CONV, .conv = conv, .pools = pools},
                     filter_shape(conv), conv.out_h >> pools, conv.out_w >> pools, conv.out_c);
}

ns_layer *ns_net_add_mirror(ns_net *net, ns_conv_shape conv)
{
    return add_layer(net, (ns_layer){.kind = NS_LAYER_CONV_TRANSPOSED, .conv = conv},
                     filter_shape(conv), conv.in_h, conv.in_w, conv.in_c);
}

ns_status ns_net_check_size(const ns_net *net, ns_error *err)
{
    for (int i = 0; i < net->count; i++) {
        const ns_layer *layer = &net->layers[i];
        double weights = (double)ns_shape_count(net->params.list[layer->weight].tensor.shape);
        double outputs = (double)layer->conv.out_h * layer->conv.out_w * layer->conv.out_c;
        if (NS_MAX(weights, outputs) > MAX_LAYER_VALUES)
            return ns_fail(err, NS_BAD_INPUT, "layer %d would hold %.3g values; the limit is %g", i,
                           NS_MAX(weights, outputs), MAX_LAYER_VALUES);
    }
    return NS_OK;
}

ns_tensor *ns_net_forward(const ns_net *net, int layers, ns_tape *tape, ns_tensor *x)
{
    return ns_net_run(net, 0, layers, tape, x);
}

ns_tensor *ns_net_run(const ns_net *net, int first, int end, ns_tape *tape, ns_tensor *x)
{
    if (first == end)
        return x;
    x = ns_to_activations(tape, x);
    for (const ns_layer *layer = net->layers + first; layer < net->layers + end; layer++) {
        ns_tensor *weight = &net->params.list[layer->weight].tensor;
        ns_tensor *bias = &net->params.list[layer->bias].tensor;
        if (layer->kind == NS_LAYER_LINEAR)
            x = ns_linear(tape, x, weight, bias);
        else if (layer->kind == NS_LAYER_CONV)
            x = ns_conv(tape, layer->conv, x, weight, bias);
        else
            x = ns_conv_transposed(tape, layer->conv, x, weight, bias);
        if (layer->pools)
            x = ns_max_pool(tape, x);
        /* Not as an epilogue, which would hide a NaN from the loss. */
        x = ns_activate(tape, x, layer->activation, layer->dropout);
    }
    return ns_cast(tape, x, NS_FLOAT32);
}

typedef struct {
    ns_net_head model;
    int64_t columns;
    int batch;
    ns_backend *backend;
    const ns_image_set *images;
} inference;

static void infer_some(const void *self, int64_t first, int64_t count, uint8_t *outputs)
{
    const inference *in = self;
    size_t row_bytes = (size_t)in->columns * sizeof(float);
    int rows = (int)ns_ceil_div(count, NS_MAX(ns_ceil_div(count, in->batch), 1));
    ns_tape tape = ns_tape_new(in->backend, NULL, NULL);
    for (int64_t done = 0; done < count; done += rows) {
        int now = (int)NS_MIN(rows, count - done);
        ns_tape_restart(&tape, NS_TAPE_INFER);
        ns_tensor *x = ns_feed_stream(&tape, in->images, first + done, now, rows);
        ns_tensor *y = in->model.apply(&tape, x, in->model.self);
        in->backend->download(in->backend, outputs + done * row_bytes, y->data, now * row_bytes);
    }
    ns_tape_free(&tape);
}

static int usual_batch(const ns_image_set *images)
{
    return NS_MAX(1, INFERENCE_PIXELS / ns_values_per_image(images));
}

float *ns_infer(ns_net_head model, int64_t columns, const ns_context *context,
                const ns_image_set *images)
{
    return ns_infer_in_batches(model, columns, usual_batch(images), context, images);
}

float *ns_infer_in_batches(ns_net_head model, int64_t columns, int batch, const ns_context *context,
                           const ns_image_set *images)
{
    float *outputs = NS_NEW(float, images->count *columns);
    ns_share share = ns_comm_share(context->host, images->count);
    infer_some(&(inference){model, columns, batch, context->backend, images}, share.begin,
               share.count, (uint8_t *)(outputs + share.begin * columns));
    ns_comm_gather_shares(context->host, outputs, images->count, (size_t)columns * sizeof(float));
    return outputs;
}

ns_image_set ns_infer_vectors(ns_net_head model, int columns, int batch, const ns_context *context,
                              const ns_image_set *images)
{
    ns_image_set shape = ns_vectors(images->count, columns, NULL);
    return ns_build_images(context->host, &shape, infer_some,
                           &(inference){model, columns, batch, context->backend, images});
}

typedef struct {
    const ns_net *net;
    int layers;
    ns_net_head head;
} headed_net;

static ns_tensor *run_headed(ns_tape *tape, ns_tensor *x, const void *self)
{
    const headed_net *model = self;
    ns_tensor *y = ns_net_forward(model->net, model->layers, tape, x);
    return model->head.apply ? model->head.apply(tape, y, model->head.self) : y;
}

ns_image_set ns_net_infer(const ns_net *net, int layers, ns_net_head head,
                          const ns_context *context, const ns_image_set *images)
{
    int64_t columns = ns_shape_count(net->params.list[net->layers[layers - 1].bias].tensor.shape);
    return ns_infer_vectors((ns_net_head){run_headed, &(headed_net){net, layers, head}},
                            (int)columns, usual_batch(images), context, images);
}
