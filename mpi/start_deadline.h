/* A deadline for starting MPI, whose calls block and come before any config is read. */
#ifndef NS_MPI_START_DEADLINE_H
#define NS_MPI_START_DEADLINE_H

#include "core/error.h"

/* Ends the process after NESY_START_TIMEOUT seconds. If that is no number, it fails and keeps the
 * default, so that the ranks can still meet and report it once. */
ns_status ns_start_deadline_set(long rank, ns_error *err);
void ns_start_deadline_clear(void);

#endif
