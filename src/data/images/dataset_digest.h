/* Hashes of a grounding data set: for its digest, and to compare ranks. */
#ifndef NS_DATA_IMAGES_DATASET_DIGEST_H
#define NS_DATA_IMAGES_DATASET_DIGEST_H

#include "comm/comm.h"
#include "data/digest.h"
#include "logic/knowledge.h"

/* All but `training` and `weights`. */
ns_data_digest ns_dataset_digest(const ns_dataset *dataset, const ns_knowledge *knowledge);

/* Of all its examples, true concepts and concept labels. */
uint64_t ns_dataset_hash(const ns_dataset *dataset, const ns_knowledge *knowledge);

/* Collective. Fails unless every rank has rank 0's examples, concept labels and `key`, which stands
 * for the images. */
ns_status ns_dataset_agree(const ns_dataset *dataset, const ns_knowledge *knowledge, uint64_t key,
                           ns_comm *host, ns_error *err);

#endif
