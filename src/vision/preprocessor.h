/* How a model's own library prepares an image: preprocessor_config.json, or without that file
 * timm's pretrained_cfg. */
#ifndef NS_VISION_PREPROCESSOR_H
#define NS_VISION_PREPROCESSOR_H

#include "backend/backend.h"
#include "core/error.h"

/* Both come with their defaults. `size` is the crop's if there is one, and may be NULL. */
ns_status ns_preprocessor_read(ns_colour_statistics *colours, ns_extent *size, const char *folder,
                               ns_error *err);

#endif
