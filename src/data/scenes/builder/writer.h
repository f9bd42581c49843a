/* The scene in hand while a draft is written. */
#ifndef NS_DATA_SCENES_BUILDER_WRITER_H
#define NS_DATA_SCENES_BUILDER_WRITER_H

#include "data/scenes/builder/builder.h"

/* The items of image i are items[starts[i]..starts[i + 1]), in their files' order. */
typedef struct {
    int32_t *starts, *items;
} ns_image_grouping;

/* The annotated or the detected entities of the scene in hand. */
typedef struct {
    int count, cut;
    ns_entity *list;                  /* [count + cut] */
    int32_t origins[NS_MAX_ENTITIES]; /* in the draft */
    float *features;
} ns_chosen_set;

typedef struct {
    ns_scene_builder *builder;
    int max_entities, max_detections;
    ns_image_grouping entities, detections, regions, relations;
    int32_t *places; /* [annotated entities] in their scenes' lists, or −1 */
    const ns_raw_image *image;
    ns_chosen_set annotated, detected;
    int relation_count, lost_count;
    ns_relation *scene_relations;
} ns_scene_writer;

void ns_note_entity(ns_scene_builder *builder, ns_diagnostic kind, const ns_entity *entity);

/* Returns whether the box reached outside. */
bool ns_clip_box(float box[4], const ns_raw_image *image, bool to_last_pixel);

/* Fills the features of both chosen sets, once the detections are matched. */
ns_status ns_gather_features(ns_scene_writer *b, int32_t image, ns_error *err);

#endif
