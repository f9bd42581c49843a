/* Finds a scene's entities and their features in its picture, through Mask2Former. */
#ifndef NS_NEURORULE_VISION_FEATURE_EXTRACTOR_H
#define NS_NEURORULE_VISION_FEATURE_EXTRACTOR_H

#include "neurorule/view.h"
#include "vision/image_loader.h"
#include "vision/mask2former/mask2former.h"

/* What a model file says of its vision. */
typedef struct {
    ns_segmenter_sizes segmenter;
    int32_t things;   /* the classes from this one on are stuff */
    int32_t panoptic; /* it learned from masks, and not from boxes */
    int32_t regions;  /* entities are given, and their features are the mean over their regions */
    ns_sample_levels levels; /* as measured; none for 8 bits, or where data.levels gives them */
} ns_eye_sizes;

typedef struct {
    const ns_config *config;
    ns_eye_sizes sizes;
    ns_segmenter *segmenter;
    ns_extent size;          /* to which pictures are stretched */
    ns_sample_levels levels; /* in effect */
    ns_photos *photos;
    ns_tensor class_texts;
    ns_tensor *class_bias; /* NULL, or it rules held-out classes out */
    ns_tape tape;          /* for inference, once there is a back end */
} ns_eye;

extern const ns_key ns_eye_keys[];

bool ns_has_vision(const ns_config *config);
ns_status ns_check_eye_keys(const ns_config *config, ns_error *err);

/* Declares the parameters. Freeing accepts NULL. */
ns_eye *ns_eye_new(ns_params *params, const ns_config *config, ns_eye_sizes sizes);
void ns_eye_free(ns_eye *eye);

/* How many pictures to see at once outside training. */
int ns_eye_room(const ns_eye *eye);

/* Without stochastic depth. With `open`, held-out classes take part. */
ns_segmenter_call ns_eye_call(ns_eye *eye, const uint8_t *pixels, int count, bool open);

/* Gives scenes[count] their detected entities; or with given regions, features for the annotated.
 * Those last until the next call. `next` is as for ns_photos_take. */
ns_status ns_eye_see(ns_eye *eye, ns_scene *scenes, int count, ns_photo_order next, bool open,
                     ns_error *err);

#endif
