/* Gives every rank a selection's images, from files in the cache folder. */
#ifndef NS_DATA_MANIFEST_IMAGE_CACHE_H
#define NS_DATA_MANIFEST_IMAGE_CACHE_H

#include "data/manifest/image_plan.h"

/* Collective; every rank has the same selection. Makes the files that are absent or damaged. Hosts
 * need not share the folder. */
ns_status ns_image_cache_open(ns_dataset *dataset, const ns_image_plan *plan, ns_error *err);

#endif
