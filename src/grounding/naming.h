/* Cluster naming: which symbol each cluster stands for, judged by the training labels and by any
 * concept labels that the user has given. Nothing here is collective: every rank finds the same. */
#ifndef NS_GROUNDING_NAMING_H
#define NS_GROUNDING_NAMING_H

#include "grounding/map_search.h"
#include "grounding/proxy.h"
#include "logic/audit.h"

#define NS_MOST_QUESTIONS 64

typedef enum { NS_NAMING_OFF, NS_IDENTIFIED, NS_AMBIGUOUS, NS_UNRELIABLE } ns_verdict;

extern const char *const ns_verdict_names[];

/* A concept label worth asking for. */
typedef struct {
    int32_t picture, concept;
} ns_question;

/* The clusters of all concepts are numbered through, concept by concept. */
typedef struct {
    ns_verdict verdict;
    ns_best_maps best;
    int clusters;
    int64_t examples;
    double per_object;           /* the best map's share above chance, to the power 1 / slots */
    int tied;                    /* how many of the best maps the labels cannot tell apart */
    int64_t given, contradicted; /* concept labels, and those that the best map disagrees with */
    /* If ambiguous: the labels that would part all tied maps from the best. */
    ns_remedy_kind asking;
    int question_count;
    ns_question questions[NS_MOST_QUESTIONS];
} ns_naming;

/* proxies[concepts] have at most NS_MOST_SOURCES clusters together. */
ns_naming ns_name_clusters(const ns_proxy *proxies, const ns_split *train,
                           const ns_knowledge *knowledge, int64_t budget, uint64_t key);

/* The maps, one-to-one or not, that the best one does not clearly lead. */
ns_shortcuts ns_count_ties(const ns_naming *naming, const ns_proxy *proxies, const ns_split *train,
                           const ns_knowledge *knowledge, int64_t budget, bool injective);

/* The share of examples that the map in this place explains; NaN if there is none. */
double ns_naming_explained(const ns_naming *naming, int place);

/* [examples][slots]: every instance's named clusters. The caller frees it. */
int32_t *ns_named_assignments(const ns_naming *naming, const ns_proxy *proxies,
                              const ns_split *train, const ns_vocabulary *vocabulary);

#endif
