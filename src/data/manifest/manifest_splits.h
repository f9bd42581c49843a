/* The splits that a config's manifests and concept labels make. */
#ifndef NS_DATA_MANIFEST_MANIFEST_SPLITS_H
#define NS_DATA_MANIFEST_MANIFEST_SPLITS_H

#include "data/manifest/image_reader.h"
#include "data/manifest/manifest_set.h"

/* Which of the indexed images each split has. Start from {0}. */
typedef struct {
    ns_image_index image_index;
    int32_t *images[NS_SPLITS]; /* [counts[split]] */
    int32_t counts[NS_SPLITS];
} ns_selection;

/* Fills in all of the data set but its images' shape and pixels. The set has the selection's
 * image index, and facts[images] are of that. For element lists there are none, and it fills in
 * only the examples and true concepts. Not collective. Free both on failure too. */
ns_status ns_manifest_splits(ns_dataset *dataset, ns_selection *selection,
                             const ns_manifest_set *set, const ns_image_facts *facts,
                             ns_error *err);

/* Reads the set too, and opens no image. */
ns_status ns_manifest_splits_without_images(ns_dataset *dataset, ns_selection *selection,
                                            const ns_dataset_settings *settings,
                                            const ns_knowledge *knowledge, ns_error *err);
void ns_selection_free(ns_selection *selection);

#endif
