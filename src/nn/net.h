/* A chain of layers with its own parameters. */
#ifndef NS_NN_NET_H
#define NS_NN_NET_H

#include "comm/comm.h"
#include "data/images/dataset.h"
#include "nn/params.h"
#include "tensor/ops.h"

typedef enum { NS_LAYER_LINEAR, NS_LAYER_CONV, NS_LAYER_CONV_TRANSPOSED } ns_layer_kind;

typedef struct {
    ns_layer_kind kind;
    ns_conv_shape conv;
    int weight, bias; /* places among the parameters */
    bool pools;       /* before the activation */
    ns_activation activation;
    float dropout;
} ns_layer;

typedef struct {
    ns_layer *layers;
    int count;
    int height, width, channels; /* of the last layer's output; a linear layer's is 1 × 1 */
    ns_params params;
} ns_net;

/* Add layers to this, then call ns_params_build on its params. */
ns_net ns_net_new(const ns_image_set *like);
void ns_net_free(ns_net *net);

/* The next layer begins another chain, which takes this shape. All chains share the parameters. */
void ns_net_branch(ns_net *net, int height, int width, int channels);

/* Each returns the new layer, valid until the next; it has no activation or dropout yet. */
ns_layer *ns_net_add_linear(ns_net *net, int64_t outputs);
/* Stride 2 and padding 1. The kernel shrinks to fit an image that is too small for it. */
ns_layer *ns_net_add_conv(ns_net *net, int channels, int kernel);
/* The shape of that layer, for images of any size. */
ns_conv_shape ns_halving_conv(int height, int width, int in_channels, int channels, int kernel);
/* Stride 1 and padding kernel / 2; then 2 × 2 pooling, unless a side is already 1. */
ns_layer *ns_net_add_pooled_conv(ns_net *net, int channels, int kernel);
/* Leads back from that convolution's output size to its input size. */
ns_layer *ns_net_add_mirror(ns_net *net, ns_conv_shape conv);

/* Bad input if the layers are too large to index; the message gives the cause alone. */
ns_status ns_net_check_size(const ns_net *net, ns_error *err);

/* Runs the first `layers` layers. */
ns_tensor *ns_net_forward(const ns_net *net, int layers, ns_tape *tape, ns_tensor *x);

/* Runs the layers first..end − 1. */
ns_tensor *ns_net_run(const ns_net *net, int first, int end, ns_tape *tape, ns_tensor *x);

/* An op, or a whole model. {0} is none. */
typedef struct {
    ns_tensor *(*apply)(ns_tape *, ns_tensor *, const void *self);
    const void *self;
} ns_net_head;

/* Collective. Ranks share the images; each returns all outputs, [images][columns], in host
 * memory that the caller frees. */
float *ns_infer(ns_net_head model, int64_t columns, const ns_context *context,
                const ns_image_set *images);

/* The same with at most so many images at once. */
float *ns_infer_in_batches(ns_net_head model, int64_t columns, int batch, const ns_context *context,
                           const ns_image_set *images);

/* The same for outputs that may be too large for every rank to hold. The caller frees the set. */
ns_image_set ns_infer_vectors(ns_net_head model, int columns, int batch, const ns_context *context,
                              const ns_image_set *images);

/* The same for the first `layers` layers, of which the last is linear, and a head that keeps their
 * shape. */
ns_image_set ns_net_infer(const ns_net *net, int layers, ns_net_head head,
                          const ns_context *context, const ns_image_set *images);

#endif
