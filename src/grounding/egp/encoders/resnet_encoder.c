/* A pretrained ResNet's features, as they are. Nothing is trained. */
#include "grounding/egp/encoders/encoders.h"
#include "vision/backbones/backbone_files.h"
#include "vision/backbones/frozen_backbone.h"

ns_status ns_resnet_encode(ns_run *run, const ns_image_set *images,
                           const ns_encoder_settings *settings, ns_encoding *out, ns_error *err)
{
    *out = (ns_encoding){0};
    const ns_context *context = run->context;
    ns_resnet_kind kind = NS_NO_RESNET;
    NS_TRY(ns_comm_agree(context->host, ns_resnet_identify(&kind, settings->weights, err), err));
    ns_backbone_spec spec = ns_plain_resnet(kind);
    ns_frozen_backbone frozen_backbone = {0};
    ns_frozen_backbone_open(&frozen_backbone, &spec, (ns_extent){images->height, images->width},
                            context->backend);
    ns_status status = ns_comm_agree(
        context->host,
        ns_backbone_load(&frozen_backbone.backbone, context->backend, settings->weights, err), err);
    out->dims = frozen_backbone.backbone.features;
    if (status == NS_OK)
        out->embeddings = (void *)ns_extract_features(&frozen_backbone, context, images).pixels;
    ns_frozen_backbone_close(&frozen_backbone);
    return status;
}
