/* Which proxies a task gets, and the ways to bind them to its concepts. Equation (7) needs one for
 * each concept. */
#ifndef NS_GROUNDING_EGP_PROXY_PLAN_H
#define NS_GROUNDING_EGP_PROXY_PLAN_H

#include "grounding/egp/naming/naming.h"

/* The first sources are the first binding, in the concepts' order. Where unbound concepts differ in
 * size, further ones cluster the same embeddings into other numbers of clusters. */
typedef struct {
    int count; /* 0 if the run needs no proxies */
    ns_proxy_source *sources;
    int concepts, bindings;
    int32_t *source_of; /* [bindings][concepts] */
} ns_proxy_plan;

/* Whether naming can take a cluster for each value of each concept. */
ns_status ns_check_cluster_count(const ns_config *config, const ns_vocabulary *vocabulary,
                                 ns_error *err);

/* Collective. Imports any embeddings, and checks that the proxies can be fitted. Free the plan
 * on failure too. */
ns_status ns_plan_proxies(ns_proxy_plan *plan, const ns_proxy_settings *settings,
                          const ns_split *train, const ns_vocabulary *vocabulary, ns_comm *host,
                          ns_error *err);
void ns_proxy_plan_free(ns_proxy_plan *plan);

static inline const ns_proxy_source *ns_bound_source(const ns_proxy_plan *plan, int binding,
                                                     int concept)
{
    return &plan->sources[plan->source_of[binding * plan->concepts + concept]];
}

typedef struct {
    int count;
    ns_proxy *proxies;    /* one for each source of the plan */
    ns_bindings bindings; /* copies that borrow their arrays */
} ns_fitted_proxies;

/* As ns_proxies_obtain and ns_proxy_restore, for all of the plan. Free *fitted on failure too. */
ns_status ns_fit_plan(ns_fitted_proxies *fitted, const ns_proxy_plan *plan, ns_run *run,
                      const ns_proxy_settings *settings, ns_error *err);
ns_status ns_restore_plan(ns_fitted_proxies *fitted, const ns_proxy_plan *plan,
                          ns_checkpoint *checkpoint, const ns_proxy_settings *settings,
                          ns_error *err);
void ns_fitted_proxies_free(ns_fitted_proxies *fitted);

#endif
