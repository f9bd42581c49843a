#include "cpu/internal.h"

void *ns_cpu_alloc(ns_backend *backend NS_UNUSED, size_t bytes)
{
    void *memory;
    if (posix_memalign(&memory, 64, bytes))
        ns_fatal("out of memory: wanted %.0f MB more; lower train.micro_batch",
                 (double)bytes / 1e6);
    return memory;
}

float *ns_cpu_scratch(ns_backend *backend, int64_t count)
{
    ns_cpu *cpu = (ns_cpu *)backend;
    if (count > cpu->scratch_count) {
        free(cpu->scratch);
        cpu->scratch = ns_cpu_alloc(backend, (size_t)count * sizeof(float));
        cpu->scratch_count = count;
    }
    return cpu->scratch;
}
