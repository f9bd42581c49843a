/* A grounding task: its knowledge, its data and the classifier's shape. */
#ifndef NS_GROUNDING_TASK_H
#define NS_GROUNDING_TASK_H

#include "grounding/classifier.h"
#include "grounding/proxy_plan.h"
#include "logic/knowledge.h"

typedef struct {
    ns_knowledge knowledge;
    ns_dataset dataset;
    ns_classifier classifier; /* declared, not yet built */
    ns_proxy_plan plan;       /* empty until ns_task_plan_proxies */
} ns_task;

/* Collective. The config must outlive the task. Free it on failure too. */
ns_status ns_task_load(ns_task *task, const ns_config *config, ns_comm *host, ns_error *err);
/* Whether the pretrained folders that training would read are sound. */
ns_status ns_task_check_weights(const ns_task *task, const ns_config *config, ns_error *err);

/* Collective, before training. Gives the splits their features, if there is a pretrained backbone.
 */
ns_status ns_task_extract_features(ns_task *task, const ns_context *context, ns_error *err);

/* Collective. Builds the classifier from a model file, ready to score the splits. */
ns_status ns_task_load_model(ns_task *task, const ns_context *context, const char *path,
                             ns_error *err);

void ns_task_free(ns_task *task);

/* Not collective. Imports any embeddings, and checks that proxies can be fitted. */
ns_status ns_task_plan_proxies(ns_task *task, const ns_config *config, ns_error *err);

/* Of all that training sees: its pictures, labels and concept labels, and those of validation. */
uint64_t ns_task_fingerprint(const ns_task *task);

#endif
