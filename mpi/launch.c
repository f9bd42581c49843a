#include "mpi/launch.h"

#include <string.h>

#include "core/memory.h"

#define SLURM_NAMESPACE "slurm.pmix."

/* A new launch changes at least one of these. */
static const char *const task_variables[] = {"OMPI_COMM_WORLD_SIZE",
                                             "PMIX_NAMESPACE",
                                             "PMIX_RANK",
                                             "PMI_SIZE",
                                             "PMI_RANK",
                                             "PMI_FD",
                                             "PMI_PORT",
                                             "MPI_LOCALNRANKS",
                                             "SLURM_JOB_ID",
                                             "SLURM_PROCID",
                                             "SLURM_STEP_ID",
                                             "SLURM_STEP_NUM_TASKS"};

static const char *text_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? text : "";
}

static int number_in(const char *variable, int otherwise)
{
    return *text_in(variable) ? (int)strtol(text_in(variable), NULL, 10) : otherwise;
}

/* Whether it is JOB.STEP, and not left from the step in which srun or sbatch was called. The parts
 * of a heterogeneous job go by another's number. */
static bool names_this_step(const char *id)
{
    char *step = ns_format("%s.%s", text_in("SLURM_JOB_ID"), text_in("SLURM_STEP_ID"));
    bool same = strcmp(id, step) == 0 || getenv("SLURM_HET_SIZE");
    free(step);
    return same;
}

/* An mpirun may run in a step and start its helpers by srun, so Slurm's variables count last. */
static ns_launch read_variables(void)
{
    if (getenv("OMPI_COMM_WORLD_SIZE"))
        return (ns_launch){NS_OPEN_MPI_LAUNCHER, .rank = number_in("OMPI_COMM_WORLD_RANK", 0),
                           .tasks = number_in("OMPI_COMM_WORLD_SIZE", 0),
                           .place = {number_in("OMPI_COMM_WORLD_LOCAL_RANK", -1),
                                     number_in("OMPI_COMM_WORLD_LOCAL_SIZE", 0)},
                           .pmix = true};
    if (getenv("MPI_LOCALNRANKS"))
        return (ns_launch){
            NS_HYDRA, .rank = number_in("PMI_RANK", number_in("PMI_ID", 0)),
            .tasks = number_in("PMI_SIZE", 0),
            .place = {number_in("MPI_LOCALRANKID", -1), number_in("MPI_LOCALNRANKS", 0)},
            .pmi = true};

    const char *space = text_in("PMIX_NAMESPACE");
    bool slurms_pmix = strncmp(space, SLURM_NAMESPACE, strlen(SLURM_NAMESPACE)) == 0;
    bool slurms_pmi = getenv("PMI_JOBID") && getenv("SLURM_STEP_NUM_TASKS");
    ns_launch launch = {NS_OTHER_LAUNCHER, .place = {number_in("SLURM_LOCALID", -1), 0}};
    launch.pmix =
        getenv("PMIX_RANK") && (!slurms_pmix || names_this_step(space + strlen(SLURM_NAMESPACE)));
    launch.pmi = getenv("PMI_RANK") && (!slurms_pmi || names_this_step(text_in("PMI_JOBID")));
    if (launch.pmi && !slurms_pmi) {
        launch.rank = number_in("PMI_RANK", 0);
        launch.tasks = number_in("PMI_SIZE", 0);
    } else if (launch.pmix && !slurms_pmix) {
        launch.rank = number_in("PMIX_RANK", 0);
    } else {
        launch.rank = number_in("SLURM_PROCID", 0);
        launch.tasks = number_in("SLURM_STEP_NUM_TASKS", 0);
        launch.launcher = launch.tasks > 0 ? NS_SRUN : NS_NO_LAUNCHER;
        /* That count may be of one part only. */
        if (launch.tasks == 1 && getenv("SLURM_HET_SIZE") && (launch.pmi || launch.pmix))
            launch.tasks = 0;
    }
    return launch;
}

ns_launch ns_find_launch(void)
{
    ns_launch launch = read_variables();
    if (launch.launcher != NS_NO_LAUNCHER)
        launch.caller = ns_find_caller(task_variables, NS_COUNT(task_variables));
    if (launch.launcher == NS_NO_LAUNCHER || launch.caller == NS_CALLED_ALONE)
        return (ns_launch){NS_NO_LAUNCHER, NS_CALLED_ALONE, .tasks = 1, .place = {-1, 0}};
    return launch;
}
