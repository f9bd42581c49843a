/* Mask2Former's sizes, from a config or a pretrained folder. */
#ifndef NS_VISION_MASK2FORMER_SIZES_H
#define NS_VISION_MASK2FORMER_SIZES_H

#include "core/config.h"
#include "vision/mask2former/pixel_decoder.h"

typedef struct {
    ns_swin_sizes swin;
    int32_t width, heads, queries;
    ns_decoder_sizes pixel_decoder, decoder;
    int32_t classes;
    int32_t text; /* the length of the vectors that classes are compared with, or 0 */
} ns_mask2former_sizes;

extern const ns_key ns_mask2former_keys[];

/* The folder vision.weights, or "". */
const char *ns_mask2former_weights(const ns_config *config);

/* From the keys, and from config.json if there is a folder vision.weights. Without the classes. */
ns_status ns_mask2former_sizes_from(ns_mask2former_sizes *sizes, const ns_config *config,
                                    ns_error *err);

/* What a pretrained folder holds, by the model_type of its config.json. */
typedef enum { NS_HOLDS_UNKNOWN = -1, NS_HOLDS_MASK2FORMER, NS_HOLDS_SWIN } ns_pretrained_contents;
#define NS_PRETRAINED_CONTENTS_NAMES "mask2former or swin"

ns_status ns_mask2former_identify(ns_pretrained_contents *contents, const char *folder,
                                  ns_error *err);

/* Bad input, with the cause alone, if no such model can be built. */
ns_status ns_mask2former_check_sizes(const ns_mask2former_sizes *sizes, ns_error *err);

#endif
