/* Scene-graph data sets. Annotations are converted once to a cache that every rank maps. */
#ifndef NS_DATA_SCENES_H
#define NS_DATA_SCENES_H

#include "comm/comm.h"
#include "core/config.h"
#include "data/dataset.h"

/* Distinct UTF-8 names, numbered from 0. */
typedef struct {
    int count;
    const char *const *names;
} ns_names;

typedef struct {
    ns_names classes, predicates;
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
    const float *features; /* [count][feature_size] of the data set */
    const char *panoptic;  /* the PNG's path; "" without masks */
} ns_entities;

/* Between annotated entities, by their places. Subject and object may be the same. */
typedef struct {
    int32_t subject, object, predicate;
    int32_t repeats; /* how often it was annotated: at least 1 */
} ns_relation;

/* A view into its data set. */
typedef struct {
    const char *id;      /* as the annotations name the image */
    const char *picture; /* the file's path, which need not exist; "" if unknown */
    int width, height;
    ns_entities annotated;
    ns_entities detected; /* by falling score; none without data.detections */
    int relation_count;
    const ns_relation *relations; /* distinct, by ascending subject, object, predicate */
    const float
        *evidence; /* [annotated][annotated][predicates] logits of a generated scene; or NULL */
} ns_scene;

typedef struct {
    ns_scene_vocabulary vocabulary;
    int feature_size; /* 0: entities have only class and box */
    bool has_detections, has_masks, has_evidence;
    int64_t counts[NS_SPLITS]; /* NS_TRAIN, NS_VALIDATION and NS_TEST; the others are 0 */
    uint64_t fingerprint;      /* of the content and the splits, not of paths or times */
    struct ns_scene_store *store;
} ns_scenes;

/* The data.* keys of a NeuroRule config. */
extern const ns_key ns_scene_keys[];

/* Collective. Free it on failure too. */
ns_status ns_scenes_load(ns_scenes *scenes, const ns_config *config, ns_comm *host, ns_error *err);
void ns_scenes_free(ns_scenes *scenes);

/* In constant time. */
ns_scene ns_scene_at(const ns_scenes *scenes, ns_split_id split, int64_t index);

/* The number of a name, or −1. */
int ns_name_number(const ns_names *names, const char *name);

#endif
