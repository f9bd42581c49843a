/* Mask2Former (Cheng et al., CVPR 2022) on a Swin backbone. Its parameters have the names that
 * transformers gives them, but for those that it packs together. */
#ifndef NS_VISION_MASK2FORMER_MASK2FORMER_H
#define NS_VISION_MASK2FORMER_MASK2FORMER_H

#include "vision/mask2former/sizes.h"
#include "vision/mask2former/transformer_decoder.h"

#define NS_BACKBONE_PREFIX "model.pixel_level_module.encoder."

typedef struct {
    ns_mask2former_sizes sizes;
    ns_params *params;
    int first, backbone_end, end; /* places among those */
    ns_swin swin;
    ns_pixel_decoder pixel_decoder;
    ns_transformer_decoder decoder;
    ns_dense classifier;
} ns_mask2former;

/* The caller frees it. */
ns_mask2former *ns_mask2former_declare(ns_params *params, ns_mask2former_sizes sizes);

typedef struct {
    ns_swin_input input;
    bool frozen_backbone;
    bool features_only;    /* leaves the queries out */
    ns_tensor *texts;      /* [classes][text], of length 1 */
    ns_tensor *class_bias; /* NULL, or a constant for the real classes' logits */
} ns_mask2former_call;

typedef struct {
    ns_tensor *features; /* images */
    ns_queries queries;
    ns_tensor *logits; /* a row for each of the queries'; the last class is "no object" */
} ns_mask2former_output;

ns_mask2former_output ns_mask2former_forward(const ns_mask2former *model, ns_tape *tape,
                                             const ns_mask2former_call *call);

/* The last prediction's mask logits for one image, [queries][pixels of the features]. */
float *ns_mask_logits(ns_tape *tape, const ns_mask2former_output *output, int image);

#endif
