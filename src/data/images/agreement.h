/* Ranks that went on with different examples would wait for each other in vain. */
#ifndef NS_DATA_IMAGES_AGREEMENT_H
#define NS_DATA_IMAGES_AGREEMENT_H

#include "comm/comm.h"
#include "data/images/dataset.h"
#include "logic/knowledge.h"

/* Collective. Fails unless every rank has rank 0's examples, concept labels and `key`, which stands
 * for the images. */
ns_status ns_dataset_agree(const ns_dataset *dataset, const ns_knowledge *knowledge, uint64_t key,
                           ns_comm *host, ns_error *err);

#endif
