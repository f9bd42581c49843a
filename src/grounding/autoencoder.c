#include "grounding/autoencoder.h"

#include "core/memory.h"
#include "tensor/feed.h"

#define KERNEL 3

typedef struct {
    ns_net net;
    ns_feed feed;
} autoencoder;

ns_net ns_autoencoder_declare(const ns_pictures *like, const ns_autoencoder_settings *settings)
{
    ns_net net = ns_net_new(like);
    int convs = settings->channels->columns;
    for (int i = 0; i < convs; i++)
        ns_net_add_conv(&net, settings->channels->values[i], KERNEL)->activation = NS_RELU;
    int64_t features = (int64_t)net.height * net.width * net.channels;
    ns_net_add_linear(&net, settings->dims);
    ns_net_add_linear(&net, features)->activation = NS_RELU;
    for (int i = convs - 1; i >= 0; i--)
        ns_net_add_mirror(&net, net.layers[i].conv)->activation = NS_RELU;
    net.layers[net.count - 1].activation = NS_SIGMOID;
    return net;
}

/* The mean pixel, and the mean squared error of always answering with the mean picture. */
static void measure_pixels(ns_comm *host, const ns_pictures *pictures, double *mean,
                           double *variance)
{
    int size = ns_picture_size(pictures);
    ns_share share = ns_comm_share(host, pictures->count);
    int64_t *sums = NS_NEW(int64_t, size + 1); /* the last is of all squares */
    for (int64_t picture = share.begin; picture < share.begin + share.count; picture++) {
        const uint8_t *pixels = pictures->pixels + picture * size;
        int64_t squares = 0;
        for (int at = 0; at < size; at++) {
            sums[at] += pixels[at];
            squares += (int64_t)pixels[at] * pixels[at];
        }
        sums[size] += squares;
    }
    host->all_reduce(host, sums, size + 1, NS_I64);
    double count = (double)pictures->count;
    *mean = 0;
    *variance = (double)sums[size] / (255.0 * 255.0 * count * size);
    for (int at = 0; at < size; at++) {
        double pixel = (double)sums[at] / (255.0 * count);
        *mean += pixel / size;
        *variance -= pixel * pixel / size;
    }
    free(sums);
}

static void reconstruction_loss(void *self, ns_tape *tape, const ns_batch *batch)
{
    const autoencoder *model = self;
    ns_tensor *x =
        ns_feed_load(tape, &model->feed, batch->examples, batch->host_examples, batch->rows).pixels;
    ns_squared_error(tape, ns_net_forward(&model->net, model->net.count, tape, x), x,
                     batch->examples);
}

ns_status ns_autoencode(ns_run *run, const ns_pictures *pictures,
                        const ns_autoencoder_settings *settings, ns_encoding *out, ns_error *err)
{
    const ns_context *context = run->context;
    ns_arena memory = ns_device_arena(context->backend);
    autoencoder model = {ns_autoencoder_declare(pictures, settings),
                         ns_feed_of_pictures(pictures, &memory)};

    /* From a grey start, the first steps on sparse pictures kill the decoder's units. */
    double mean, variance;
    measure_pixels(context->host, pictures, &mean, &variance);
    mean = NS_MIN(NS_MAX(mean, 0.01), 0.99);
    ns_param *output_bias = &model.net.params.list[model.net.layers[model.net.count - 1].bias];
    output_bias->mean = (float)log(mean / (1 - mean));
    output_bias->spread = 0;
    ns_params_build(&model.net.params, context->backend, settings->key);

    ns_phase phase = {.name = "proxy",
                      .optimizer = {.kind = NS_ADAM, .rate = settings->rate},
                      .loss = reconstruction_loss};
    ns_job job = {.name = "autoencoder",
                  .settings = settings->loop,
                  .examples = pictures->count,
                  .pictures_per_example = 1,
                  .key = settings->key,
                  .params = &model.net.params,
                  .phases = &phase,
                  .self = &model};
    phase.end_step = ns_job_steps(&job);
    *out = (ns_encoding){0};
    ns_status status = ns_train(&job, run, &out->training, err);
    if (status == NS_OK) {
        out->error_share = out->training.last_loss / variance;
        out->embeddings = ns_net_infer(&model.net, settings->channels->columns + 1,
                                       (ns_net_head){0}, context, pictures);
    }
    ns_net_free(&model.net);
    ns_arena_free(&memory);
    return status;
}
