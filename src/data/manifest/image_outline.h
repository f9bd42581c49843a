/* Stands in for the inspection and the cache where no image may be decoded. */
#ifndef NS_DATA_MANIFEST_IMAGE_OUTLINE_H
#define NS_DATA_MANIFEST_IMAGE_OUTLINE_H

#include "data/images/dataset.h"
#include "data/images/settings.h"
#include "logic/knowledge.h"

/* Not collective. The manifests' splits, whose images have a shape and no pixels. It finds every
 * missing file, and takes the sizes from a sample of headers. Copies count as different images.
 * Free the data set on failure too. */
ns_status ns_outline_manifests(ns_dataset *dataset, const ns_dataset_settings *settings,
                               ns_extent later_size, const ns_knowledge *knowledge, ns_error *err);

#endif
