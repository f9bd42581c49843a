/* A grounding task: its settings, its knowledge, its data and the classifier's shape. */
#ifndef NS_GROUNDING_TASK_H
#define NS_GROUNDING_TASK_H

#include "data/depth.h"
#include "data/digest.h"
#include "grounding/classifier.h"
#include "grounding/config.h"
#include "grounding/egp/proxy_plan.h"
#include "logic/parts/relaxation.h"

/* It must not move once it is loaded. */
typedef struct {
    ns_grounding_settings settings;
    ns_knowledge knowledge;
    /* For the search, if the knowledge has no diagram. If it covers nothing, that is skipped. */
    ns_relaxation relaxation;
    int32_t *relaxed_labels; /* of the training split */
    bool search_skipped;
    ns_dataset dataset;
    ns_classifier classifier;           /* declared, not yet built */
    ns_proxy_plan plan;                 /* empty until ns_grounding_prepare, and without proxies */
    ns_frozen_backbone frozen_backbone; /* model.pretrained, once features are extracted */
    uint64_t backbone_digest; /* 0 until ns_grounding_task_ready, and without model.pretrained */
    uint64_t resnet_digest;   /* likewise, of model.weights and egp.proxy.weights */
    ns_safetensors *init;     /* train.init's model, from ns_grounding_task_ready on; or NULL */
    ns_interner supervised;   /* the images whose concept labels the model learns, by their ids */
} ns_grounding_task;

/* Collective. The config must outlive the task. Free it on failure too. */
ns_status ns_grounding_task_load(ns_grounding_task *task, const ns_config *config, ns_comm *host,
                                 ns_error *err);
ns_status ns_grounding_task_load_to_depth(ns_grounding_task *task, const ns_config *config,
                                          ns_data_depth depth, ns_comm *host, ns_error *err);

/* Not collective, before training. Checks the pretrained folders and train.init, and withholds some
 * concept labels. */
ns_status ns_grounding_task_ready(ns_grounding_task *task, ns_error *err);

/* Collective, before training. With model.pretrained, gives the splits their features: all of them
 * if it is frozen, and else the training split. */
ns_status ns_grounding_task_extract_features(ns_grounding_task *task, const ns_context *context,
                                             ns_error *err);

/* Collective. Builds the classifier from a run's model, ready to read the splits first..end − 1. */
ns_status ns_grounding_task_load_model(ns_grounding_task *task, const ns_context *context,
                                       const ns_safetensors *file, ns_split_id first,
                                       ns_split_id end, ns_error *err);

/* The task as the search sees it: with any relaxation in place of the knowledge. It borrows all. */
ns_grounding_task ns_searched_task(const ns_grounding_task *task);

void ns_grounding_task_free(ns_grounding_task *task);

/* Its `training` is of all that training sees: its images, labels and concept labels, those of
 * validation, and the weights of model.pretrained and train.init. With those two it is 0 until
 * ns_grounding_task_ready. */
ns_data_digest ns_grounding_task_digest(const ns_grounding_task *task);

#endif
