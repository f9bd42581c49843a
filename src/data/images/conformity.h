/* Whether the knowledge gives examples their labels from their true concepts. For `check` alone. */
#ifndef NS_DATA_IMAGES_CONFORMITY_H
#define NS_DATA_IMAGES_CONFORMITY_H

#include "data/images/dataset.h"
#include "logic/knowledge.h"

typedef struct {
    int64_t known; /* examples with any true concepts, or else concept labels */
    int64_t contradicting;
} ns_conformity;

ns_conformity ns_split_conformity(const ns_dataset *dataset, const ns_knowledge *knowledge,
                                  ns_split_id id);
ns_conformity ns_dataset_conformity(const ns_dataset *dataset, const ns_knowledge *knowledge);

#endif
