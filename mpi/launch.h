/* What a launcher's variables say about this process. It calls nothing of MPI. */
#ifndef NS_MPI_LAUNCH_H
#define NS_MPI_LAUNCH_H

#include "comm/comm.h"
#include "mpi/caller.h"

typedef enum {
    NS_NO_LAUNCHER,
    NS_OPEN_MPI_LAUNCHER,
    NS_HYDRA, /* MPICH's */
    NS_SRUN,
    NS_OTHER_LAUNCHER
} ns_launcher;

typedef struct {
    ns_launcher launcher; /* none also where the variables were only inherited */
    ns_caller caller;
    int rank, tasks;    /* 0 tasks if it does not say */
    ns_job_place place; /* −1 and 0 for what it does not say */
    bool pmi, pmix;     /* the protocols by which it connects these tasks */
} ns_launch;

ns_launch ns_find_launch(void);

#endif
