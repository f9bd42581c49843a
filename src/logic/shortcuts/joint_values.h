/* A joint value is what one object has in all concepts together. */
#ifndef NS_LOGIC_SHORTCUTS_JOINT_VALUES_H
#define NS_LOGIC_SHORTCUTS_JOINT_VALUES_H

#include "core/intern.h"
#include "logic/knowledge.h"

/* Some of them, numbered in the order of their arrival. Start from {knowledge}. */
typedef struct {
    const ns_knowledge *knowledge;
    ns_interner known;
    int32_t *values; /* [known.count][concepts] */
} ns_joint_values;

int32_t ns_joint_number(ns_joint_values *set, const int32_t *values);
void ns_joint_values_free(ns_joint_values *set);

static inline const int32_t *ns_joint_value(const ns_joint_values *set, int64_t number)
{
    return set->values + number * set->knowledge->vocabulary.concepts;
}

/* How many there are in all. */
double ns_joint_value_count(const ns_vocabulary *vocabulary);

typedef enum { NS_LOSES_A_WORLD, NS_KEEPS_ALL_WORLDS, NS_OUT_OF_BUDGET } ns_world_check;

/* Whether every world keeps its label if each object's joint value j may become either of
 * images[j]. The set must hold them all. It walks the diagram beside itself, and takes its steps
 * from *budget. Without `all_columns` only the first label column counts. */
ns_world_check ns_joint_images_keep(const ns_joint_values *set, const int32_t (*images)[2],
                                    bool all_columns, int64_t *budget);

#endif
