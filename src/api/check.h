/* Looks at a config's data without training. */
#ifndef NS_API_CHECK_H
#define NS_API_CHECK_H

#include "api/config.h"

/* Writes a grounding task's images as contact sheets, with manifests, into a new folder. The
 * config's session has one rank. */
ns_status ns_export_data(const nesy_config *config, const char *folder, ns_error *err);

/* nesy_check for a job of so many ranks, whose batch must feed them. With 0 the batch goes
 * unchecked, and the memory is for the session's ranks. */
nesy_status ns_check_for_ranks(const nesy_config *config, int ranks, nesy_format format,
                               char **result);

#endif
