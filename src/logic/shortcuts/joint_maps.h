/* Maps over joint values. Unlike those of maps.h they may mix concepts, as a model does that reads
 * a person as a red light. A source is a joint value that occurs, and a map is int32_t[sources]. */
#ifndef NS_LOGIC_SHORTCUTS_JOINT_MAPS_H
#define NS_LOGIC_SHORTCUTS_JOINT_MAPS_H

#include "logic/mdd/worlds.h"
#include "logic/shortcuts/joint_values.h"

typedef struct {
    ns_joint_values values; /* the sources, then what else a map may give */
    int sources;
    bool all_values; /* otherwise only the sources' neighbours follow them */
    int32_t rows;
    int32_t
        *row_data; /* [rows][objects + label_size]: a source or NS_PADDING each, then the label */
    int32_t *pins; /* [sources][concepts] the value that a concept label demands, or −1 */
    int32_t *class_of; /* [values] the first one that no label tells from it */
    /* NULL, or the worlds of which the rows are only a sample, and a map must keep all. */
    const ns_worlds *worlds;
    const int32_t *value_of; /* of their sources */
} ns_joint_problem;

/* Of the evidence's examples, whose sources stand for value_of[sources]. It borrows the rest. */
ns_joint_problem ns_joint_problem_new(const ns_evidence *evidence, const int32_t *value_of,
                                      const ns_worlds *worlds, int64_t budget);
void ns_joint_problem_free(ns_joint_problem *problem);

/* Fills row[objects + label_size] from a row of that evidence. False if it shows a joint value that
 * is no source. */
bool ns_joint_row(ns_joint_problem *problem, const int32_t *evidence_row, int32_t *row);
void ns_joint_add_row(ns_joint_problem *problem, const int32_t *row);

static inline int64_t ns_joint_row_size(const ns_joint_problem *problem)
{
    const ns_knowledge *knowledge = problem->values.knowledge;
    return knowledge->vocabulary.objects + knowledge->diagram.label_size;
}

/* assignment[slots] is scratch. */
bool ns_joint_map_keeps(const ns_joint_problem *problem, const int32_t *map, const int32_t *row,
                        int32_t *assignment);

/* Whether it reads some concept differently according to the others. */
bool ns_joint_map_mixes(const ns_joint_problem *problem, const int32_t *map);

typedef struct {
    long double count; /* the identity included; a lower bound unless `exact` */
    bool exact;
    bool finished;      /* it tried all maps into problem->values */
    int64_t unverified; /* maps that keep the sample, and could not be checked on all worlds */
} ns_joint_count;

/* Is called with a map that keeps every label and is not the identity, and returns whether to go
 * on. Of the maps that differ only by values that no label tells apart, or in sources that share no
 * example, it gets just some. */
typedef bool ns_joint_listener(void *self, const int32_t *map, bool verified);

ns_joint_count ns_count_joint_maps(const ns_joint_problem *problem, ns_joint_listener *listener,
                                   void *self, int64_t *budget);

#endif
