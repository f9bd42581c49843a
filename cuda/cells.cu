#include "cuda/cells.h"

#include "cuda/launch.cuh"

template <class Args> struct cell_grid {
    Args args;
    int64_t cells;
    int columns;
};

/* Dividing in 32 bits is several times cheaper. */
static __device__ __forceinline__ int64_t row_of(int64_t cell, int columns)
{
    return cell <= UINT32_MAX ? (uint32_t)cell / (uint32_t)columns : cell / columns;
}

/* Without the 1, ptxas spills registers so that more blocks fit a multiprocessor. */
#define DEFINE_KERNEL(name, threads, team)                                                     \
    static __global__ void __launch_bounds__(threads, 1)                                       \
        name##_kernel(const cell_grid<ns_##name##_args> grid)                                  \
    {                                                                                          \
        int64_t cell = ((int64_t)blockIdx.x * blockDim.x + threadIdx.x) / (team);              \
        if (cell >= grid.cells)                                                                \
            return;                                                                            \
        int64_t row = row_of(cell, grid.columns);                                              \
        ns_##name##_at(&grid.args, row, (int)(cell - row * grid.columns), cell);               \
    }                                                                                          \
    static void name##_launch(ns_backend *backend, const ns_##name##_args *args, int64_t rows, \
                              int columns)                                                     \
    {                                                                                          \
        cell_grid<ns_##name##_args> grid = {*args, rows * columns, columns};                   \
        launch((ns_gpu *)backend, name##_kernel, blocks_for(grid.cells, (threads) / (team)),   \
               threads, grid);                                                                 \
    }

/* Costly cells come in small numbers: one warp a block spreads them over more multiprocessors. */
#define DEFINE_CELLS(name, cost) DEFINE_KERNEL(name, (cost) >= 1000 ? WARP : BLOCK, 1)
#define DEFINE_TEAMS(name, cost) DEFINE_KERNEL(name, (cost) >= 10000 ? WARP : BLOCK, WARP)

NS_KERNELS(DEFINE_CELLS)
NS_TEAM_KERNELS(DEFINE_TEAMS)

#define ADD_KERNEL(name, cost) gpu->table.name = name##_launch;

void ns_gpu_add_cells(ns_gpu *gpu)
{
    NS_KERNELS(ADD_KERNEL)
    NS_TEAM_KERNELS(ADD_KERNEL)
    gpu->table.bodies = ns_bodies_by_hops;
    gpu->table.bodies_grad = ns_bodies_grad_by_hops;
}
