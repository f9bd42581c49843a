/* Finds the ranks that keep the others waiting. Shortly before its deadline a waiting rank calls
 * all others. Those that are waiting too answer, and leave the verdict to the caller. */
#ifndef NS_MPI_ROLL_CALL_H
#define NS_MPI_ROLL_CALL_H

#include <mpi.h>

#include "comm/comm.h"

/* Start from {channel}, which carries nothing else. */
typedef struct {
    MPI_Comm channel;
    double called_at; /* 0: this rank has no call open */
    double polled_at, quiet_until;
    bool *answered; /* [ranks]; the owner frees it */
} ns_roll_call;

/* As ns_comm's overdue. */
bool ns_roll_call_poll(ns_roll_call *roll, const ns_comm *world, double waited, ns_error *why);

#endif
