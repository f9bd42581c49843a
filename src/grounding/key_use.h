/* Which of a grounding config's keys can have an effect. */
#ifndef NS_GROUNDING_KEY_USE_H
#define NS_GROUNDING_KEY_USE_H

#include "core/config.h"
#include "train/purpose.h"

/* NULL if something may read the key; otherwise why nothing does. `vectors`: the data is known to
 * have feature vectors, 1, or images, 0; or it is not loaded, NS_UNKNOWN. */
const char *ns_grounding_unread(const ns_config *config, int vectors, ns_config_purpose purpose,
                                const char *key);

#endif
