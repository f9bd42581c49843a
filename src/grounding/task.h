/* A grounding task: its knowledge, its data and the classifier's shape. */
#ifndef NS_GROUNDING_TASK_H
#define NS_GROUNDING_TASK_H

#include "comm/comm.h"
#include "core/config.h"
#include "data/dataset.h"
#include "logic/knowledge.h"
#include "nn/net.h"

typedef struct {
    ns_knowledge knowledge;
    ns_dataset dataset;
    ns_net classifier; /* pictures to logits; declared, not yet built */
} ns_task;

extern const ns_key ns_task_keys[];

/* Collective. The config must outlive the task. Free it on failure too. */
ns_status ns_task_load(ns_task *task, const ns_config *config, ns_comm *host, ns_error *err);
void ns_task_free(ns_task *task);

/* Of all that training sees: its pictures and labels, and those of validation. */
uint64_t ns_task_fingerprint(const ns_task *task);

/* For a caller with data of its own. */
ns_status ns_task_declare_classifier(ns_task *task, const ns_config *config, ns_error *err);

/* The values of the task's one concept. */
static inline int ns_symbols(const ns_knowledge *knowledge)
{
    return knowledge->vocabulary.sizes[0];
}

#endif
