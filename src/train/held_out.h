/* Whether data may be scored as held out from a run. Nothing here is collective. */
#ifndef NS_TRAIN_HELD_OUT_H
#define NS_TRAIN_HELD_OUT_H

#include "train/provenance.h"

/* Fails if the run in `folder` has learned from an image of the splits from validation to `last`,
 * unless data.overlap keeps those. */
ns_status ns_check_unseen(const ns_provenance *run, const char *folder, const ns_config *config,
                          const ns_data_digest *data, ns_split_id last, ns_error *err);

/* The same for all splits. They must also be the run's own, unless --set asks for others. `own` is
 * the run's config. */
ns_status ns_check_held_out(const ns_provenance *run, const char *folder, const ns_config *config,
                            const ns_config *own, const ns_data_digest *data, ns_error *err);

/* A run without provenance can tell only whether what training reads is still the same. */
bool ns_differs_from_checkpoint(const char *folder, const ns_data_digest *data);

/* Where it is not. `is_intact`: it is without the --set options. */
ns_status ns_check_without_provenance(const char *folder, const ns_config *config,
                                      const ns_config *own, bool is_intact, ns_error *err);

#endif
