/* Which of NeuroRule's keys can have an effect, so that a command can refuse the others. */
#ifndef NS_NEURORULE_KEY_USE_H
#define NS_NEURORULE_KEY_USE_H

#include "core/config.h"
#include "train/purpose.h"

/* NULL if the key can have an effect under this config, and otherwise a static reason. Keys that
 * all families have, but for `seed`, count as read. */
const char *ns_neurorule_unread(const ns_config *config, ns_config_purpose purpose,
                                const char *key);

#endif
