/* Standardises feature vectors, or pictures of low contrast. Its statistics are fixed parameters of
 * the model. */
#ifndef NS_NN_SCALER_H
#define NS_NN_SCALER_H

#include "data/images/dataset.h"
#include "nn/params.h"

/* {0} is none, and passes its input on. */
typedef struct {
    ns_tensor *mean, *scale;
} ns_scaler;

/* It changes nothing until it is fitted. */
ns_scaler ns_scaler_declare(ns_params *params, int columns);

/* After the parameters are built. A constant column gets the scale 0. */
void ns_scaler_fit(ns_scaler scaler, ns_backend *backend, const ns_image_set *vectors);

/* Whether the pictures deviate from their mean picture by under an eighth of white. */
bool ns_has_low_contrast(const ns_image_set *images);

/* With a column for each value of a picture: subtracts the mean picture, and brings the deviation
 * from it to 1. All columns get one scale, so that noise in a blank part stays small. */
void ns_scaler_fit_pixels(ns_scaler scaler, ns_backend *backend, const ns_image_set *images);

/* Whether the model file has a scaler. */
bool ns_has_scaler(const ns_safetensors *file);

ns_tensor *ns_scaler_apply(ns_scaler scaler, ns_tape *tape, ns_tensor *x);

#endif
