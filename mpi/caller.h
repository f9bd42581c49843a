/* Who has called this process. A launcher's variables reach everything that its task starts, so
 * they alone do not tell whether the other tasks run the same command. */
#ifndef NS_MPI_CALLER_H
#define NS_MPI_CALLER_H

/* Of several callers, the one that comes last here counts. */
typedef enum {
    NS_CALLED_BY_LAUNCHER, /* or by a caller that cannot be seen, as from some containers */
    NS_CALLED_BY_PROGRAM,  /* that the launcher started, such as a profiler */
    NS_CALLED_BY_SCRIPT,   /* that the launcher started */
    NS_CALLED_ALONE        /* at a prompt or in a batch script: no other task runs this command */
} ns_caller;

/* From the ancestors that were started with the same values of these variables[count]. */
ns_caller ns_find_caller(const char *const *variables, int count);

#endif
