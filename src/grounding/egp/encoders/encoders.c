#include "grounding/egp/encoders/encoders.h"

const ns_encoder ns_encoders[NS_ENCODERS] = {
    [NS_ENCODER_N2D] = {"n2d", "autoencoder", ns_autoencoder_declare, ns_autoencode, false},
    [NS_ENCODER_PLAIN] = {"autoencoder", "plain-autoencoder", ns_autoencoder_declare, ns_autoencode,
                          true},
    [NS_ENCODER_SIMCLR] = {"simclr", "simclr-encoder", ns_simclr_declare, ns_simclr_encode, false},
    [NS_ENCODER_COLOUR] = {"colour", "colour-encoder", ns_colour_declare, ns_colour_encode, false},
    [NS_ENCODER_SHAPE] = {"shape", "shape-encoder", ns_shape_declare, ns_shape_encode, false},
    [NS_ENCODER_RESNET] = {"resnet", "ResNet", NULL, ns_resnet_encode, false},
    [NS_ENCODER_SPLIT] = {"split", "split-autoencoder", ns_split_declare, ns_split_encode, false},
};
