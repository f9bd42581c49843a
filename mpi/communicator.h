/* The host's collectives, over an MPI communicator. */
#ifndef NS_MPI_COMMUNICATOR_H
#define NS_MPI_COMMUNICATOR_H

#include <mpi.h>

#include "comm/comm.h"

bool ns_mpi_is_running(void);

/* Collective. Works on a duplicate of `ranks`. With `ends_mpi`, closing it finalizes MPI. */
ns_comm *ns_mpi_wrap(MPI_Comm ranks, bool ends_mpi);

#endif
