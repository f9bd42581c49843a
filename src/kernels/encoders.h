/* Losses that train the proxies' encoders. */
#ifndef NS_KERNELS_ENCODERS_H
#define NS_KERNELS_ENCODERS_H

#include "kernels/kernel.h"

#define NS_ENCODER_KERNELS(X)

#endif
