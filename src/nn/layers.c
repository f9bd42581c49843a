#include "nn/layers.h"

#include "core/memory.h"

ns_scope ns_within(const ns_scope *scope, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *name = ns_vformat(format, args);
    va_end(args);
    ns_scope inner = *scope;
    size_t used = strlen(inner.prefix);
    snprintf(inner.prefix + used, sizeof inner.prefix - used, "%s.", name);
    free(name);
    return inner;
}

ns_tensor *ns_declare(const ns_scope *scope, const char *name, ns_shape shape, float spread)
{
    int place =
        ns_params_declare(scope->params, ns_format("%s%s", scope->prefix, name), shape, spread);
    return &scope->params->list[place].tensor;
}

static ns_dense declare_weights(const ns_scope *scope, const char *name, ns_shape shape,
                                ns_layer_options options)
{
    ns_scope own = ns_within(scope, "%s", name);
    int64_t outputs = shape.sizes[0], inputs = shape.sizes[shape.rank - 1];
    int64_t taps = ns_shape_count(shape) / (outputs * inputs);
    float spread = options & NS_ZERO_WEIGHTS ? 0 : sqrtf(6.0f / (float)(taps * (inputs + outputs)));
    ns_dense dense = {.weight = ns_declare(&own, "weight", shape, spread)};
    if (!(options & NS_NO_BIAS))
        dense.bias = ns_declare(&own, "bias", (ns_shape){1, {outputs}}, 0);
    return dense;
}

ns_dense ns_declare_linear(const ns_scope *scope, const char *name, int outputs, int inputs,
                           ns_layer_options options)
{
    return declare_weights(scope, name, (ns_shape){2, {outputs, inputs}}, options);
}

ns_dense ns_declare_conv(const ns_scope *scope, const char *name, int outputs, int kernel,
                         int inputs, ns_layer_options options)
{
    return declare_weights(scope, name, (ns_shape){4, {outputs, kernel, kernel, inputs}}, options);
}

ns_dense ns_declare_norm(const ns_scope *scope, const char *name, int size)
{
    ns_scope own = ns_within(scope, "%s", name);
    ns_dense norm = {.weight = ns_declare(&own, "weight", (ns_shape){1, {size}}, 0)};
    scope->params->list[scope->params->count - 1].mean = 1;
    norm.bias = ns_declare(&own, "bias", (ns_shape){1, {size}}, 0);
    return norm;
}

ns_conv_shape ns_conv_shape_of(ns_dense conv, ns_shape images, int stride, int pad)
{
    int kernel = (int)conv.weight->shape.sizes[1], height = (int)images.sizes[1],
        width = (int)images.sizes[2];
    return (ns_conv_shape){(int)images.sizes[0],
                           height,
                           width,
                           (int)images.sizes[3],
                           (height + 2 * pad - kernel) / stride + 1,
                           (width + 2 * pad - kernel) / stride + 1,
                           (int)ns_rows(conv.weight),
                           kernel,
                           stride,
                           .pad = pad};
}

ns_tensor *ns_convolve(ns_tape *tape, ns_dense conv, ns_tensor *images, int stride, int pad)
{
    ns_conv_shape shape = ns_conv_shape_of(conv, images->shape, stride, pad);
    if (shape.kernel > 1 || stride > 1)
        return ns_conv(tape, shape, images, conv.weight, conv.bias);
    return ns_as_images(tape, ns_apply(tape, conv, ns_as_tokens(tape, images)),
                        (ns_extent){shape.in_h, shape.in_w});
}

ns_tensor *ns_as_tokens(ns_tape *tape, ns_tensor *images)
{
    int64_t channels = images->shape.sizes[3];
    return ns_reshape(tape, images,
                      (ns_shape){2, {ns_shape_count(images->shape) / channels, channels}});
}

ns_tensor *ns_as_images(ns_tape *tape, ns_tensor *tokens, ns_extent size)
{
    return ns_reshape(tape, tokens,
                      (ns_shape){4,
                                 {ns_rows(tokens) / size.height / size.width, size.height,
                                  size.width, ns_columns(tokens)}});
}
