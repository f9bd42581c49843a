/* The manifests and concept labels that a config names, read and checked but not yet split. No
 * image is decoded. */
#ifndef NS_DATA_MANIFEST_MANIFEST_SET_H
#define NS_DATA_MANIFEST_MANIFEST_SET_H

#include "data/images/settings.h"
#include "data/manifest/manifest.h"

/* In place of a cause for leaving an example out. */
#define NS_KEPT NS_DROP_CAUSES

typedef struct {
    int32_t image, cell; /* in the image index */
    int32_t row;
} ns_labelled_row;

typedef struct {
    const ns_dataset_settings *settings;
    const ns_knowledge *knowledge;
    ns_image_index *image_index;
    ns_manifest manifests[NS_SPLITS]; /* without a path where the config names none */
    int32_t *labels[NS_SPLITS];       /* [examples][label_size] */
    uint8_t *drop_causes[NS_SPLITS];  /* [examples] an ns_drop_cause, or NS_KEPT */
    /* The indexed images after each manifest, and after the concept labels. */
    int32_t ends[NS_SPLITS + 1];
    ns_concept_table truth;
    int32_t *given; /* [images][concepts] of data.concept_labels; NULL if it gives none */
    ns_labelled_row *labelled; /* its rows that give any */
    int32_t labelled_count;
} ns_manifest_set;

/* Not collective. The settings, knowledge and image index must outlive it. Free it on failure too.
 */
ns_status ns_manifest_set_read(ns_manifest_set *set, ns_image_index *image_index,
                               const ns_dataset_settings *settings, const ns_knowledge *knowledge,
                               ns_error *err);
void ns_manifest_set_free(ns_manifest_set *set);

#endif
