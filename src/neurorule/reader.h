/* Runs a model over scenes without learning, and brings the results to the host. */
#ifndef NS_NEURORULE_READER_H
#define NS_NEURORULE_READER_H

#include "neurorule/forward.h"
#include "neurorule/reading.h"

#define NS_MOST_VIEWS 64

typedef struct {
    ns_scene_model *model;
    ns_tape tape;
    ns_arena memory;
    /* Of the last call. */
    ns_thoughts thoughts;
    ns_scene_reading readings[NS_MOST_VIEWS];
} ns_reader;

/* Soft rules are read at rules.last_temperature. */
ns_reader *ns_reader_new(ns_scene_model *model);
/* Accepts NULL. */
void ns_reader_free(ns_reader *reader);

ns_pass ns_pass_for_task(const ns_scene_model *model, ns_model_part rules, bool open);

/* Without rules, a reading has no truth and no conclusions. */
void ns_reader_read(ns_reader *reader, const ns_view *views, int count, ns_pass pass);

/* A tensor of the last call; the copy lasts until the next. */
float *ns_reader_fetch(ns_reader *reader, const ns_tensor *tensor);

/* A rank's share of a split, a few scenes at a time. */
typedef struct {
    const ns_scenes *scenes;
    ns_split_id split;
    ns_view_kind kind;
    ns_held_out hidden;
    int64_t done;
    int count;
    int32_t indices[NS_MOST_VIEWS];
    ns_view views[NS_MOST_VIEWS];
} ns_walk;

/* Over the entities that the model's task gives, hiding none. The caller frees it. */
ns_walk *ns_walk_new(const ns_scene_model *model, const ns_scenes *scenes, ns_split_id split);

/* False when no scene is left. Not collective. */
bool ns_walk_on(ns_walk *walk, const ns_comm *host);

#endif
