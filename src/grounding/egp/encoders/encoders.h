/* The encoders that a proxy can have. Each is one file and one row of the table. */
#ifndef NS_GROUNDING_EGP_ENCODERS_ENCODERS_H
#define NS_GROUNDING_EGP_ENCODERS_ENCODERS_H

#include "grounding/egp/encoders/encoding.h"
#include "grounding/egp/encoders/object_crop.h"

typedef enum {
    NS_ENCODER_N2D,
    NS_ENCODER_PLAIN,
    NS_ENCODER_SIMCLR,
    NS_ENCODER_COLOUR,
    NS_ENCODER_SHAPE,
    NS_ENCODER_RESNET,
    NS_ENCODER_SPLIT, /* the only one with several heads */
    NS_ENCODERS
} ns_encoder_id;

#define NS_ENCODER_NAMES "n2d, autoencoder, simclr, colour, shape, resnet, split"

typedef struct {
    const char *name, *job;
    ns_encoder_declare *declare; /* NULL if it is pretrained */
    ns_encoder_run *run;
    bool without_umap;
} ns_encoder;

extern const ns_encoder ns_encoders[NS_ENCODERS];

ns_encoder_declare ns_autoencoder_declare, ns_simclr_declare, ns_colour_declare, ns_shape_declare,
    ns_split_declare;
ns_encoder_run ns_autoencode, ns_simclr_encode, ns_colour_encode, ns_shape_encode, ns_resnet_encode,
    ns_split_encode;

/* The autoencoder on redrawn images. These are much alike, and a sigmoid would saturate before it
 * learns how they differ, so the decoder's output is added to the mean image instead. */
ns_status ns_autoencode_crop(ns_run *run, const ns_image_set *images, ns_crop_style style,
                             const ns_encoder_settings *settings, ns_encoding *out, ns_error *err);

#endif
