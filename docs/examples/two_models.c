/* Trains seeds 1 and 2 at once, on the two halves of MPI_COMM_WORLD.
 *
 *   mpicc two_models.c $(pkg-config --cflags --libs nesy) -o two_models
 *   mpirun -np 4 ./two_models conf/mnadd-half.cfg RUN1 RUN2 [KEY=VALUE]... */
#include <mpi.h>
#include <stdio.h>

#include <nesy.h>

static void print_line(const char *line, void *folder)
{
    fprintf(stderr, "%s: %s\n", (const char *)folder, line);
}

/* Every rank of `half` gets the same status, so none is left waiting. */
static nesy_status train(MPI_Comm half, const char *seed, const char *path, char *folder,
                         const char *const *assignments)
{
    nesy_session *session;
    nesy_config *config = NULL;
    nesy_status status = nesy_session_open_mpi(&session, half);
    nesy_session_set_log(session, print_line, folder);
    if (status == NESY_OK)
        status = nesy_config_load(&config, session, path, assignments);
    if (status == NESY_OK)
        status = nesy_config_set(config, "seed", seed);
    if (status == NESY_OK)
        status = nesy_train(config, folder, NESY_RESUME, NESY_JSON, NULL);
    nesy_config_free(config);
    nesy_session_close(session);
    return status;
}

int main(int argc, char **argv)
{
    int provided, rank, size, status = NESY_BAD_INPUT;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc >= 4 && size >= 2) {
        int second = rank >= size / 2;
        MPI_Comm half;
        MPI_Comm_split(MPI_COMM_WORLD, second, rank, &half);
        status = train(half, second ? "2" : "1", argv[1], argv[2 + second],
                       (const char *const *)argv + 4);
        if (status != NESY_OK && rank == second * (size / 2))
            print_line(nesy_error(), argv[2 + second]);
        MPI_Comm_free(&half);
    } else if (rank == 0) {
        fprintf(stderr, "usage: mpirun -np 2 %s CONF RUN1 RUN2 [KEY=VALUE]...\n", argv[0]);
    }
    MPI_Finalize();
    return status;
}
