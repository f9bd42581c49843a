/* The model's inputs and labels for views of scenes, on the tape. */
#ifndef NS_NEURORULE_BATCH_H
#define NS_NEURORULE_BATCH_H

#include "neurorule/pairs.h"
#include "tensor/tape.h"

#define NS_BOX_INPUTS 10
#define NS_GEOMETRY_INPUTS 21

/* How many numbers the data gives beside class and box. Planted scenes alone have evidence. */
typedef struct {
    int features; /* of an entity */
    int evidence; /* of a pair */
} ns_feature_sizes;

static inline ns_feature_sizes ns_feature_sizes_of(const ns_scenes *scenes)
{
    return (ns_feature_sizes){scenes->feature_size,
                              scenes->has_evidence ? scenes->vocabulary.predicates.count : 0};
}

/* The same for entities from annotations, detections or vision. Arrays are on the device. */
typedef struct {
    ns_scene_layout layout;
    const ns_scene_pairs *kept; /* host, for each view */
    const int32_t *classes;     /* [entities] */
    ns_tensor *entities;        /* [entities][NS_BOX_INPUTS + features] */
    ns_tensor *pairs;           /* [pairs][NS_GEOMETRY_INPUTS + evidence] */
    const uint8_t *labels;      /* [pairs][predicates]; NULL outside training */
    const float *pair_weights;  /* [pairs]; likewise */
} ns_scene_batch;

/* If the views have no entity at all, the batch has one, whose class is NS_PADDING: every rank then
 * still runs the same ops. Chains need `with_paths`. */
ns_scene_batch ns_load_scenes(ns_tape *tape, const ns_view *views, int count,
                              ns_feature_sizes given, ns_pruning pruning, bool with_paths);

typedef struct {
    int predicates;
    uint8_t unannotated; /* the label of what is not annotated */
    int scene_triplets;  /* a scene with more weighs as much as one with so many; 0 for no limit */
} ns_labelling;

static inline float ns_scene_weight(const ns_labelling *labelling, int triplets)
{
    int limit = labelling->scene_triplets;
    return limit > 0 && triplets > limit ? (float)limit / (float)triplets : 1;
}

/* Fills the host's labels[kept pairs][predicates], and returns the scene's weight. Held-out
 * predicates are ignored, and so is a view without any relation. */
float ns_label_scene(const ns_view *view, const ns_scene_pairs *kept, const ns_labelling *labelling,
                     uint8_t *labels);

/* Adds those labels and weights. */
void ns_label_scenes(ns_tape *tape, ns_scene_batch *batch, const ns_view *views, int count,
                     const ns_labelling *labelling);

/* Keys the tape's dropout by pair, from the step's key and each view's global example. */
void ns_set_dropout_keys(ns_tape *tape, const ns_scene_batch *batch, int count,
                         const int32_t *examples, uint64_t step_key);

#endif
