/* Two ranks that call libnesy differently: library-ranks CONF RUN [KEY=VALUE]...
 * Each prints the status and message of every call. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

#include "api/nesy.h"

static void show(const char *what, nesy_status status)
{
    printf("%s: %d %s\n", what, status, nesy_error());
}

int main(int count, char **arguments)
{
    int provided, rank;
    MPI_Init_thread(&count, &arguments, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const char *path = arguments[1], *run = arguments[2];
    const char *const *keys = (const char *const *)arguments + 3;
    nesy_session *session;
    nesy_config *config;
    show("null", nesy_session_open_mpi(&session, MPI_COMM_NULL));
    nesy_session_open_mpi(&session, MPI_COMM_WORLD);
    show("no path", nesy_config_load(&config, session, rank ? NULL : path, keys));
    nesy_config_load(&config, session, path, keys);
    show("no folder", nesy_train(config, rank ? NULL : run, NESY_NEW, NESY_JSON, NULL));
    show("two calls", rank ? nesy_check(config, NESY_JSON, NULL)
                           : nesy_train(config, run, NESY_NEW, NESY_JSON, NULL));
    show("train", nesy_train(config, run, NESY_NEW, NESY_JSON, NULL));
    nesy_config_set(config, "comm.timeout", "2.5");
    show("check", nesy_check(config, NESY_JSON, NULL));
    sleep(rank ? 0 : 3);
    char *result;
    show("late", nesy_check(config, NESY_JSON, &result));
    printf("result: %.1s\n", result ? result : "");
    nesy_free(result);
    nesy_config_free(config);
    nesy_session_close(session);
    return MPI_Finalize();
}
