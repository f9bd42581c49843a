/* usage: unit-tests|rank-tests [FILTER [THREADS [baseline]]], from the repository's root. */
#include "cpu/cpu.h"
#include "mpi/world.h"
#include "tests/support/test.h"

int main(int count, char **arguments)
{
    ns_error err;
    ns_comm *world;
    if (ns_world_open(&world, &err) != NS_OK)
        ns_fatal("%s", err.message);
    int threads = count > 2 ? (int)strtol(arguments[2], NULL, 10) : 1;
    ns_backend *backend = ns_cpu_open(threads, count > 3 ? NS_SIMD_BASELINE : NS_SIMD_BEST);
    test_context = (ns_context){backend, world, world};
    int failed = test_run_all(count > 1 ? arguments[1] : "", world->rank == 0);
    backend->close(backend);
    world->close(world);
    return failed > 0;
}
