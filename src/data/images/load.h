/* The data of a grounding task, in the format that the config names. */
#ifndef NS_DATA_IMAGES_LOAD_H
#define NS_DATA_IMAGES_LOAD_H

#include "comm/comm.h"
#include "data/images/dataset.h"
#include "data/images/settings.h"
#include "logic/knowledge.h"

/* Collective. The result does not depend on the number of ranks. Free it on failure too. */
ns_status ns_dataset_load(ns_dataset *dataset, const ns_config *config,
                          const ns_knowledge *knowledge, ns_comm *host, ns_error *err);

/* The same for a model that scales images to `later_size` itself, unless that is 0. Image files
 * are then shrunk to it, but enlarged no further than to the largest in training. */
ns_status ns_dataset_load_for_size(ns_dataset *dataset, const ns_config *config,
                                   ns_extent later_size, const ns_knowledge *knowledge,
                                   ns_comm *host, ns_error *err);

#endif
