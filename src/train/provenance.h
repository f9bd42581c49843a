/* What made a run: its settings, and the digest of its data. Nothing here is collective. */
#ifndef NS_TRAIN_PROVENANCE_H
#define NS_TRAIN_PROVENANCE_H

#include "core/config.h"
#include "data/digest.h"

typedef struct {
    char *settings; /* config.cfg as it was written; NULL for a run that has no provenance */
    /* Of its contents there are only those of NS_TRAIN, sorted: all that the weights have learned
     * from, also in the run that they started from. */
    ns_data_digest data;
} ns_provenance;

/* `earlier` is that of train.init, or an empty one. */
ns_status ns_provenance_write(const char *folder, const ns_config *config,
                              const ns_data_digest *data, const ns_provenance *earlier,
                              ns_error *err);

/* A run without the file gives an empty one. Free it on failure too. */
ns_status ns_provenance_read(ns_provenance *provenance, const char *folder, ns_error *err);
void ns_provenance_free(ns_provenance *provenance);

/* How many images of that split the run has learned from. */
int64_t ns_provenance_seen(const ns_provenance *provenance, const ns_data_digest *data,
                           ns_split_id split);

#endif
