/* The job's ranks, over MPI. */
#ifndef NS_MPI_WORLD_H
#define NS_MPI_WORLD_H

#include "comm/comm.h"

/* Joins the launcher's job. Without a launcher it gives one rank and never starts MPI.
 * *out is usable even on failure. */
ns_status ns_world_open(ns_comm **out, ns_error *err);

/* Collective. A duplicate of the communicator with this Fortran handle. Closing it leaves MPI
 * running. */
ns_status ns_world_join(ns_comm **out, int communicator, ns_error *err);

/* From the launcher's variables; without them, this rank's place in the communicator. */
ns_job_place ns_place_in_job(const ns_comm *world);

#endif
