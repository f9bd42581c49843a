#include "mpi/world.h"

#include <dlfcn.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/memory.h"
#include "mpi/communicator.h"
#include "mpi/launch.h"
#include "mpi/start_deadline.h"

#ifdef OPEN_MPI
#define IS_OPEN_MPI true
#define OWN_MPI "Open MPI"
#define OWN_SRUN "srun --mpi=pmix"
#else
#define IS_OPEN_MPI false
#define OWN_MPI "MPICH"
#define OWN_SRUN "srun --mpi=pmi2 (or pmix, if it was built for that)"
#endif

/* Open MPI 4 has these components only if it was configured for them, and 5 has none. */
static bool open_mpi_speaks_pmi(void)
{
    const char *const components[] = {"opal_pmix_s1", "opal_pmix_s2", "opal_pmix_cray"};
    int unused;
    if (MPI_T_init_thread(MPI_THREAD_SINGLE, &unused) != MPI_SUCCESS)
        return true;
    for (int i = 0; i < NS_COUNT(components); i++) {
        if (MPI_T_category_get_index(components[i], &unused) == MPI_SUCCESS)
            return true; /* left open: MPI_Init fails after MPI_T_finalize in some versions */
    }
    MPI_T_finalize();
    return false;
}

/* Only if it was linked with the library. Its built-in client cannot reach a PMIx server. */
static bool mpich_speaks_pmix(void)
{
    return dlopen("libpmix.so.2", RTLD_LAZY | RTLD_NOLOAD) != NULL;
}

/* PMI serves a task once, and then closes its socket. */
static bool pmi_is_spent(void)
{
    const char *number = getenv("PMI_FD");
    struct pollfd socket = {number ? (int)strtol(number, NULL, 10) : -1, POLLRDHUP, 0};
    return poll(&socket, 1, 0) > 0;
}

/* False where MPI_Init would abort. Otherwise the size of its world tells. */
static bool may_connect(const ns_launch *launch)
{
    if (launch->pmix &&
        (IS_OPEN_MPI || (launch->launcher != NS_OPEN_MPI_LAUNCHER && mpich_speaks_pmix())))
        return true;
    if (launch->pmix && !launch->pmi)
        return false;
    if (launch->pmi && pmi_is_spent())
        return false;
    /* An MPICH that is linked with Slurm's PMI library needs no variable. */
    if (!IS_OPEN_MPI)
        return launch->pmi || !getenv("PMI_FD");
    return launch->pmi && launch->launcher != NS_HYDRA &&
           (launch->launcher != NS_SRUN || open_mpi_speaks_pmi());
}

/* Tasks that cannot reach each other would each take itself for rank 0. In the program only the
 * first one says so. */
static ns_status refuse_lone_tasks(const ns_launch *launch, bool spent, bool in_library,
                                   ns_error *err)
{
    if (launch->rank > 0 && !in_library) {
        sleep(1); /* or the launcher might kill the first before it has spoken */
        _Exit(NS_BAD_INPUT);
    }
    if (launch->launcher == (IS_OPEN_MPI ? NS_HYDRA : NS_OPEN_MPI_LAUNCHER))
        return ns_fail(err, NS_BAD_INPUT,
                       "this nesy was built with " OWN_MPI ", but %s's mpirun has started it, so "
                       "each task would train alone; use " OWN_MPI "'s mpirun",
                       IS_OPEN_MPI ? "MPICH" : "Open MPI");
    if (spent)
        return ns_fail(err, NS_BAD_INPUT,
                       "the launcher's PMI socket (PMI_FD) is closed: it connects the tasks only "
                       "once, and a wrapper must pass it on; give each command an srun or mpirun "
                       "of its own, or NESY_ALONE=1");
    return ns_fail(err, NS_BAD_INPUT,
                   "%d tasks were started that " OWN_MPI " cannot connect, so each would train "
                   "alone; use " OWN_SRUN ", or the mpirun of the build that nesy is linked with%s",
                   launch->tasks,
                   launch->caller == NS_CALLED_BY_LAUNCHER
                       ? ""
                       : "; NESY_ALONE=1 runs a command in one task by itself");
}

static ns_status start_mpi(ns_comm **out, const ns_launch *launch, int thread_level, ns_error *err)
{
    /* A later command of this task could not attach to PMIx's store in shared memory. */
    if (launch->pmix && launch->caller != NS_CALLED_BY_LAUNCHER)
        setenv("PMIX_MCA_gds", "hash", false);
    ns_status status = ns_start_deadline_set(launch->rank, err);
    int provided;
    if (MPI_Init_thread(NULL, NULL, thread_level, &provided) != MPI_SUCCESS)
        return ns_fail(err, NS_FAILED, "MPI did not start");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    *out = ns_mpi_wrap(MPI_COMM_WORLD, true);
    ns_start_deadline_clear();
    return ns_comm_agree(*out, status, err);
}

static bool is_told_alone(void)
{
    const char *alone = getenv("NESY_ALONE");
    return alone && *alone && strcmp(alone, "0") != 0;
}

bool ns_first_task_speaks_for_this_one(void)
{
    ns_launch launch = ns_find_launch();
    return !is_told_alone() && launch.rank > 0 && launch.caller != NS_CALLED_BY_SCRIPT;
}

ns_status ns_world_open_to_read(ns_comm **out, ns_error *err)
{
    ns_launch launch = ns_find_launch();
    *out = ns_comm_solo();
    /* PMI's one connection is kept for a command that needs it. */
    if (launch.caller == NS_CALLED_BY_SCRIPT && !launch.pmix)
        return NS_OK;
    return ns_world_open(out, err);
}

static ns_status open_world(ns_comm **out, bool in_library, ns_error *err)
{
    *out = ns_comm_solo();
    ns_launch launch = ns_find_launch();
    if (launch.tasks == 1 || is_told_alone())
        return NS_OK;
    if (in_library && ns_mpi_is_running())
        return ns_world_join(out, (int)MPI_Comm_c2f(MPI_COMM_WORLD), err);
    int ended;
    MPI_Finalized(&ended);
    if (ended)
        return ns_fail(err, NS_BAD_INPUT, "MPI has ended in this process, and cannot start again");
    if (!may_connect(&launch))
        return refuse_lone_tasks(&launch, launch.pmi && pmi_is_spent(), in_library, err);
    /* The library's calls take turns, but may come from any thread. */
    NS_TRY(start_mpi(out, &launch, in_library ? MPI_THREAD_SERIALIZED : MPI_THREAD_FUNNELED, err));
    return (*out)->size == 1 && launch.tasks > 1
               ? refuse_lone_tasks(&launch, false, in_library, err)
               : NS_OK;
}

ns_status ns_world_open(ns_comm **out, ns_error *err)
{
    return open_world(out, false, err);
}

ns_status ns_world_open_in_library(ns_comm **out, ns_error *err)
{
    return open_world(out, true, err);
}

/* The calls of a program with both libraries go to one, whose handles mean nothing to the other. */
static bool runs_on_own_mpi(void)
{
    char version[1 << 14] = ""; /* past either's MPI_MAX_LIBRARY_VERSION_STRING */
    MPI_Get_library_version(version, &(int){0});
    return (strstr(version, "Open MPI") != NULL) == IS_OPEN_MPI;
}

/* MPICH reports a bad handle through these two communicators, which by default end the job. */
static bool is_intracommunicator(MPI_Comm ranks)
{
    MPI_Comm reporters[] = {MPI_COMM_WORLD, MPI_COMM_SELF};
    MPI_Errhandler callers[NS_COUNT(reporters)];
    for (int i = 0; i < NS_COUNT(reporters); i++) {
        MPI_Comm_get_errhandler(reporters[i], &callers[i]);
        MPI_Comm_set_errhandler(reporters[i], MPI_ERRORS_RETURN);
    }
    /* Open MPI gives a null pointer for a handle that is none. */
    int between_groups = 0;
    bool valid = ranks && ranks != MPI_COMM_NULL &&
                 MPI_Comm_test_inter(ranks, &between_groups) == MPI_SUCCESS;
    for (int i = 0; i < NS_COUNT(reporters); i++) {
        MPI_Comm_set_errhandler(reporters[i], callers[i]);
        MPI_Errhandler_free(&callers[i]);
    }
    return valid && !between_groups;
}

ns_status ns_world_join(ns_comm **out, int communicator, ns_error *err)
{
    if (!runs_on_own_mpi())
        return ns_fail(err, NS_BAD_INPUT,
                       "nesy was built with " OWN_MPI ", but this program runs on another MPI; "
                       "build both with the same");
    if (!ns_mpi_is_running())
        return ns_fail(err, NS_BAD_INPUT,
                       "MPI is not running: call MPI_Init_thread first, in the " OWN_MPI
                       " that nesy was built with");
    MPI_Comm ranks = MPI_Comm_f2c(communicator);
    if (!is_intracommunicator(ranks))
        return ns_fail(err, NS_BAD_INPUT,
                       "the communicator is null, freed or an intercommunicator");
    *out = ns_mpi_wrap(ranks, false);
    return NS_OK;
}

ns_job_place ns_place_in_job(const ns_comm *world)
{
    ns_job_place place = ns_find_launch().place;
    /* srun gives each task its own cores, so their number does not matter. */
    return (ns_job_place){place.local_rank >= 0 ? place.local_rank : world->local_rank,
                          place.local_size > 0 ? place.local_size : world->local_size};
}
