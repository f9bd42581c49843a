/* A grounding task's data with its labels and sizes, but without the cost of its pixels. */
#ifndef NS_DATA_IMAGES_OUTLINE_H
#define NS_DATA_IMAGES_OUTLINE_H

#include "data/images/load.h"

/* As ns_dataset_load_for_size, on one rank. Images that would have to be decoded or drawn are
 * black, and take no memory. */
ns_status ns_dataset_outline(ns_dataset *dataset, const ns_config *config, ns_extent later_size,
                             const ns_knowledge *knowledge, ns_comm *host, ns_error *err);

#endif
