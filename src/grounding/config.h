/* A grounding run's config: all of its keys, and the defaults that depend on other keys. */
#ifndef NS_GROUNDING_CONFIG_H
#define NS_GROUNDING_CONFIG_H

#include "core/config.h"

ns_config *ns_grounding_config(void);

/* After the last source: sets the defaults that depend on other keys. */
void ns_grounding_finalize_config(ns_config *config);

/* Sets the keys that a finished run's folder decides. */
ns_status ns_grounding_restore_config(ns_config *config, const char *folder, ns_error *err);

#endif
