/* The splits that a config's manifests and concept labels make, before any picture is opened. */
#ifndef NS_DATA_MANIFEST_SPLITS_H
#define NS_DATA_MANIFEST_SPLITS_H

#include "core/config.h"
#include "data/catalogue.h"
#include "logic/knowledge.h"

/* Which of a catalogue's pictures each split has. */
typedef struct {
    ns_catalogue catalogue;
    int32_t *pictures[NS_SPLITS]; /* [counts[split]] */
    int32_t counts[NS_SPLITS];
} ns_selection;

/* Fills in all of the data set but its pictures' shape and pixels. For element lists, it fills in
 * only the examples and true concepts. Not collective. The config must outlive the selection. Free
 * both on failure too. */
ns_status ns_manifest_splits(ns_dataset *dataset, ns_selection *selection, const ns_config *config,
                             const ns_knowledge *knowledge, ns_error *err);
void ns_selection_free(ns_selection *selection);

#endif
