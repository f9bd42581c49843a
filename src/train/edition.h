/* A run keeps the defaults that it began with. The key `defaults` numbers their editions, and a
 * run's config that lacks it is of the first. */
#ifndef NS_TRAIN_EDITION_H
#define NS_TRAIN_EDITION_H

#include "comm/comm.h"
#include "core/config.h"

extern const ns_key ns_edition_keys[];

/* After the last source: gives the keys that are not set their values in the config's edition. */
void ns_edition_apply(ns_config *config);

/* The run's own config, with the keys of `like`. Free it on failure too. */
ns_status ns_folder_read_config(ns_config **saved, const char *folder, const ns_config *like,
                                ns_error *err);

/* Collective. A config that names no edition takes that of the run which it is to resume. */
void ns_edition_adopt(ns_config *config, const char *folder, ns_comm *host);

#endif
