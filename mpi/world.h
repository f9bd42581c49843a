/* The job's ranks, over MPI. */
#ifndef NS_MPI_WORLD_H
#define NS_MPI_WORLD_H

#include "comm/comm.h"

/* Joins the launcher's job, and refuses several tasks that MPI cannot connect. It gives one rank
 * and never starts MPI for a single task, at a prompt, in a batch script, or with NESY_ALONE=1.
 * *out is usable even on failure. */
ns_status ns_world_open(ns_comm **out, ns_error *err);

/* The same in a caller's process, which it never ends. If MPI is running, it joins its world. */
ns_status ns_world_open_in_library(ns_comm **out, ns_error *err);

/* As ns_world_open, for a command that writes no result. In a task's script it runs alone, unless
 * the launcher can connect the tasks any number of times. */
ns_status ns_world_open_to_read(ns_comm **out, ns_error *err);

/* For a text that needs no MPI and should appear once. A script's calls each get their answer. */
bool ns_first_task_speaks_for_this_one(void);

/* Collective. A duplicate of the communicator with this Fortran handle. Closing it leaves MPI
 * running. */
ns_status ns_world_join(ns_comm **out, int communicator, ns_error *err);

/* From the launcher's variables; without them, this rank's place in the communicator. */
ns_job_place ns_place_in_job(const ns_comm *world);

#endif
