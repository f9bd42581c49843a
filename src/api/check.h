/* Looks at a config's data without training. */
#ifndef NS_API_CHECK_H
#define NS_API_CHECK_H

#include "api/config.h"

/* Writes a grounding task's images as contact sheets, with manifests, into a new folder. The
 * config's session has one rank. */
ns_status ns_export_data(const nesy_config *config, const char *folder, ns_error *err);

#endif
