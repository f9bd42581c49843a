/* SimCLR (Chen et al., 2020): two randomly changed views of an image must be nearer to each other
 * than to all other views of the global batch. */
#include "grounding/egp/encoders/contrast.h"
#include "grounding/egp/encoders/encoders.h"
#include "tensor/feed.h"

#define HIDDEN 128

typedef struct {
    ns_net net;
    ns_feed feed;
    ns_augmentation views;
    ns_contrast contrast;
} simclr;

ns_net ns_simclr_declare(const ns_image_set *like, const ns_encoder_settings *settings)
{
    ns_net net = ns_trunk_declare(like, settings);
    ns_net_add_linear(&net, HIDDEN)->activation = NS_RELU;
    ns_net_add_linear(&net, settings->dims);
    return net;
}

/* [rows][2 · dims] */
static ns_tensor *embed_views(const simclr *model, ns_tape *tape, const ns_batch *batch)
{
    ns_tensor *x =
        ns_feed_load(tape, &model->feed, batch->examples, batch->host_examples, batch->rows).pixels;
    ns_tensor *z[2];
    for (int view = 0; view < 2; view++) {
        ns_tensor *changed = ns_augment(tape, x, model->views, view);
        z[view] =
            ns_unit_rows(tape, ns_net_forward(&model->net, model->net.count, tape, changed), 1);
    }
    return ns_join_columns(tape, z, 2);
}

static void plan(void *self NS_UNUSED, ns_step_plan *step)
{
    step->prepass = true;
}

static void prepass(void *self, ns_tape *tape, const ns_batch *batch)
{
    simclr *model = self;
    ns_contrast_deposit(&model->contrast, tape, batch, embed_views(model, tape, batch));
}

static void loss(void *self, ns_tape *tape, const ns_batch *batch)
{
    simclr *model = self;
    ns_tensor *z = embed_views(model, tape, batch);
    if (batch->micro_steps == 1)
        ns_contrast_deposit(&model->contrast, tape, batch, z);
    ns_contrast_loss(&model->contrast, tape, batch, z);
}

ns_status ns_simclr_encode(ns_run *run, const ns_image_set *images,
                           const ns_encoder_settings *settings, ns_encoding *out, ns_error *err)
{
    const ns_context *context = run->context;
    ns_arena memory = ns_device_arena(context->backend);
    simclr model = {ns_simclr_declare(images, settings),
                    ns_feed_of_images(images, &memory),
                    settings->views,
                    {context->device, settings->temperature, .memory = &memory}};
    ns_phase phase = {.plan = plan, .prepass = prepass, .loss = loss};
    ns_status status =
        ns_train_encoder(run, &model.net, settings, images->count, phase, &model, out, err);
    if (status == NS_OK)
        out->embeddings =
            ns_net_infer(&model.net, model.net.count, (ns_net_head){0}, context, images);
    ns_net_free(&model.net);
    ns_arena_free(&memory);
    return status;
}
