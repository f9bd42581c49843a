#include "grounding/egp/encoders/encoding.h"

#include "core/log.h"
#include "core/memory.h"
#include "core/text.h"

#define KERNEL 3

ns_net ns_trunk_declare(const ns_image_set *like, const ns_encoder_settings *settings)
{
    ns_net net = ns_net_new(like);
    for (int i = 0; i < settings->channels->columns; i++)
        ns_net_add_conv(&net, settings->channels->values[i], KERNEL)->activation = NS_RELU;
    return net;
}

void ns_add_decoder(ns_net *net, const ns_encoder_settings *settings)
{
    int convs = settings->channels->columns;
    int64_t features = net->params.list[net->layers[convs].weight].tensor.shape.sizes[1];
    ns_net_add_linear(net, features)->activation = NS_RELU;
    for (int i = convs - 1; i >= 0; i--)
        ns_net_add_mirror(net, net->layers[i].conv)->activation = NS_RELU;
    net->layers[net->count - 1].activation = NS_IDENTITY;
}

ns_mean_image ns_find_mean_image(ns_comm *host, const ns_image_set *images, ns_arena *device_memory)
{
    int size = ns_values_per_image(images);
    ns_share share = ns_comm_share(host, images->count);
    int64_t *sums = NS_NEW(int64_t, size + 1); /* the last is of all squares */
    for (int64_t image = share.begin; image < share.begin + share.count; image++) {
        uint8_t *pixels = ns_pixels_of(images, image);
        int64_t squares = 0;
        for (int at = 0; at < size; at++) {
            sums[at] += pixels[at];
            squares += (int64_t)pixels[at] * pixels[at];
        }
        sums[size] += squares;
        free(pixels);
    }
    host->all_reduce(host, sums, size + 1, NS_I64);
    double count = (double)images->count;
    ns_mean_image mean = {.image.shape = {1, {size}},
                          .variance = (double)sums[size] / (255.0 * 255.0 * count * size)};
    float *image = NS_NEW(float, size);
    for (int at = 0; at < size; at++) {
        double pixel = (double)sums[at] / (255.0 * count);
        image[at] = (float)pixel;
        mean.pixel += pixel / size;
        mean.variance -= pixel * pixel / size;
    }
    mean.image.data = ns_device_copy(device_memory, image, (size_t)size * sizeof *image);
    free(image);
    free(sums);
    return mean;
}

ns_status ns_train_encoder(ns_run *run, ns_net *net, const ns_encoder_settings *settings,
                           int64_t images, ns_phase phase, void *self, ns_encoding *out,
                           ns_error *err)
{
    ns_params_build(&net->params, run->context->backend, settings->key);
    ns_job job = {.name = settings->job,
                  .settings = settings->loop,
                  .examples = images,
                  .images_per_example = 1,
                  .key = settings->key,
                  .params = &net->params,
                  .phases = &phase,
                  .self = self};
    phase.name = "proxy";
    phase.end_step = ns_job_steps(&job);
    phase.optimizer.kind = NS_ADAM;
    phase.optimizer.lr = settings->lr;
    if (job.settings.max_steps > 0 && job.settings.max_steps < phase.end_step)
        ns_log("proxy: egp.proxy.epoch_size ends its training after %s",
               ns_plural(job.settings.max_steps, "step").text);
    *out = (ns_encoding){0};
    return ns_train(&job, run, &out->training, err);
}
