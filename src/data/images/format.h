/* The formats of grounding data. */
#ifndef NS_DATA_IMAGES_FORMAT_H
#define NS_DATA_IMAGES_FORMAT_H

#include "core/config.h"

#define NS_FORMAT_NAMES "mnist, manifest, kandinsky, objectmath, voc, facades"

typedef enum {
    NS_MNIST_FORMAT,
    NS_MANIFEST_FORMAT,
    NS_KANDINSKY_FORMAT,
    NS_OBJECTMATH_FORMAT,
    NS_VOC_FORMAT,
    NS_FACADES_FORMAT,
    NS_FORMATS
} ns_format_id;

static inline ns_format_id ns_data_format(const ns_config *config)
{
    return (ns_format_id)ns_config_choice(config, "data.format");
}

#endif
