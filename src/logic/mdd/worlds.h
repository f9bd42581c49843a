/* Worlds: assignments with a label, which are the paths of the diagram. */
#ifndef NS_LOGIC_MDD_WORLDS_H
#define NS_LOGIC_MDD_WORLDS_H

#include "logic/shortcuts/maps.h"

/* Takes a random edge at every node. */
void ns_draw_world(const ns_diagram *diagram, ns_random *random, int32_t *assignment,
                   int32_t *label);

/* Those made of the values that an injective reference map gives to sources, as rows of evidence.
 */
typedef struct {
    const ns_evidence *evidence; /* only its knowledge and sources are read */
    bool all_columns;            /* otherwise the label columns after the first are blank */
    int32_t *source_of;          /* [values of all concepts], or NS_PADDING */
    int count;
    int32_t *rows;
    bool complete; /* otherwise they are a sample of 4,096 */
} ns_worlds;

ns_worlds ns_worlds_new(const ns_evidence *evidence, const int32_t *reference, bool all_columns);
void ns_worlds_free(ns_worlds *worlds);

/* Whether the map keeps the label of every world, listed or not. It walks the diagram beside
 * itself, and takes its steps from *budget. */
bool ns_worlds_keep(const ns_worlds *worlds, const int32_t *map, int64_t *budget);

/* Lists one more world whose label the map loses. False if there is none. */
bool ns_worlds_add_witness(ns_worlds *worlds, const int32_t *map);

#endif
