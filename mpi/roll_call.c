#include "mpi/roll_call.h"

#include <math.h>
#include <unistd.h>

#include "core/log.h"
#include "core/memory.h"

#define LISTEN_AFTER 0.01 /* seconds; ordinary waits are shorter, and never probe */
#define LONGEST_CALL 2.0
#define ABORT_SECONDS 10.0 /* for the caller's abort to arrive */
#define MAX_NAMED 8
#define LONGEST_NAP 0.02

enum { CALL, ANSWER };

static void tell(const ns_roll_call *roll, int rank, int what)
{
    MPI_Request request;
    /* Not waited for, since a stalled rank never receives it. */
    if (MPI_Isend(NULL, 0, MPI_BYTE, rank, what, roll->channel, &request) == MPI_SUCCESS)
        MPI_Request_free(&request);
}

static void keep_quiet(ns_roll_call *roll, double now)
{
    roll->called_at = 0;
    roll->quiet_until = now + LONGEST_CALL + ABORT_SECONDS;
}

static void read_messages(ns_roll_call *roll, const ns_comm *world, double now)
{
    int found;
    MPI_Status from;
    while (MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, roll->channel, &found, &from) == MPI_SUCCESS &&
           found) {
        MPI_Recv(NULL, 0, MPI_BYTE, from.MPI_SOURCE, from.MPI_TAG, roll->channel,
                 MPI_STATUS_IGNORE);
        if (roll->answered)
            roll->answered[from.MPI_SOURCE] = true;
        if (from.MPI_TAG != CALL)
            continue;
        tell(roll, from.MPI_SOURCE, ANSWER);
        /* Of two calls at once, the lower rank's stands. */
        if (roll->called_at == 0 || from.MPI_SOURCE < world->rank)
            keep_quiet(roll, now);
    }
}

static void call_all(ns_roll_call *roll, const ns_comm *world, double now)
{
    free(roll->answered);
    roll->answered = NS_NEW(bool, world->size);
    roll->answered[world->rank] = true;
    roll->called_at = now;
    for (int rank = 0; rank < world->size; rank++) {
        if (rank != world->rank)
            tell(roll, rank, CALL);
    }
}

static void name_the_silent(const ns_roll_call *roll, const ns_comm *world, ns_error *why)
{
    int silent = 0;
    ns_error_set(why, "no answer in %g s (comm.timeout) from", world->timeout);
    for (int rank = 0; rank < world->size; rank++) {
        if (!roll->answered[rank] && silent++ < MAX_NAMED)
            ns_error_set(why, "%s%s rank %d on %s", why->message, silent > 1 ? "," : "", rank,
                         world->hosts[rank].text);
    }
    if (silent > MAX_NAMED)
        ns_error_set(why, "%s and %d more", why->message, silent - MAX_NAMED);
    if (silent == 0)
        ns_error_set(why,
                     "a collective has not finished in %g s (comm.timeout), though all ranks "
                     "answer; a GPU or its network has stalled",
                     world->timeout);
}

bool ns_roll_call_poll(ns_roll_call *roll, const ns_comm *world, double waited, ns_error *why)
{
    if (waited < LISTEN_AFTER)
        return false;
    /* A wait without a limit is for others' work, which may need this core. */
    if (isinf(world->timeout))
        usleep((useconds_t)(1e6 * NS_MIN(waited / 20, LONGEST_NAP)));
    double now = ns_now(), call_seconds = NS_MIN(LONGEST_CALL, world->timeout / 2);
    if (roll->called_at < now - waited)
        roll->called_at = 0; /* it was made in an earlier wait, which ended after all */
    if (NS_MIN(waited, now - roll->polled_at) > call_seconds)
        keep_quiet(roll, now); /* this rank has been suspended, and may be the cause */
    roll->polled_at = now;
    read_messages(roll, world, now);
    if (waited < world->timeout - call_seconds || now < roll->quiet_until)
        return false;
    if (roll->called_at == 0)
        call_all(roll, world, now);
    if (now - roll->called_at < call_seconds)
        return false;
    name_the_silent(roll, world, why);
    return true;
}
