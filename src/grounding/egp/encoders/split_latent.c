#include "grounding/egp/encoders/split_latent.h"

#include <assert.h>

#include "core/memory.h"
#include "grounding/egp/encoders/object_crop.h"
#include "tensor/feed.h"

#define HIDDEN 64
#define LAYERS 2 /* of a perceptron */

typedef struct {
    ns_tensor *x, *y;
    float factor;
} saved_scaling;

static void scale_backward(ns_tape *tape, const void *saved)
{
    const saved_scaling *s = saved;
    NS_LAUNCH(tape->backend, scale, ns_rows(s->y), ns_columns(s->y), s->factor, s->y->grad);
    ns_tape_add_grad(tape, s->x, s->y->grad);
}

/* The same values, shared with x. The gradient that passes back is multiplied by `factor`. */
static ns_tensor *scale_gradient(ns_tape *tape, ns_tensor *x, float factor)
{
    saved_scaling s = {x, ns_arena_take(&tape->host_memory, sizeof *x), factor};
    *s.y = (ns_tensor){.shape = x->shape, .data = x->data, .needs_grad = x->needs_grad};
    ns_tape_record(tape, s.y, scale_backward, &s, sizeof s);
    return s.y;
}

ns_tensor *ns_unit_heads(ns_tape *tape, ns_tensor *x, int heads)
{
    ns_shape apart = {2, {ns_rows(x) * heads, ns_columns(x) / heads}};
    return ns_reshape(tape, ns_unit_rows(tape, ns_reshape(tape, x, apart), 1), x->shape);
}

ns_tensor *ns_recolour(ns_tape *tape, const ns_tensor *x)
{
    assert(tape->row_keys && x->shape.rank == 4);
    int channels = (int)x->shape.sizes[3], pixels = ns_columns(x) / channels;
    ns_tensor *y = ns_tape_tensor(tape, x->shape, false);
    NS_LAUNCH(tape->backend, recolour, ns_rows(x) * channels, pixels, x->data, tape->row_keys,
              NS_FOR_AUGMENTATION, channels, pixels, y->data);
    return y;
}

static void add_perceptron(ns_net *net, int inputs, int outputs, ns_activation last)
{
    ns_net_branch(net, 1, 1, inputs);
    ns_net_add_linear(net, HIDDEN)->activation = NS_RELU;
    ns_net_add_linear(net, outputs)->activation = last;
}

ns_adversaries ns_add_adversaries(ns_net *net, int heads, int dims, float weight)
{
    ns_adversaries adversaries = {net->count, heads, dims, weight};
    for (int head = 0; head < heads && heads > 1; head++)
        add_perceptron(net, (heads - 1) * dims, dims, NS_IDENTITY);
    return adversaries;
}

static ns_tensor *other_heads(ns_tape *tape, ns_tensor *z, int head, int dims)
{
    ns_tensor *parts[2];
    int count = 0, after = (head + 1) * dims;
    if (head > 0)
        parts[count++] = ns_slice_columns(tape, z, 0, head * dims);
    if (after < ns_columns(z))
        parts[count++] = ns_slice_columns(tape, z, after, ns_columns(z) - after);
    return ns_join_columns(tape, parts, count);
}

void ns_adversarial_loss(const ns_adversaries *adversaries, const ns_net *net, ns_tape *tape,
                         ns_tensor *z, const int32_t *examples)
{
    int dims = adversaries->dims;
    ns_tensor *reversed = scale_gradient(tape, z, -adversaries->weight);
    for (int head = 0; head < adversaries->heads && adversaries->heads > 1; head++) {
        int first = adversaries->first + head * LAYERS;
        ns_tensor *guess =
            ns_net_run(net, first, first + LAYERS, tape, other_heads(tape, reversed, head, dims));
        ns_tensor *own = ns_slice_columns(tape, z, head * dims, dims);
        /* An error passes no gradient to its target, so each end gets a term of its own. */
        ns_squared_error(tape, guess, own, examples);
        ns_weighted_error(tape, own, guess, examples, -adversaries->weight / (float)dims, false);
    }
}

typedef struct {
    const ns_encoder_settings *settings;
    ns_net net; /* the trunk, the heads as one layer, and then the chains that begin below */
    int pixel_decoder, histogram_decoder;
    ns_adversaries adversaries;
    ns_feed feed, histograms;
    ns_mean_image mean;
} split;

/* Beside the pixels, the histogram is decoded from the first head alone. */
static int histogram_inputs(const ns_encoder_settings *settings)
{
    return settings->dims * (settings->loss == NS_LOSS_BOTH ? 1 : settings->heads);
}

static split declare(const ns_image_set *like, const ns_encoder_settings *settings)
{
    ns_image_set crops = ns_object_crop_shape(like, NS_CROP_COLOURED, settings->cutout);
    split model = {settings, .net = ns_trunk_declare(&crops, settings)};
    ns_net *net = &model.net;
    ns_net_add_linear(net, (int64_t)settings->heads * settings->dims);
    model.pixel_decoder = net->count;
    if (settings->loss != NS_LOSS_HISTOGRAM)
        ns_add_decoder(net, settings);
    model.histogram_decoder = net->count;
    if (settings->loss != NS_LOSS_PIXELS)
        add_perceptron(net, histogram_inputs(settings), NS_QUANTILES * like->channels, NS_SIGMOID);
    model.adversaries =
        ns_add_adversaries(net, settings->heads, settings->dims, settings->adversary_weight);
    return model;
}

ns_net ns_split_declare(const ns_image_set *like, const ns_encoder_settings *settings)
{
    return declare(like, settings).net;
}

static ns_tensor *unit_heads(ns_tape *tape, ns_tensor *x, const void *self)
{
    return ns_unit_heads(tape, x, ((const ns_encoder_settings *)self)->heads);
}

static ns_tensor *embed(const split *model, ns_tape *tape, ns_tensor *x)
{
    const ns_encoder_settings *settings = model->settings;
    ns_tensor *z = ns_net_forward(&model->net, model->pixel_decoder, tape, x);
    if (settings->recolour && settings->heads > 1) {
        ns_tensor *recoloured =
            ns_net_forward(&model->net, model->pixel_decoder, tape, ns_recolour(tape, x));
        ns_tensor *first = ns_slice_columns(tape, z, 0, settings->dims);
        ns_tensor *rest =
            ns_slice_columns(tape, recoloured, settings->dims, ns_columns(z) - settings->dims);
        z = ns_join_columns(tape, (ns_tensor *[]){first, rest}, 2);
    }
    return unit_heads(tape, z, settings);
}

static ns_tensor *load(ns_tape *tape, const ns_feed *feed, const ns_batch *batch)
{
    return ns_feed_load(tape, feed, batch->examples, batch->host_examples, batch->rows).pixels;
}

static void loss(void *self, ns_tape *tape, const ns_batch *batch)
{
    split *model = self;
    const ns_net *net = &model->net;
    ns_tensor *x = load(tape, &model->feed, batch), *z = embed(model, tape, x);
    if (model->settings->loss != NS_LOSS_HISTOGRAM) {
        ns_tensor *y = ns_net_run(net, model->pixel_decoder, model->histogram_decoder, tape, z);
        ns_squared_error(tape, ns_add_bias(tape, y, &model->mean.image), x, batch->examples);
    }
    if (model->settings->loss != NS_LOSS_PIXELS) {
        ns_tensor *read = ns_slice_columns(tape, z, 0, histogram_inputs(model->settings));
        ns_tensor *y =
            ns_net_run(net, model->histogram_decoder, model->adversaries.first, tape, read);
        ns_squared_error(tape, y, load(tape, &model->histograms, batch), batch->examples);
    }
    ns_adversarial_loss(&model->adversaries, net, tape, z, batch->examples);
}

/* The adversaries learn at their own rate. */
static ns_phase phase_of(const split *model)
{
    const ns_encoder_settings *settings = model->settings;
    const ns_net *net = &model->net;
    ns_phase phase = {.loss = loss};
    if (settings->heads == 1 || settings->lr == 0)
        return phase;
    int border = net->layers[model->adversaries.first].weight;
    phase.optimizer = (ns_optimizer_settings){
        .group_count = 2,
        .groups = {{0, border, .lr_scale = 1},
                   {border, net->params.count, .lr_scale = settings->adversary_lr / settings->lr}}};
    return phase;
}

ns_status ns_split_encode(ns_run *run, const ns_image_set *images,
                          const ns_encoder_settings *settings, ns_encoding *out, ns_error *err)
{
    const ns_context *context = run->context;
    ns_arena memory = ns_device_arena(context->backend);
    ns_image_set crops = {0}, sorted = {0};
    if (settings->cutout > 0)
        crops = ns_crop_object(context, images, NS_CROP_COLOURED, settings->cutout);
    const ns_image_set *seen = settings->cutout > 0 ? &crops : images;
    split model = declare(images, settings);
    model.feed = ns_feed_of_images(seen, &memory);
    model.mean = ns_find_mean_image(context->host, seen, &memory);
    if (settings->loss != NS_LOSS_PIXELS) {
        sorted = ns_crop_object(context, images, NS_CROP_SORTED, settings->cutout);
        model.histograms = ns_feed_of_images(&sorted, &memory);
    }
    ns_status status = ns_train_encoder(run, &model.net, settings, images->count, phase_of(&model),
                                        &model, out, err);
    if (status == NS_OK)
        out->embeddings = ns_net_infer(&model.net, model.pixel_decoder,
                                       (ns_net_head){unit_heads, settings}, context, seen);
    ns_net_free(&model.net);
    ns_arena_free(&memory);
    ns_image_set_free(&crops);
    ns_image_set_free(&sorted);
    return status;
}
