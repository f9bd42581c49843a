/* Cluster naming: which symbol each cluster stands for, judged by the training labels alone. */
#ifndef NS_GROUNDING_NAMING_H
#define NS_GROUNDING_NAMING_H

#include "grounding/map_search.h"
#include "grounding/proxy.h"
#include "logic/knowledge.h"

typedef enum { NS_NAMING_OFF, NS_IDENTIFIED, NS_AMBIGUOUS, NS_UNRELIABLE } ns_verdict;

extern const char *const ns_verdict_names[];

typedef struct {
    ns_verdict verdict;
    ns_best_maps best;
    int clusters;
    int64_t examples;
    double per_object;        /* the best map's share above chance, to the power 1 / objects */
    int tied;                 /* how many of the best maps the labels cannot tell apart */
    int32_t deciding_picture; /* if ambiguous: the one whose concept would part most of them */
} ns_naming;

/* Not collective: every rank finds the same. */
ns_naming ns_name_clusters(const ns_proxy *proxy, const ns_split *train,
                           const ns_knowledge *knowledge, int64_t budget, uint64_t key);

/* The share of examples that the map in this place explains; NaN if there is none. */
double ns_naming_explained(const ns_naming *naming, int place);

/* [examples][objects]: every instance's named cluster. The caller frees it. */
int32_t *ns_named_assignments(const ns_naming *naming, const ns_proxy *proxy, const ns_split *train,
                              int objects);

#endif
