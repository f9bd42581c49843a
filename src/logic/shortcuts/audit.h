/* Reasoning shortcuts: the maps that the evidence cannot tell from a reference map, and the least
 * further evidence that would. With true values as sources and the identity as the reference, this
 * is Proposition 1 of the EGP paper. */
#ifndef NS_LOGIC_SHORTCUTS_AUDIT_H
#define NS_LOGIC_SHORTCUTS_AUDIT_H

#include "logic/shortcuts/cover.h"
#include "logic/shortcuts/maps.h"

typedef struct {
    const ns_evidence *evidence;
    const int32_t *reference; /* a count may do without */
    int64_t max_cost;         /* of a map that still counts */
    /* Optional: a further test of such a map. It takes its checks from *budget. */
    bool (*survives)(const void *self, const int32_t *map, int64_t *budget);
    const void *self;
    int64_t budget; /* label checks for a count, and again for a remedy */
} ns_audit;

#define NS_LISTED_MAPS 64

typedef struct {
    int64_t count; /* the reference included; a lower bound unless exact */
    bool exact;
    int listed;
    int32_t *maps; /* [listed][sources], without the reference; the caller frees them */
} ns_shortcuts;

ns_shortcuts ns_count_shortcuts(const ns_audit *audit, bool injective);

/* The same, but it stops at a full list. */
ns_shortcuts ns_list_shortcuts(const ns_audit *audit, bool injective);

typedef enum {
    NS_REMEDY_FEWEST,
    NS_REMEDY_ENOUGH,     /* it leaves the reference alone, and less might */
    NS_REMEDY_UNFINISHED, /* the budget ran out; it removes all shortcuts that were found */
    NS_REMEDY_IMPOSSIBLE, /* some shortcut keeps every label of every world */
} ns_remedy_kind;

extern const char *const ns_remedy_names[];

typedef struct {
    ns_remedy_kind kind;
    int count;
    int32_t *items; /* [count] sources, or rows of evidence; the caller frees them */
} ns_remedy;

/* Sources of which one concept label each leaves only the reference. Of equals, it prefers those
 * with low numbers. */
ns_remedy ns_labels_to_add(const ns_audit *audit, bool injective);

/* Examples that do, made of the reference's values, with every label column filled. */
ns_remedy ns_examples_to_add(const ns_audit *audit, bool injective);

#endif
