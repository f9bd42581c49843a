/* Chooses a rank's device and threads. */
#ifndef NS_API_CONTEXT_H
#define NS_API_CONTEXT_H

#include "comm/comm.h"
#include "core/config.h"

/* Collective. Opens the back end that the config asks for. From here on comm.timeout holds. Close
 * it on failure too. */
ns_status ns_context_open(ns_context *context, const ns_config *config, ns_comm *world,
                          ns_error *err);

/* Collective. The ranks that may run on this rank's cores, itself included. */
int ns_count_neighbours(ns_comm *world);

/* Logs what was chosen. */
void ns_context_announce(const ns_context *context);

#endif
