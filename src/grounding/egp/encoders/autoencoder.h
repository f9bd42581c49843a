/* Convolutional autoencoders with the mean squared error (the EGP paper's Appendix B.5): that of
 * N2D (McConville et al., 2019), and EGP*'s two, which here see the object's crop and not the
 * image. */
#ifndef NS_GROUNDING_EGP_ENCODERS_AUTOENCODER_H
#define NS_GROUNDING_EGP_ENCODERS_AUTOENCODER_H

#include "grounding/egp/encoders/encoding.h"

ns_encoder_declare ns_autoencoder_declare;
ns_encoder_run ns_autoencode;

/* Of each channel's sorted values. Their squared error is the Wasserstein distance between two
 * histograms, and says nothing of where a pixel lies. */
ns_encoder_declare ns_colour_declare;
ns_encoder_run ns_colour_encode;

/* Of grey images. */
ns_encoder_declare ns_shape_declare;
ns_encoder_run ns_shape_encode;

#endif
