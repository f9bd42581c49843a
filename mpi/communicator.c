/* Every collective is started without blocking and then polled, so that it can have a deadline. */
#include "mpi/communicator.h"

#include <sched.h>
#include <unistd.h>

#include "core/log.h"
#include "core/memory.h"
#include "core/version.h"
#include "mpi/collective.h"
#include "mpi/roll_call.h"

#define MAX_UNDER_WAY 16
#define BLOCKING_PIECE (1 << 20) /* elements; it bounds the buffer for addends */
#define SPIN_SECONDS 1e-4        /* after which ranks that share a core take turns */

typedef struct {
    ns_comm table;
    MPI_Comm ranks;
    bool ends_mpi;
    ns_roll_call roll;
    ns_placement place;
    ns_collective under_way[MAX_UNDER_WAY]; /* the first `started` have not been joined */
    int started;
} mpi_world;

static bool overdue(ns_comm *comm, double waited, ns_error *why)
{
    return ns_roll_call_poll(&((mpi_world *)comm)->roll, comm, waited, why);
}

static MPI_Comm ranks_of(ns_comm *comm)
{
    return ((mpi_world *)comm)->ranks;
}

static bool advance(mpi_world *self)
{
    bool done = true;
    for (int i = 0; i < self->started; i++)
        done &= ns_collective_advance(&self->under_way[i]);
    return done;
}

static void join(ns_comm *comm)
{
    mpi_world *self = (mpi_world *)comm;
    for (double started = ns_now(); !advance(self);) {
        double waited = ns_now() - started;
        ns_error why;
        if (overdue(comm, waited, &why))
            ns_fatal("%s", why.message);
        if (waited > SPIN_SECONDS)
            sched_yield();
    }
    self->started = 0;
}

/* To be planned, and then started. */
static ns_rounds *next_rounds(mpi_world *self)
{
    if (self->started == MAX_UNDER_WAY)
        join(&self->table);
    return &self->under_way[self->started].rounds;
}

static void start(mpi_world *self, void *data, ns_dtype type)
{
    self->table.sent_bytes += ns_collective_start(&self->under_way[self->started++], data, type);
}

/* The rounds move on whenever this rank comes here, so no rank waits before the join. */
static void start_all_reduce(ns_comm *comm, void *data, int64_t count, ns_dtype type)
{
    mpi_world *self = (mpi_world *)comm;
    ns_plan_all_reduce(next_rounds(self), self->place, count, ns_dtype_size(type));
    start(self, data, type);
    advance(self);
}

static void all_reduce(ns_comm *comm, void *data, int64_t count, ns_dtype type)
{
    for (int64_t done = 0; done < count; done += BLOCKING_PIECE) {
        start_all_reduce(comm, (char *)data + done * ns_dtype_size(type),
                         NS_MIN(count - done, BLOCKING_PIECE), type);
        join(comm);
    }
}

static void gather_shares(ns_comm *comm, void *table, int64_t rows, size_t row_bytes)
{
    mpi_world *self = (mpi_world *)comm;
    ns_plan_all_gather(next_rounds(self), self->place, rows, row_bytes);
    start(self, table, NS_I32);
    join(comm);
}

static void all_gather(ns_comm *comm, void *data, size_t bytes)
{
    gather_shares(comm, data, comm->size, bytes);
}

static void reduce_scatter(ns_comm *comm, void *data, int64_t count, ns_dtype type)
{
    mpi_world *self = (mpi_world *)comm;
    ns_plan_reduce_scatter(next_rounds(self), self->place, count * comm->size, ns_dtype_size(type));
    start(self, data, type);
    join(comm);
}

static void broadcast(ns_comm *comm, void *data, size_t bytes, int root)
{
    mpi_world *self = (mpi_world *)comm;
    ns_plan_broadcast(next_rounds(self), self->place, bytes, root);
    start(self, data, NS_I32);
    join(comm);
}

static int consecutive_ranks_per_host(ns_comm *comm)
{
    int32_t(*places)[2] = ns_alloc(comm->size, sizeof *places);
    places[comm->rank][0] = comm->local_rank;
    places[comm->rank][1] = comm->local_size;
    all_gather(comm, places, sizeof *places);
    bool regular = true;
    for (int rank = 0; rank < comm->size; rank++)
        regular &= places[rank][1] == places[0][1] && places[rank][0] == rank % places[0][1];
    free(places);
    return regular ? comm->local_size : 1;
}

static ns_comm *split(ns_comm *comm, int group)
{
    MPI_Comm part;
    ns_mpi_check(MPI_Comm_split(ranks_of(comm), group, comm->rank, &part), "forming groups");
    ns_comm *own = ns_mpi_wrap(part, false);
    MPI_Comm_free(&part);
    return own;
}

/* Other threads, such as the one that watches a GPU, may not call MPI. The launcher sees the exit.
 */
static void abort_job(ns_comm *comm, int status)
{
    int is_main;
    MPI_Is_thread_main(&is_main);
    if (!is_main)
        _exit(status);
    MPI_Abort(ranks_of(comm), status);
}

bool ns_mpi_is_running(void)
{
    int started, ended;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    return started && !ended;
}

static void close_world(ns_comm *comm)
{
    mpi_world *self = (mpi_world *)comm;
    /* The launcher kills the job when one rank exits with an error: let rank 0 finish speaking. */
    if (self->ends_mpi)
        all_reduce(comm, &(int32_t){0}, 1, NS_I32);
    if (ns_mpi_is_running()) {
        MPI_Comm_free(&self->roll.channel);
        MPI_Comm_free(&self->ranks);
    }
    if (self->ends_mpi)
        MPI_Finalize();
    for (int i = 0; i < MAX_UNDER_WAY; i++)
        ns_collective_free(&self->under_way[i]);
    free(self->roll.answered);
    free(comm->hosts);
    free(self);
}

ns_comm *ns_mpi_wrap(MPI_Comm ranks, bool ends_mpi)
{
    mpi_world *self = NS_NEW(mpi_world, 1);
    self->ends_mpi = ends_mpi;
    ns_mpi_check(MPI_Comm_dup(ranks, &self->ranks), "joining the ranks");
    MPI_Comm_set_errhandler(self->ranks, MPI_ERRORS_RETURN);
    ns_comm *comm = &self->table;
    *comm = (ns_comm){.timeout = NS_DEFAULT_TIMEOUT,
                      .all_reduce = all_reduce,
                      .start_all_reduce = start_all_reduce,
                      .join = join,
                      .all_gather = all_gather,
                      .gather_shares = gather_shares,
                      .reduce_scatter = reduce_scatter,
                      .broadcast = broadcast,
                      .overdue = overdue,
                      .split = split,
                      .abort = abort_job,
                      .close = close_world};
    MPI_Comm host;
    MPI_Comm_rank(self->ranks, &comm->rank);
    MPI_Comm_size(self->ranks, &comm->size);
    ns_mpi_check(MPI_Comm_dup(self->ranks, &self->roll.channel), "opening a channel");
    ns_mpi_check(MPI_Comm_split_type(self->ranks, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host),
                 "finding this host's ranks");
    MPI_Comm_rank(host, &comm->local_rank);
    MPI_Comm_size(host, &comm->local_size);
    MPI_Comm_free(&host);
    for (int i = 0; i < MAX_UNDER_WAY; i++)
        self->under_way[i] = (ns_collective){self->ranks, .tag = i};
    self->place = (ns_placement){comm->rank, comm->size, 1};
    self->place.per_host = consecutive_ranks_per_host(comm);
    comm->hosts = NS_NEW(ns_host_name, comm->size);
    comm->hosts[comm->rank] = ns_comm_solo()->hosts[0];
    all_gather(comm, comm->hosts, sizeof *comm->hosts);

    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(version, &length);
    ns_note_library("mpi", "%.*s", (int)strcspn(version, ",\n"), version);
    return comm;
}
