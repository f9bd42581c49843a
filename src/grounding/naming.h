/* Cluster naming: which proxy stands for which concept, and which symbol each cluster stands for,
 * judged by the training labels and by any concept labels that the user has given. Nothing here is
 * collective: every rank finds the same. */
#ifndef NS_GROUNDING_NAMING_H
#define NS_GROUNDING_NAMING_H

#include "grounding/map_search.h"
#include "grounding/proxy.h"
#include "logic/audit.h"

#define NS_MOST_QUESTIONS 64

typedef enum { NS_NAMING_OFF, NS_IDENTIFIED, NS_AMBIGUOUS, NS_UNRELIABLE } ns_verdict;

extern const char *const ns_verdict_names[];

/* The ways to give each concept a proxy. A concept has as many clusters in each, and all concepts
 * together at most NS_MOST_SOURCES. */
typedef struct {
    int count;
    ns_proxy *proxies; /* [count][concepts] */
    bool named;        /* cluster v stands for value v, unless another map clearly leads */
} ns_bindings;

/* A concept label worth asking for. */
typedef struct {
    int32_t picture, concept;
} ns_question;

/* The clusters of all concepts are numbered through, concept by concept. */
typedef struct {
    ns_verdict verdict;
    ns_best_maps best; /* over all bindings */
    int clusters, bindings;
    int64_t examples;
    double per_object;           /* the best map's share above chance, to the power 1 / slots */
    int tied;                    /* how many of the best maps the labels cannot tell apart */
    int tied_bindings;           /* those with such a map, the best one included */
    int64_t rare, rare_lost;     /* rare labels (contest.h), and those that the best map loses */
    int64_t given, contradicted; /* concept labels, and those that the best map disagrees with */
    bool renames;                /* the clusters were named, and the best map changes that */
    /* Of clusters that the labels have shaped: other groundings that fit as well, and a value that
     * next to no picture has, numbered like the clusters, or NS_UNKNOWN. */
    int rivals, unused;
    /* If ambiguous: the labels that would part all tied maps from the best. */
    ns_remedy_kind asking;
    int question_count;
    ns_question questions[NS_MOST_QUESTIONS];
} ns_naming;

/* The bindings share the budget. */
ns_naming ns_name_clusters(ns_bindings bindings, const ns_split *train,
                           const ns_knowledge *knowledge, int64_t budget, uint64_t key);

/* The best map alone, without a verdict. */
ns_cluster_map ns_best_naming(ns_bindings bindings, const ns_split *train,
                              const ns_knowledge *knowledge, int64_t budget, uint64_t key);

/* Clusters that the labels have shaped may hold two values as one, which no map of them shows. So
 * they identify nothing while a value goes unused, or while other groundings fit as well, from
 * which `question` would part them. Its picture may be NS_UNKNOWN. */
void ns_doubt_guided_clusters(ns_naming *naming, const ns_proxy *proxies, int concepts, int rivals,
                              ns_question question);

/* Turns the verdict off and forgets the maps, all but the best one's binding and its ties. */
void ns_keep_only_binding(ns_naming *naming);

typedef struct {
    ns_shortcuts found;
    int32_t binding_of[NS_LISTED_MAPS];
} ns_ties;

/* The maps, one-to-one or not, that the best one does not clearly lead. */
ns_ties ns_count_ties(const ns_naming *naming, ns_bindings bindings, const ns_split *train,
                      const ns_knowledge *knowledge, int64_t budget, bool injective);

/* The share of examples that the map in this place explains; NaN if there is none. */
double ns_naming_explained(const ns_naming *naming, int place);

/* [examples][slots]: every instance's named clusters, from the proxies of the best map's binding.
 * The caller frees it. */
int32_t *ns_named_assignments(const ns_naming *naming, const ns_proxy *proxies,
                              const ns_split *train, const ns_vocabulary *vocabulary);

#endif
