/* What the proxies' encoders share. Each trains on images without labels, then embeds them. */
#ifndef NS_GROUNDING_EGP_ENCODERS_ENCODING_H
#define NS_GROUNDING_EGP_ENCODERS_ENCODING_H

#include "nn/net.h"
#include "train/loop.h"

typedef enum { NS_LOSS_PIXELS, NS_LOSS_HISTOGRAM, NS_LOSS_BOTH } ns_split_loss;
#define NS_SPLIT_LOSS_NAMES "pixels, histogram, both"

typedef struct {
    const char *job; /* owns its checkpoint sections */
    const ns_int_table *channels;
    int dims, heads; /* it embeds an image as so many vectors of so many numbers */
    float lr;
    ns_loop_settings loop;
    uint64_t key;
    int cutout; /* the side to which objects are cropped (object_crop.h); 0 for whole images */
    const char *weights; /* ResNet only: its folder */
    /* SimCLR only */
    ns_augmentation views;
    float temperature;
    /* The split-latent autoencoder only */
    ns_split_loss loss;
    bool recolour;
    float adversary_weight, adversary_lr;
} ns_encoder_settings;

typedef struct {
    ns_image_set embeddings; /* [images][heads][dims]; the caller frees them */
    double error_share;      /* the last epoch's squared error over that of the mean image, or 0 */
    ns_job_result training;
} ns_encoding;

/* Its layers for such images, declared but not built. */
typedef ns_net ns_encoder_declare(const ns_image_set *like, const ns_encoder_settings *settings);

/* Collective. *out is valid on failure too. */
typedef ns_status ns_encoder_run(ns_run *run, const ns_image_set *images,
                                 const ns_encoder_settings *settings, ns_encoding *out,
                                 ns_error *err);

/* A net of the convolutions alone. */
ns_net ns_trunk_declare(const ns_image_set *like, const ns_encoder_settings *settings);

/* After a trunk and a linear layer, adds layers that lead back to an image. The last is linear. */
void ns_add_decoder(ns_net *net, const ns_encoder_settings *settings);

typedef struct {
    ns_tensor image;
    double pixel;    /* its mean */
    double variance; /* the mean squared error of always answering with it */
} ns_mean_image;

/* Collective. */
ns_mean_image ns_find_mean_image(ns_comm *host, const ns_image_set *images,
                                 ns_arena *device_memory);

/* Collective. Builds the net and trains it by Adam. The phase brings its hooks and any groups. */
ns_status ns_train_encoder(ns_run *run, ns_net *net, const ns_encoder_settings *settings,
                           int64_t images, ns_phase phase, void *self, ns_encoding *out,
                           ns_error *err);

#endif
