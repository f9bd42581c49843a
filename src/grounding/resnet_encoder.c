/* A pretrained ResNet's features, as they are. Nothing is trained. */
#include "grounding/encoders.h"
#include "vision/resnet.h"

static ns_tensor *embed(ns_tape *tape, ns_tensor *pictures, const void *resnet)
{
    return ns_resnet_features(resnet, tape, pictures);
}

ns_status ns_resnet_encode(ns_run *run, const ns_pictures *pictures,
                           const ns_encoder_settings *settings, ns_encoding *out, ns_error *err)
{
    *out = (ns_encoding){0};
    const ns_context *context = run->context;
    ns_resnet_kind kind = NS_NO_RESNET;
    NS_TRY(ns_comm_agree(context->host, ns_resnet_identify(&kind, settings->weights, err), err));
    ns_params params = {0};
    ns_resnet resnet = ns_resnet_declare(&params, kind);
    ns_params_build(&params, context->backend, 0);
    ns_status status = ns_comm_agree(
        context->host, ns_resnet_load(&resnet, context->backend, settings->weights, err), err);
    out->dims = resnet.features;
    if (status == NS_OK)
        out->embeddings =
            ns_infer((ns_net_head){embed, &resnet}, resnet.features, context, pictures);
    ns_params_free(&params);
    return status;
}
