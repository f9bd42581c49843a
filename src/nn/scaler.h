/* Standardises each column of feature vectors. Its statistics are fixed parameters of the model. */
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

ns_tensor *ns_scaler_apply(ns_scaler scaler, ns_tape *tape, ns_tensor *x);

#endif
