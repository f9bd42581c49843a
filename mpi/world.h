/* The job's ranks, over MPI. */
#ifndef NS_MPI_WORLD_H
#define NS_MPI_WORLD_H

#include "comm/comm.h"

/* Joins the launcher's job. Without a launcher it gives one rank and never starts MPI.
 * *out is usable even on failure. */
ns_status ns_world_open(ns_comm **out, ns_error *err);

#endif
