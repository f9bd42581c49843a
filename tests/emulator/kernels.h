/* What device.h calls to run kernels. */
#ifndef EMULATOR_KERNELS_H
#define EMULATOR_KERNELS_H

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>

#pragma GCC visibility push(hidden)

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;

namespace emulator
{

constexpr int WARP = 32;

/* As a default argument, where the call is written. */
struct Site {
    const char *file;
    int line;

    static constexpr Site here(const char *file = __builtin_FILE(), int line = __builtin_LINE())
    {
        return {file, line};
    }
};

/* `pointers` is a struct like `value` in which every pointer holds the address `pointers`. */
struct Argument {
    const void *value, *pointers;
    size_t bytes;
};

void launch(const void *kernel, std::function<void()> thread, dim3 grid, dim3 block,
            Argument argument, size_t shared_bytes, cudaStream_t stream, Site site);

int lane();
void meet_block(Site site);
/* Waits for the rest of the warp, and returns the value that each lane has brought. */
const uint64_t *meet_warp(unsigned mask, uint64_t value, Site site);

} // namespace emulator
#pragma GCC visibility pop

#endif
