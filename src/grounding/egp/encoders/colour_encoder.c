/* EGP*'s colour encoder: an autoencoder of each channel's sorted values. Their squared error is the
 * Wasserstein distance between two histograms, and says nothing of where a pixel lies. */
#include "grounding/egp/encoders/encoders.h"

ns_net ns_colour_declare(const ns_image_set *like, const ns_encoder_settings *settings)
{
    ns_image_set drawn = ns_object_crop_shape(like, NS_CROP_SORTED, settings->cutout);
    return ns_autoencoder_declare(&drawn, settings);
}

ns_status ns_colour_encode(ns_run *run, const ns_image_set *images,
                           const ns_encoder_settings *settings, ns_encoding *out, ns_error *err)
{
    return ns_autoencode_crop(run, images, NS_CROP_SORTED, settings, out, err);
}
