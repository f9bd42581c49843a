/* The proxy's encoder: a convolutional autoencoder trained without labels. */
#ifndef NS_GROUNDING_AUTOENCODER_H
#define NS_GROUNDING_AUTOENCODER_H

#include "nn/net.h"
#include "train/loop.h"

typedef struct {
    const ns_int_table *channels;
    int dims;
    float rate;
    ns_loop_settings loop;
    uint64_t key;
} ns_autoencoder_settings;

typedef struct {
    float *embeddings;  /* [pictures][dims]; the caller frees them */
    double error_share; /* the last epoch's squared error over that of the mean picture */
    ns_job_result training;
} ns_encoding;

/* Encoder and mirrored decoder, declared but not built. */
ns_net ns_autoencoder_declare(const ns_pictures *like, const ns_autoencoder_settings *settings);

/* Collective. Trains on the pictures, then embeds them. */
ns_status ns_autoencode(ns_run *run, const ns_pictures *pictures,
                        const ns_autoencoder_settings *settings, ns_encoding *out, ns_error *err);

#endif
