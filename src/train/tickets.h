/* How the groups of one job share out work, and pass on a request to stop, while they are busy.
 *
 * MPI would need a rank that is free to answer, and flock may hold on one node only. A file that is
 * created exclusively has one creator on NFS 3 and later, Lustre and GPFS, so each ticket is such a
 * file. Their folder is this job's alone, so a killed job leaves none that another would heed. */
#ifndef NS_TRAIN_TICKETS_H
#define NS_TRAIN_TICKETS_H

#include "comm/comm.h"

typedef struct ns_tickets ns_tickets;

/* Collective. Fails unless all ranks see one folder `out`. Until it is closed, a signal to any rank
 * reaches those that `listen`. Close it on failure too. */
ns_status ns_tickets_open(ns_tickets **opened, const char *out, bool listen, ns_comm *world,
                          ns_error *err);

/* Collective. */
void ns_tickets_close(ns_tickets *tickets, ns_comm *world);

/* Not collective. Takes the lowest number from `first` that nobody has, or gives `end` if there is
 * none below that. The ranges of successive calls are the same, or rise. */
ns_status ns_tickets_take(ns_tickets *tickets, int first, int end, int *number, ns_error *err);

#endif
