/* Scene-graph data sets. Annotations are converted once to a cache that every rank maps. */
#ifndef NS_DATA_SCENES_SCENES_H
#define NS_DATA_SCENES_SCENES_H

#include "comm/comm.h"
#include "core/config.h"
#include "core/text_map.h"
#include "data/split_id.h"
#include "io/images/levels.h"
#include "io/json.h"

#define NS_MAX_CLASSES 20000
#define NS_MAX_PREDICATES 1000
#define NS_MAX_ENTITIES 256

typedef struct {
    ns_names classes, predicates;
    ns_names class_ids; /* each class's category_id in detections; none if only names will do */
} ns_scene_vocabulary;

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
    /* Held-out scenes whose images were skipped. They follow the counted ones, to be missed. */
    int64_t unseen[NS_SPLITS];
    /* [counts] hashes that are equal for one image; NS_ANONYMOUS where nothing tells. */
    uint64_t *contents[NS_SPLITS];
    uint64_t fingerprint;       /* of the content and the splits, not of paths, times or pixels */
    uint64_t pixels[NS_SPLITS]; /* of the images and masks, with vision */
    ns_sample_levels levels;    /* likewise: what keeps the contrast of 16-bit images */
    struct ns_scene_store *store;
} ns_scenes;

/* The choices of data.misscaled_boxes. */
enum { NS_MISSCALED_STOP, NS_MISSCALED_SKIP, NS_MISSCALED_KEEP };

/* The data.* keys of a NeuroRule config. Planted scenes also read `seed`, and `vision.model`, where
 * there is such a key, says whether the images count. */
extern const ns_key ns_scene_keys[];

/* Collective. Free it on failure too. The training split is never empty; the others may be. */
ns_status ns_scenes_load(ns_scenes *scenes, const ns_config *config, ns_comm *host, ns_error *err);
void ns_scenes_free(ns_scenes *scenes);

/* In constant time. */
ns_scene ns_scene_at(const ns_scenes *scenes, ns_split_id split, int64_t index);

/* The number of a name, or −1. */
int ns_name_number(const ns_names *names, const char *name);

/* Not collective, and keeps no cache. Reads new scenes into NS_TEST from one file: in the coco
 * format they have annotated entities, in the detections format detected ones. Names outside the
 * vocabulary are dropped and counted. `features` is a .npy with a row for each annotation or
 * detection, or NULL. Of the config, only the limits and the keys for faults count. The
 * scenes are mapped from a temporary file. Free it on failure too. */
ns_status ns_scenes_read_new(ns_scenes *scenes, const char *path, const char *features,
                             const ns_scene_vocabulary *vocabulary, const ns_config *config,
                             ns_error *err);

/* A vocabulary as a small JSON file. Free one that was read, on failure too, and no other. */
ns_status ns_scene_vocabulary_write(const ns_scene_vocabulary *vocabulary, const char *path,
                                    ns_error *err);
ns_status ns_scene_vocabulary_read(ns_scene_vocabulary *vocabulary, const char *path,
                                   ns_error *err);
void ns_scene_vocabulary_free(ns_scene_vocabulary *vocabulary);
/* That file's members, into the object that is open. */
void ns_scene_vocabulary_to_json(ns_json *json, const ns_scene_vocabulary *vocabulary);

/* (*places)[height][width]: the place in the list of each pixel's entity, or −1. The entities must
 * have masks, of that size. The caller frees *places, which is NULL on failure. */
ns_status ns_entities_mask(const ns_entities *entities, int width, int height, int32_t **places,
                           ns_error *err);

/* Not collective. Decodes every PNG and adds what is wrong to the findings; fails on faults. */
ns_status ns_scenes_check_masks(ns_scenes *scenes, ns_error *err);

#endif
