/* EGP*'s shape encoder: an autoencoder of grey pictures. */
#include "grounding/egp/encoders/encoders.h"

ns_net ns_shape_declare(const ns_pictures *like, const ns_encoder_settings *settings)
{
    ns_pictures drawn = ns_redrawn_shape(like, NS_DRAW_GREY, settings->cutout);
    return ns_autoencoder_declare(&drawn, settings);
}

ns_status ns_shape_encode(ns_run *run, const ns_pictures *pictures,
                          const ns_encoder_settings *settings, ns_encoding *out, ns_error *err)
{
    return ns_autoencode_drawing(run, pictures, NS_DRAW_GREY, settings, out, err);
}
