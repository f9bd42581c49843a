/* A scene-graph data set once it is loaded (load.h): its scenes, and their masks. */
#ifndef NS_DATA_SCENES_SCENES_H
#define NS_DATA_SCENES_SCENES_H

#include "comm/comm.h"
#include "core/config.h"
#include "data/scenes/vocabulary.h"
#include "data/split_id.h"
#include "io/images/levels.h"
#include "io/json.h"

#define NS_MAX_ENTITIES 1024

typedef struct {
    float box[4];     /* x1, y1, x2, y2 in pixels, inside the image */
    int32_t category; /* among the vocabulary's classes */
    float score;      /* 1 for an annotation */
    int32_t segment;  /* its id in the panoptic PNG; 0 without a mask */
    int32_t crowd;
    int32_t match; /* a detection's annotated entity (IoU ≥ 0.5, any class, one to one), or −1 */
} ns_entity;

typedef struct {
    int count;
    const ns_entity *list;
    const float *features;   /* [count][feature_size] of the data set */
    const char *panoptic;    /* the PNG's path; "" without masks */
    const int32_t *segments; /* or in its place each pixel's segment, [height][width] */
} ns_entities;

/* Between annotated entities, by their places. Subject and object may be the same. */
typedef struct {
    int32_t subject, object, predicate;
    int32_t repeats; /* how often it was annotated: at least 1 */
} ns_relation;

/* A view into its data set. */
typedef struct {
    const char *id;    /* as the annotations name the image */
    const char *image; /* the file's path, which need not exist; "" if unknown */
    int width, height;
    ns_entities annotated;
    ns_entities detected; /* by falling score; none without data.detections */
    int relation_count;
    const ns_relation *relations; /* distinct, by ascending subject, object, predicate */
    const float
        *evidence; /* [annotated][annotated][predicates] logits of a generated scene; or NULL */
    /* What no model is shown, and scores count as missed. Cut entities follow the annotated in
     * their list. Lost relations follow the others; their ends may be cut entities, and an end or
     * a predicate that does not exist is −1. */
    int cut_count, lost_count;
    const ns_image *decoded; /* in place of the file; or NULL */
    const int32_t *dropped;  /* counts by kind, as in diagnostics.h; or NULL */
} ns_scene;

typedef struct {
    ns_scene_vocabulary vocabulary;
    int feature_size; /* 0: entities have only class and box */
    int stuff;        /* how many of the last classes have one entity in an image, such as sky */
    bool has_detections, has_masks, has_evidence;
    int64_t counts[NS_SPLITS]; /* NS_TRAIN, NS_VALIDATION and NS_TEST; the others are 0 */
    /* Held-out scenes whose image files were skipped. They follow the counted ones, to be missed.
     */
    int64_t unseen[NS_SPLITS];
    /* [counts] hashes that are equal for one image; NS_ANONYMOUS where nothing tells. */
    uint64_t *contents[NS_SPLITS];
    uint64_t fingerprint;       /* of the content and the splits, not of paths, times or pixels */
    uint64_t pixels[NS_SPLITS]; /* of the images and masks, with vision */
    ns_sample_levels levels;    /* likewise: what keeps the contrast of 16-bit images */
    double left_out;            /* for each scene here, how many more an outline has not drawn */
    struct ns_scene_store *store;
} ns_scenes;

void ns_scenes_free(ns_scenes *scenes);

/* In constant time. */
ns_scene ns_scene_at(const ns_scenes *scenes, ns_split_id split, int64_t index);

/* (*places)[height][width]: the place in the list of each pixel's entity, or −1. The entities must
 * have masks, of that size. The caller frees *places, which is NULL on failure. */
ns_status ns_entities_mask(const ns_entities *entities, int width, int height, int32_t **places,
                           ns_error *err);

/* Not collective. Decodes every PNG and adds what is wrong to the diagnostics; fails on faults. */
ns_status ns_scenes_check_masks(ns_scenes *scenes, ns_error *err);

#endif
