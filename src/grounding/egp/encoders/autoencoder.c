#include "grounding/egp/encoders/autoencoder.h"

#include "core/memory.h"
#include "grounding/egp/encoders/object_crop.h"
#include "tensor/feed.h"

typedef struct {
    ns_net net;
    ns_feed feed;
    ns_mean_image mean;
    bool around_mean;
} autoencoder;

ns_net ns_autoencoder_declare(const ns_image_set *like, const ns_encoder_settings *settings)
{
    ns_net net = ns_trunk_declare(like, settings);
    ns_net_add_linear(&net, settings->dims);
    ns_add_decoder(&net, settings);
    return net;
}

static void reconstruction_loss(void *self, ns_tape *tape, const ns_batch *batch)
{
    autoencoder *model = self;
    ns_tensor *x =
        ns_feed_load(tape, &model->feed, batch->examples, batch->host_examples, batch->rows).pixels;
    ns_tensor *y = ns_net_forward(&model->net, model->net.count, tape, x);
    ns_squared_error(tape, model->around_mean ? ns_add_bias(tape, y, &model->mean.image) : y, x,
                     batch->examples);
}

/* From a grey start, the first steps on sparse images kill the decoder's units. */
static void end_in_sigmoid(ns_net *net, double mean_pixel)
{
    ns_layer *last = &net->layers[net->count - 1];
    double mean = NS_MIN(NS_MAX(mean_pixel, 0.01), 0.99);
    last->activation = NS_SIGMOID;
    net->params.list[last->bias].mean = (float)log(mean / (1 - mean));
    net->params.list[last->bias].spread = 0;
}

static ns_status autoencode(ns_run *run, const ns_image_set *images,
                            const ns_encoder_settings *settings, bool around_mean, ns_encoding *out,
                            ns_error *err)
{
    const ns_context *context = run->context;
    ns_arena memory = ns_device_arena(context->backend);
    autoencoder model = {ns_autoencoder_declare(images, settings),
                         ns_feed_of_images(images, &memory),
                         ns_find_mean_image(context->host, images, &memory), around_mean};
    if (!around_mean)
        end_in_sigmoid(&model.net, model.mean.pixel);
    ns_status status = ns_train_encoder(run, &model.net, settings, images->count,
                                        (ns_phase){.loss = reconstruction_loss}, &model, out, err);
    if (status == NS_OK) {
        out->error_share = out->training.last_loss / model.mean.variance;
        out->embeddings = ns_net_infer(&model.net, settings->channels->columns + 1,
                                       (ns_net_head){0}, context, images);
    }
    ns_net_free(&model.net);
    ns_arena_free(&memory);
    return status;
}

ns_status ns_autoencode(ns_run *run, const ns_image_set *images,
                        const ns_encoder_settings *settings, ns_encoding *out, ns_error *err)
{
    return autoencode(run, images, settings, false, out, err);
}

/* Crops are much alike, and a sigmoid would saturate before it learns how they differ. So the
 * decoder's output is added to the mean image instead. */
static ns_status autoencode_crops(ns_run *run, const ns_image_set *images, ns_crop_style style,
                                  const ns_encoder_settings *settings, ns_encoding *out,
                                  ns_error *err)
{
    ns_image_set crops = ns_crop_object(run->context, images, style, settings->cutout);
    ns_status status = autoencode(run, &crops, settings, true, out, err);
    ns_image_set_free(&crops);
    return status;
}

ns_net ns_colour_declare(const ns_image_set *like, const ns_encoder_settings *settings)
{
    ns_image_set crops = ns_object_crop_shape(like, NS_CROP_SORTED, settings->cutout);
    return ns_autoencoder_declare(&crops, settings);
}

ns_status ns_colour_encode(ns_run *run, const ns_image_set *images,
                           const ns_encoder_settings *settings, ns_encoding *out, ns_error *err)
{
    return autoencode_crops(run, images, NS_CROP_SORTED, settings, out, err);
}

ns_net ns_shape_declare(const ns_image_set *like, const ns_encoder_settings *settings)
{
    ns_image_set crops = ns_object_crop_shape(like, NS_CROP_GREY, settings->cutout);
    return ns_autoencoder_declare(&crops, settings);
}

ns_status ns_shape_encode(ns_run *run, const ns_image_set *images,
                          const ns_encoder_settings *settings, ns_encoding *out, ns_error *err)
{
    return autoencode_crops(run, images, NS_CROP_GREY, settings, out, err);
}
