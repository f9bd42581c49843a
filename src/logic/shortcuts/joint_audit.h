/* The shortcuts that mix concepts: how many there are, some to show, and what would remove them. */
#ifndef NS_LOGIC_SHORTCUTS_JOINT_AUDIT_H
#define NS_LOGIC_SHORTCUTS_JOINT_AUDIT_H

#include "logic/shortcuts/audit.h"
#include "logic/shortcuts/joint_maps.h"

#define NS_LISTED_JOINT_MAPS 10

typedef struct {
    ns_joint_problem problem;
    ns_joint_count found;
    int listed;
    int32_t *maps; /* [listed][sources] that mix concepts; no two change just the same concepts */
    bool verified[NS_LISTED_JOINT_MAPS];
    /* If any is listed: the sources of which one image each needs a label for every concept; and
     * rows of further examples. */
    ns_remedy labels, examples;
} ns_joint_audit;

/* It takes the problem over. The count and each remedy get the budget. */
ns_joint_audit ns_audit_joint_maps(ns_joint_problem problem, const ns_evidence *evidence,
                                   int64_t budget);
void ns_joint_audit_free(ns_joint_audit *audit);

#endif
