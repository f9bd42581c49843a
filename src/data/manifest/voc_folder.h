/* Pascal VOC annotations as a manifest: a file is an example, and its boxes are the objects. */
#ifndef NS_DATA_MANIFEST_VOC_FOLDER_H
#define NS_DATA_MANIFEST_VOC_FOLDER_H

#include "data/images/settings.h"
#include "data/manifest/manifest.h"

/* Fills a manifest that has only its path, knowledge and image index from the XML files below that
 * path. The settings say where labels and true concepts come from. */
ns_status ns_voc_folder_read(ns_manifest *manifest, const ns_dataset_settings *settings,
                             ns_concept_table *truth, ns_error *err);

/* The same for one file of a new input, which has neither. */
ns_status ns_voc_input_read(ns_manifest *manifest, ns_error *err);

#endif
