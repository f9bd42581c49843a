/* The encoders that a proxy can have. To add one, give it an id, a name and a row of the table. */
#ifndef NS_GROUNDING_EGP_ENCODERS_ENCODERS_H
#define NS_GROUNDING_EGP_ENCODERS_ENCODERS_H

#include "grounding/egp/encoders/encoding.h"

typedef enum {
    NS_ENCODER_N2D,
    NS_ENCODER_PLAIN,
    NS_ENCODER_SIMCLR,
    NS_ENCODER_COLOUR,
    NS_ENCODER_SHAPE,
    NS_ENCODER_RESNET,
    NS_ENCODER_SPLIT, /* the only one with several heads */
    NS_ENCODERS,
    NS_ENCODER_COLOUR_SHAPE = NS_ENCODERS /* only as a choice: EGP*'s pair of encoders */
} ns_encoder_id;
#define NS_ENCODER_NAMES "n2d, autoencoder, simclr, colour, shape, resnet, split, colour-shape"

typedef struct {
    const char *name, *job;
    ns_encoder_declare *declare; /* NULL if it is pretrained */
    ns_encoder_run *run;
    bool without_umap;
} ns_encoder;

extern const ns_encoder ns_encoders[NS_ENCODERS];

#endif
