/* Every collective is started without blocking and then polled, so that it can have a deadline. */
#include "mpi/communicator.h"

#include <unistd.h>

#include "core/log.h"
#include "core/memory.h"
#include "core/version.h"
#include "mpi/roll_call.h"

/* MPI counts are ints. */
#define MAX_MESSAGE (1 << 30)
#define MAX_UNDER_WAY 16

typedef struct {
    ns_comm table;
    MPI_Comm ranks;
    bool ends_mpi;
    ns_roll_call roll;
    MPI_Request request;
    MPI_Request under_way[MAX_UNDER_WAY]; /* all-reduces that have not been joined */
    int started;
} mpi_world;

static void check(int code, const char *what)
{
    if (code == MPI_SUCCESS)
        return;
    char cause[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(code, cause, &length);
    ns_fatal("%s failed: %s", what, cause);
}

static bool overdue(ns_comm *comm, double waited, ns_error *why)
{
    return ns_roll_call_poll(&((mpi_world *)comm)->roll, comm, waited, why);
}

static MPI_Comm ranks_of(ns_comm *comm)
{
    return ((mpi_world *)comm)->ranks;
}

static MPI_Request *request_of(ns_comm *comm)
{
    return &((mpi_world *)comm)->request;
}

static void await_all(ns_comm *comm, const char *what, MPI_Request *requests, int count)
{
    double started = ns_now();
    for (int done = 0; !done;) {
        check(MPI_Testall(count, requests, &done, MPI_STATUSES_IGNORE), what);
        ns_error why;
        if (!done && overdue(comm, ns_now() - started, &why))
            ns_fatal("%s", why.message);
    }
}

/* `code` is the result of starting the communicator's request. */
static void await(ns_comm *comm, const char *what, int code)
{
    check(code, what);
    await_all(comm, what, request_of(comm), 1);
}

static int message_count(int64_t count)
{
    if (count > INT32_MAX)
        ns_fatal("a collective of %.3g elements a rank is past MPI's limit of 2^31", (double)count);
    return (int)count;
}

static MPI_Datatype mpi_type(ns_dtype type)
{
    return type == NS_F32   ? MPI_FLOAT
           : type == NS_F64 ? MPI_DOUBLE
           : type == NS_I32 ? MPI_INT32_T
                            : MPI_INT64_T;
}

static void join(ns_comm *comm)
{
    mpi_world *self = (mpi_world *)comm;
    await_all(comm, "all-reduce", self->under_way, self->started);
    self->started = 0;
}

/* MPI moves the data whenever this rank calls it, so no rank waits for another before the join. */
static void start_all_reduce(ns_comm *comm, void *data, int64_t count, ns_dtype type)
{
    mpi_world *self = (mpi_world *)comm;
    for (int64_t done = 0; done < count; done += MAX_MESSAGE) {
        if (self->started == MAX_UNDER_WAY)
            join(comm);
        check(MPI_Iallreduce(MPI_IN_PLACE, (char *)data + done * ns_dtype_size(type),
                             (int)NS_MIN(count - done, MAX_MESSAGE), mpi_type(type), MPI_SUM,
                             ranks_of(comm), &self->under_way[self->started++]),
              "all-reduce");
    }
    check(MPI_Testall(self->started, self->under_way, &(int){0}, MPI_STATUSES_IGNORE),
          "all-reduce");
}

static void all_reduce(ns_comm *comm, void *data, int64_t count, ns_dtype type)
{
    start_all_reduce(comm, data, count, type);
    join(comm);
}

static void all_gather(ns_comm *comm, void *data, size_t bytes)
{
    await(comm, "all-gather",
          MPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, data, message_count((int64_t)bytes),
                         MPI_BYTE, ranks_of(comm), request_of(comm)));
}

static void reduce_scatter(ns_comm *comm, void *data, int64_t count, ns_dtype type)
{
    await(comm, "reduce-scatter",
          MPI_Ireduce_scatter_block(MPI_IN_PLACE, data, message_count(count), mpi_type(type),
                                    MPI_SUM, ranks_of(comm), request_of(comm)));
    /* MPI leaves the result at the front; the seam, like NCCL, in the rank's own block. */
    size_t bytes = (size_t)count * ns_dtype_size(type);
    memmove((char *)data + comm->rank * bytes, data, bytes);
}

static void broadcast(ns_comm *comm, void *data, size_t bytes, int root)
{
    for (size_t done = 0; done < bytes; done += MAX_MESSAGE)
        await(comm, "broadcast",
              MPI_Ibcast((char *)data + done, (int)NS_MIN(bytes - done, MAX_MESSAGE), MPI_BYTE,
                         root, ranks_of(comm), request_of(comm)));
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
        await(comm, "closing", MPI_Ibarrier(self->ranks, request_of(comm)));
    if (ns_mpi_is_running()) {
        MPI_Comm_free(&self->roll.channel);
        MPI_Comm_free(&self->ranks);
    }
    if (self->ends_mpi)
        MPI_Finalize();
    free(self->roll.answered);
    free(comm->hosts);
    free(self);
}

ns_comm *ns_mpi_wrap(MPI_Comm ranks, bool ends_mpi)
{
    mpi_world *self = NS_NEW(mpi_world, 1);
    self->ends_mpi = ends_mpi;
    check(MPI_Comm_dup(ranks, &self->ranks), "joining the ranks");
    MPI_Comm_set_errhandler(self->ranks, MPI_ERRORS_RETURN);
    ns_comm *comm = &self->table;
    *comm = (ns_comm){.timeout = NS_DEFAULT_TIMEOUT,
                      .all_reduce = all_reduce,
                      .start_all_reduce = start_all_reduce,
                      .join = join,
                      .all_gather = all_gather,
                      .reduce_scatter = reduce_scatter,
                      .broadcast = broadcast,
                      .overdue = overdue,
                      .abort = abort_job,
                      .close = close_world};
    MPI_Comm host;
    MPI_Comm_rank(self->ranks, &comm->rank);
    MPI_Comm_size(self->ranks, &comm->size);
    check(MPI_Comm_dup(self->ranks, &self->roll.channel), "opening a channel");
    check(MPI_Comm_split_type(self->ranks, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host),
          "finding this host's ranks");
    MPI_Comm_rank(host, &comm->local_rank);
    MPI_Comm_size(host, &comm->local_size);
    MPI_Comm_free(&host);
    comm->hosts = NS_NEW(ns_host_name, comm->size);
    comm->hosts[comm->rank] = ns_comm_solo()->hosts[0];
    all_gather(comm, comm->hosts, sizeof *comm->hosts);

    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(version, &length);
    ns_note_library("mpi", "%.*s", (int)strcspn(version, ",\n"), version);
    return comm;
}
