/* How well a classifier agrees with the proxies, at the end and epoch by epoch. It is only
 * reported: nothing here reaches training. */
#ifndef NS_GROUNDING_EVAL_TRACE_H
#define NS_GROUNDING_EVAL_TRACE_H

#include "grounding/mcmc.h"
#include "grounding/task.h"

/* The EGP losses of equations (6) and (13), at weight 1 and without dropout, over up to 2,048
 * training images. */
typedef struct {
    double direct, pm;
} ns_agreement;

/* Collective. proxies[concepts]. */
ns_agreement ns_measure_agreement(const ns_grounding_task *task, const ns_proxy *proxies,
                                  const ns_context *context);

typedef struct {
    const ns_grounding_task *task;
    const ns_proxy *proxies;
    const ns_context *context;
    int64_t epochs;
    double *rows; /* [epochs][3] */
} ns_trace;

/* Its rows join the checkpoint. The caller frees them. */
ns_trace ns_trace_new(const ns_grounding_task *task, const ns_proxy *proxies, ns_run *run,
                      int64_t epochs);

/* Collective. Epochs count from 0, and chains may be NULL. */
void ns_trace_observe(void *self, int64_t epoch, const ns_mcmc_chains *chains);

/* The caller frees it. */
char *ns_trace_csv(const ns_trace *trace);

#endif
