/* Writes a data set's images as contact sheets, with manifests that read them back. */
#ifndef NS_DATA_IMAGES_EXPORT_H
#define NS_DATA_IMAGES_EXPORT_H

#include "core/config.h"
#include "data/images/dataset.h"
#include "logic/knowledge.h"

/* For each split, SPLIT.csv and the sheets SPLIT-1.png, SPLIT-2.png, ... For a generated format
 * also scenes.png: the first training scenes, with the boxes of their crops. Not collective. */
ns_status ns_dataset_export(const ns_dataset *dataset, const ns_config *config,
                            const ns_knowledge *knowledge, const char *folder, ns_error *err);

#endif
