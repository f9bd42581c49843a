/* All that a NeuroRule config names, read and checked, with what training needs to know of it. */
#ifndef NS_NEURORULE_TASK_H
#define NS_NEURORULE_TASK_H

#include "data/digest.h"
#include "neurorule/settings.h"
#include "neurorule/templates.h"

/* A training scene whose view has a relation; or with vision, an entity. */
typedef struct {
    int32_t scene, entities, triplets;
    int32_t pairs; /* rows, or at most so many if it is pruned */
} ns_scene_example;

typedef struct {
    const ns_config *config; /* to blame a key in an error */
    ns_neurorule_settings settings;
    ns_scenes scenes;
    ns_open_vocabulary open;
    ns_earlier_run earlier;
    ns_template_plan rules;
    ns_labelling labelling;
    float *predicate_weights; /* [P], of present triplets */
    ns_scene_example *examples;
    int64_t example_count;
    int64_t pairs, triplets, *triplets_of;        /* in those views; the last by predicate */
    int64_t self_relations, undetected_relations; /* which they lack, held-out names aside */
    int32_t *mirror;                              /* as in ns_view; NULL without train.mirror */
    ns_model_sizes sizes;
    bool has_vision;
    ns_feature_extractor_sizes extractor_sizes; /* once it is ready */
    uint64_t weights_hash;                      /* of vision.weights, or of train.init */
    uint64_t masks_hash;                        /* of the masks that only scores read */
} ns_neurorule_task;

/* Collective. The config must outlive the task unchanged, and the task must not move. Free it on
 * failure too. Unless it `trains`, it needs neither rules.file nor train.init. */
ns_status ns_neurorule_task_load(ns_neurorule_task *task, const ns_config *config, bool trains,
                                 ns_comm *host, ns_error *err);
void ns_neurorule_task_free(ns_neurorule_task *task);

/* The same, to train, with NS_DATA_OUTLINE. Such a task has no digest. */
ns_status ns_neurorule_task_outline(ns_neurorule_task *task, const ns_config *config, ns_comm *host,
                                    ns_error *err);

/* Collective. Before training: checks pretrained weights, and finds the vision model's sizes. */
ns_status ns_neurorule_task_ready(ns_neurorule_task *task, ns_comm *host, ns_error *err);

/* Of all that training reads but pretrained weights; in the first edition, images aside too. */
uint64_t ns_neurorule_task_fingerprint(const ns_neurorule_task *task);

/* Not collective. The same before and after ns_neurorule_task_ready. The caller frees it. */
ns_data_digest ns_neurorule_task_digest(const ns_neurorule_task *task);

/* An example's scene, without held-out names. */
void ns_neurorule_task_view(const ns_neurorule_task *task, int64_t example, ns_view *view);

#endif
