/* The classes that appear together in examples of the mnist format. */
#ifndef NS_DATA_IMAGES_COMBINATIONS_H
#define NS_DATA_IMAGES_COMBINATIONS_H

#include "core/config.h"
#include "logic/knowledge.h"

/* Blames the key unless each row of its table is an assignment with a label. */
ns_status ns_check_combinations(const ns_int_table *table, const ns_knowledge *knowledge,
                                const ns_config *config, const char *key, ns_error *err);

/* Every other combination of the classes in `seen`; none if there are too many. The caller frees
 * the values. */
ns_int_table ns_unseen_combinations(const ns_knowledge *knowledge, const ns_int_table *seen);

#endif
