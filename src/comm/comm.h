/* The seam between ranks. Every rank makes the same calls in the same order, with equal counts.
 * All collectives work in place, and a failure of the network is fatal (core/error.h).
 *
 * A GPU may hold back a step's collectives until the step ends, and the hosts then agree on its
 * graph. So within a step, join every device collective and let no host collective follow one. */
#ifndef NS_COMM_COMM_H
#define NS_COMM_COMM_H

#include <stdbool.h>

#include "backend/backend.h"
#include "core/error.h"
#include "core/shape.h"

#define NS_DEFAULT_TIMEOUT 600

typedef struct {
    char text[72];
} ns_host_name;

/* A process among all of its job on this host, if the communicator may have only some; or {0}. */
typedef struct {
    int local_rank, local_size;
} ns_job_place;

typedef struct ns_comm ns_comm;

struct ns_comm {
    int rank, size;
    int local_rank, local_size; /* among the ranks of this host */
    ns_job_place job;
    int neighbours;      /* all of the job that may run on this rank's cores, or 0 if not counted */
    ns_host_name *hosts; /* [size] */
    double timeout;      /* seconds of waiting for other ranks that end the job */
    int64_t sent_bytes;  /* by this rank through MPI, since the last run ended */

    /* data[count] becomes the sum over ranks. */
    void (*all_reduce)(ns_comm *, void *data, int64_t count, ns_dtype type);
    /* The same, but later work need not wait for it: leave the data alone until join. */
    void (*start_all_reduce)(ns_comm *, void *data, int64_t count, ns_dtype type);
    void (*join)(ns_comm *);
    /* data[size][bytes]: each rank brings its own block and receives the others. */
    void (*all_gather)(ns_comm *, void *data, size_t bytes);
    /* data[size][count]: block `rank` becomes its sum over ranks; the others are unspecified. */
    void (*reduce_scatter)(ns_comm *, void *data, int64_t count, ns_dtype type);
    void (*broadcast)(ns_comm *, void *data, size_t bytes, int root);

    /* The host's communicator only; see ns_comm_gather_shares. */
    void (*gather_shares)(ns_comm *, void *table, int64_t rows, size_t row_bytes);
    /* Likewise. Poll it during any other wait for ranks: true, with the reason,
     * once this rank must end the job. As a rule only one rank is told so. */
    bool (*overdue)(ns_comm *, double waited, ns_error *why);
    /* The same, of several ranks: one over those that give this `group`. The caller closes it. */
    ns_comm *(*split)(ns_comm *, int group);
    /* Not collective: ends every rank with this exit status. */
    void (*abort)(ns_comm *, int status);
    void (*close)(ns_comm *);
};

/* Everything a rank computes with. On the CPU the two communicators are one. */
typedef struct {
    ns_backend *backend;
    ns_comm *host;       /* for host memory; blocks */
    ns_comm *device;     /* for the back end's memory; queued in order with its calls */
    bool oversubscribed; /* some ranks have more threads than cores */
} ns_context;

/* Collective. Closes all but the host communicator. Accepts a zeroed context. */
void ns_context_close(ns_context *context);

/* One rank alone, for any memory. It is static: closing it is optional. */
ns_comm *ns_comm_solo(void);

/* For entries that have nothing to do. */
void ns_comm_nothing(ns_comm *comm);

/* Not collective. Says why on standard error, and ends every rank. */
void ns_comm_abort(ns_comm *host, const char *message);

/* Collective. A copy of rank 0's text, which the caller frees. */
char *ns_comm_broadcast_text(ns_comm *host, const char *text);

/* Collective. If any rank failed, all return the status and message of the first that did. Call
 * it after each stretch of work that can fail on one rank alone, before the next collective. */
ns_status ns_comm_agree(ns_comm *host, ns_status status, ns_error *err);

/* Collective. NS_STOPPED, saying why, if any rank has a request to stop (core/stop.h). */
ns_status ns_comm_poll_stop(ns_comm *host, double budget_seconds, ns_error *err);

/* What a rank has put through one kind of collective. The payload is the size of the result; what
 * is sent follows from it, for NCCL's ring as for rounds.h. */
typedef struct {
    int64_t calls, payload_bytes, sent_bytes;
} ns_traffic;

void ns_count_all_reduce(ns_traffic *traffic, const ns_comm *comm, size_t bytes);
void ns_count_all_gather(ns_traffic *traffic, const ns_comm *comm, size_t block_bytes);

/* A rank's rows of a table that is shared out in order. */
typedef struct {
    int64_t begin, count;
} ns_share;

ns_share ns_comm_share(const ns_comm *comm, int64_t rows);

/* Collective. Each rank has filled its share of table[rows][row_bytes], and receives the rest. */
void ns_comm_gather_shares(ns_comm *host, void *table, int64_t rows, size_t row_bytes);

#endif
