/* One collective under way, as rounds (comm/rounds.h) of non-blocking messages.
 *
 * MPI's own non-blocking collectives are not used: Open MPI's send whole buffers up and down a
 * tree, or from all to all. Its blocking ones scale, but cannot have a deadline. */
#ifndef NS_MPI_COLLECTIVE_H
#define NS_MPI_COLLECTIVE_H

#include <mpi.h>

#include "comm/rounds.h"
#include "core/shape.h"

/* Start from {ranks, tag}. It serves one collective after another, and no other under way on these
 * ranks may have its tag. */
typedef struct {
    MPI_Comm ranks;
    int tag;
    ns_rounds rounds;
    int round;
    char *data;
    ns_dtype type; /* of what is added */
    MPI_Request *requests;
    int request_count;
    char *addends;
    size_t addend_bytes;
} ns_collective;

/* Begins its rounds on the data. Returns the bytes that this rank will send. */
int64_t ns_collective_start(ns_collective *collective, void *data, ns_dtype type);

/* Moves on as far as it can without waiting. True once it has finished. */
bool ns_collective_advance(ns_collective *collective);

void ns_collective_free(ns_collective *collective);

/* Fatal unless the code is MPI_SUCCESS. */
void ns_mpi_check(int code, const char *what);

#endif
