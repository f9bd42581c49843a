#include "api/caller_image.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"

ns_status ns_image_from_caller(ns_image *image, const nesy_image *given, ns_error *err)
{
    *image = (ns_image){given->width, given->height, given->channels, .orientation = 1};
    if (!given->data)
        return ns_fail(err, NS_BAD_INPUT, "its data is NULL");
    if (given->type != NESY_UINT8 && given->type != NESY_UINT16)
        return ns_fail(err, NS_BAD_INPUT,
                       "the model takes pixels, which are NESY_UINT8 or NESY_UINT16");
    if (given->height < 1 || given->width < 1 || (given->channels != 1 && given->channels != 3))
        return ns_fail(err, NS_BAD_INPUT,
                       "is %d x %d x %d; expected height x width x channels, with 1 or 3 channels",
                       given->height, given->width, given->channels);
    int64_t pixels = (int64_t)given->height * given->width;
    if (pixels > NS_MAX_PIXELS)
        return ns_fail(err, NS_BAD_INPUT, "has " NS_TOO_MANY_PIXELS);
    bool deep = given->type == NESY_UINT16;
    image->pixels = ns_duplicate(given->data, pixels * given->channels, deep ? 2 : 1);
    ns_image_take_samples(image, false, deep);
    return NS_OK;
}

ns_status ns_check_finite(const float *values, int count, ns_error *err)
{
    for (int at = 0; at < count; at++) {
        if (!isfinite(values[at]))
            return ns_fail(err, NS_BAD_INPUT, "feature %d is not finite", at);
    }
    return NS_OK;
}

ns_status ns_vector_from_caller(float *vector, int length, const nesy_image *given, ns_error *err)
{
    if (!given->data)
        return ns_fail(err, NS_BAD_INPUT, "its data is NULL");
    if (given->type != NESY_FLOAT32 || given->height != 1 || given->width != 1 ||
        given->channels != length)
        return ns_fail(err, NS_BAD_INPUT,
                       "the model takes feature vectors, which are 1 x 1 x %d of NESY_FLOAT32",
                       length);
    memcpy(vector, given->data, (size_t)length * sizeof *vector);
    return ns_check_finite(vector, length, err);
}
