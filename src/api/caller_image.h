/* An image or a feature vector in the caller's memory. */
#ifndef NS_API_CALLER_IMAGE_H
#define NS_API_CALLER_IMAGE_H

#include "api/nesy.h"
#include "io/images/image.h"

/* A copy, as ns_image_read would give it from a file. The message gives the cause alone. */
ns_status ns_image_from_caller(ns_image *image, const nesy_image *given, ns_error *err);

/* Fills vector[length], likewise. */
ns_status ns_vector_from_caller(float *vector, int length, const nesy_image *given, ns_error *err);

/* Fails unless values[count] are finite. */
ns_status ns_check_finite(const float *values, int count, ns_error *err);

#endif
