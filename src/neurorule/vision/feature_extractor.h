/* Finds a scene's entities and their features in its image, through Mask2Former. */
#ifndef NS_NEURORULE_VISION_FEATURE_EXTRACTOR_H
#define NS_NEURORULE_VISION_FEATURE_EXTRACTOR_H

#include "neurorule/view.h"
#include "neurorule/vision/settings.h"
#include "vision/image_loader.h"
#include "vision/mask2former/mask2former.h"

/* What a model file says of its vision. */
typedef struct {
    ns_mask2former_sizes mask2former;
    int32_t things;   /* the classes from this one on are stuff */
    int32_t panoptic; /* it learned from masks, and not from boxes */
    int32_t regions;  /* entities are given, and their features are the mean over their regions */
    ns_sample_levels levels; /* as measured; none for 8 bits, or where data.levels gives them */
} ns_feature_extractor_sizes;

typedef struct {
    const ns_vision_settings *settings;
    ns_feature_extractor_sizes sizes;
    ns_mask2former *mask2former;
    ns_sample_levels levels; /* in effect */
    ns_image_loader *images;
    ns_tensor class_texts;
    ns_tensor *class_bias; /* NULL, or it rules held-out classes out */
    ns_tape tape;          /* for inference, once there is a back end */
} ns_feature_extractor;

/* Declares the parameters. The settings must outlive it. Freeing accepts NULL. */
ns_feature_extractor *ns_feature_extractor_new(ns_params *params,
                                               const ns_vision_settings *settings,
                                               ns_feature_extractor_sizes sizes);
void ns_feature_extractor_free(ns_feature_extractor *extractor);

/* The batch size outside training. */
int ns_feature_extractor_batch(const ns_feature_extractor *extractor);

/* Without stochastic depth. With `open_vocabulary`, held-out classes take part. */
ns_mask2former_call ns_feature_extractor_call(ns_feature_extractor *extractor,
                                              const uint8_t *pixels, int count,
                                              bool open_vocabulary);

/* Gives scenes[count] their detected entities; or with given regions, features for the annotated.
 * Those last until the next call. `next` is as for ns_image_loader_take. */
ns_status ns_feature_extractor_forward(ns_feature_extractor *extractor, ns_scene *scenes, int count,
                                       ns_image_request next, bool open_vocabulary, ns_error *err);

#endif
