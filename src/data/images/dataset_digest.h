/* The digest of a grounding data set. */
#ifndef NS_DATA_IMAGES_DATASET_DIGEST_H
#define NS_DATA_IMAGES_DATASET_DIGEST_H

#include "data/digest.h"
#include "logic/knowledge.h"

/* All but `training` and `weights`. */
ns_data_digest ns_dataset_digest(const ns_dataset *dataset, const ns_knowledge *knowledge);

/* Of all its examples, true concepts and concept labels. */
uint64_t ns_dataset_hash(const ns_dataset *dataset, const ns_knowledge *knowledge);

#endif
