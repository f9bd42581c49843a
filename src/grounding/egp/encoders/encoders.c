#include "grounding/egp/encoders/encoders.h"

#include "grounding/egp/encoders/autoencoder.h"
#include "grounding/egp/encoders/simclr.h"
#include "grounding/egp/encoders/split_latent.h"
#include "vision/backbones/backbone_files.h"
#include "vision/backbones/frozen_backbone.h"

/* A pretrained ResNet's features, as they are. Nothing is trained. */
static ns_status resnet_encode(ns_run *run, const ns_image_set *images,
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
    if (status == NS_OK)
        out->embeddings = ns_extract_features(&frozen_backbone, context, images);
    ns_frozen_backbone_close(&frozen_backbone);
    return status;
}

const ns_encoder ns_encoders[NS_ENCODERS] = {
    [NS_ENCODER_N2D] = {"n2d", "autoencoder", ns_autoencoder_declare, ns_autoencode, false},
    [NS_ENCODER_PLAIN] = {"autoencoder", "plain-autoencoder", ns_autoencoder_declare, ns_autoencode,
                          true},
    [NS_ENCODER_SIMCLR] = {"simclr", "simclr-encoder", ns_simclr_declare, ns_simclr_encode, false},
    [NS_ENCODER_COLOUR] = {"colour", "colour-encoder", ns_colour_declare, ns_colour_encode, false},
    [NS_ENCODER_SHAPE] = {"shape", "shape-encoder", ns_shape_declare, ns_shape_encode, false},
    [NS_ENCODER_RESNET] = {"resnet", "ResNet", NULL, resnet_encode, false},
    [NS_ENCODER_SPLIT] = {"split", "split-autoencoder", ns_split_declare, ns_split_encode, false},
};
