#include "mpi/world.h"

#include <mpi.h>

#include "core/memory.h"

/* MPI counts are ints. */
#define LARGEST_MESSAGE (1 << 30)

static void check(int code, const char *what)
{
    if (code == MPI_SUCCESS)
        return;
    char cause[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(code, cause, &length);
    ns_fatal("%s failed: %s", what, cause);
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

static void all_reduce(ns_comm *comm NS_UNUSED, void *data, int64_t count, ns_dtype type)
{
    for (int64_t done = 0; done < count; done += LARGEST_MESSAGE)
        check(MPI_Allreduce(MPI_IN_PLACE, (char *)data + done * ns_dtype_size(type),
                            (int)NS_MIN(count - done, LARGEST_MESSAGE), mpi_type(type), MPI_SUM,
                            MPI_COMM_WORLD),
              "all-reduce");
}

static void all_gather(ns_comm *comm NS_UNUSED, void *data, size_t bytes)
{
    check(MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, data, message_count((int64_t)bytes),
                        MPI_BYTE, MPI_COMM_WORLD),
          "all-gather");
}

static void reduce_scatter(ns_comm *comm, void *data, int64_t count, ns_dtype type)
{
    check(MPI_Reduce_scatter_block(MPI_IN_PLACE, data, message_count(count), mpi_type(type),
                                   MPI_SUM, MPI_COMM_WORLD),
          "reduce-scatter");
    /* MPI leaves the result at the front; the seam, like NCCL, in the rank's own block. */
    size_t bytes = (size_t)count * ns_dtype_size(type);
    memmove((char *)data + comm->rank * bytes, data, bytes);
}

static void broadcast(ns_comm *comm NS_UNUSED, void *data, size_t bytes, int root)
{
    for (size_t done = 0; done < bytes; done += LARGEST_MESSAGE)
        check(MPI_Bcast((char *)data + done, (int)NS_MIN(bytes - done, LARGEST_MESSAGE), MPI_BYTE,
                        root, MPI_COMM_WORLD),
              "broadcast");
}

static void abort_job(ns_comm *comm NS_UNUSED, int status)
{
    MPI_Abort(MPI_COMM_WORLD, status);
}

static void close_world(ns_comm *comm)
{
    /* The launcher kills the job when one rank exits with an error: let rank 0 finish speaking. */
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    free(comm);
}

ns_status ns_world_open(ns_comm **out, ns_error *err)
{
    *out = ns_comm_solo();
    if (!getenv("OMPI_COMM_WORLD_SIZE") && !getenv("PMIX_RANK") && !getenv("PMI_RANK")) {
        const char *tasks = getenv("SLURM_STEP_NUM_TASKS");
        if (tasks && strtol(tasks, NULL, 10) > 1)
            return ns_fail(err, NS_BAD_INPUT,
                           "srun started %s tasks without MPI, so each would train alone; add "
                           "--mpi=pmix",
                           tasks);
        return NS_OK;
    }
    int provided;
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS)
        return ns_fail(err, NS_FAILED, "MPI did not start");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);

    ns_comm *comm = *out = NS_NEW(ns_comm, 1);
    *comm = (ns_comm){.all_reduce = all_reduce,
                      .start_all_reduce = all_reduce,
                      .join = ns_comm_nothing,
                      .all_gather = all_gather,
                      .reduce_scatter = reduce_scatter,
                      .broadcast = broadcast,
                      .abort = abort_job,
                      .close = close_world};
    MPI_Comm host;
    MPI_Comm_rank(MPI_COMM_WORLD, &comm->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &comm->size);
    check(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host),
          "finding this host's ranks");
    MPI_Comm_rank(host, &comm->local_rank);
    MPI_Comm_size(host, &comm->local_size);
    MPI_Comm_free(&host);
    return NS_OK;
}
