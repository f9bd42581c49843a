#include "mpi/world.h"

#include <stdlib.h>
#include <unistd.h>

#include "mpi/communicator.h"
#include "mpi/start_deadline.h"

static long number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : 0;
}

/* Tasks that cannot reach each other would each take itself for rank 0. The first one says so. */
static ns_status refuse_lone_tasks(ns_error *err)
{
    long by_pmi = number_in("PMI_SIZE"),
         tasks = by_pmi ? by_pmi : number_in("SLURM_STEP_NUM_TASKS");
    if (tasks < 2 || getenv("OMPI_COMM_WORLD_SIZE"))
        return NS_OK;
    if (number_in(by_pmi ? "PMI_RANK" : "SLURM_PROCID") > 0) {
        sleep(1); /* or the launcher might kill the first before it has spoken */
        _Exit(NS_BAD_INPUT);
    }
    return ns_fail(
        err, NS_BAD_INPUT,
        "%ld tasks were started that Open MPI cannot connect, so each would train alone; "
        "use srun --mpi=pmix, or Open MPI's own mpirun",
        tasks);
}

ns_status ns_world_open(ns_comm **out, ns_error *err)
{
    *out = ns_comm_solo();
    if (getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMIX_RANK") || getenv("PMI_RANK")) {
        ns_status status = ns_start_deadline_set(number_in("PMIX_RANK"), err);
        int provided;
        if (MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS)
            return ns_fail(err, NS_FAILED, "MPI did not start");
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        *out = ns_mpi_wrap(MPI_COMM_WORLD, true);
        ns_start_deadline_clear();
        NS_TRY(ns_comm_agree(*out, status, err));
    }
    return (*out)->size == 1 ? refuse_lone_tasks(err) : NS_OK;
}

ns_status ns_world_join(ns_comm **out, int communicator, ns_error *err)
{
    if (!ns_mpi_is_running())
        return ns_fail(err, NS_BAD_INPUT,
                       "MPI is not running: call MPI_Init_thread first, in the Open MPI that nesy "
                       "was built with");
    /* Open MPI gives a null pointer for a handle that is none. */
    MPI_Comm ranks = MPI_Comm_f2c(communicator);
    int between_groups = 0;
    if (!ranks || ranks == MPI_COMM_NULL ||
        MPI_Comm_test_inter(ranks, &between_groups) != MPI_SUCCESS || between_groups)
        return ns_fail(err, NS_BAD_INPUT,
                       "the communicator is null, freed or an intercommunicator");
    *out = ns_mpi_wrap(ranks, false);
    return NS_OK;
}

ns_job_place ns_place_in_job(const ns_comm *world)
{
    if (getenv("OMPI_COMM_WORLD_LOCAL_RANK"))
        return (ns_job_place){(int)number_in("OMPI_COMM_WORLD_LOCAL_RANK"),
                              (int)number_in("OMPI_COMM_WORLD_LOCAL_SIZE")};
    /* srun gives each task its own cores, so their number does not matter. */
    if (getenv("SLURM_LOCALID"))
        return (ns_job_place){(int)number_in("SLURM_LOCALID"), world->local_size};
    return (ns_job_place){world->local_rank, world->local_size};
}
