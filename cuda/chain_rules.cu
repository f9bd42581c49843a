/* Chains in the matrix form of kernels/neurorule/bodies.h. A warp's lanes are 32 rules, so every
 * access is to consecutive words.
 *
 * Powers need a double's range, but the τ-th root divides their error by 1/τ. So they are kept as
 * the upper halves of doubles, and only the sums of products use double arithmetic, which is slow
 * on many cards. Hard rules keep floats in the same words. */
#include "cuda/chain_rules.h"

#include <type_traits>
#include <utility>

#include "cuda/launch.cuh"

typedef uint32_t word;

constexpr int PATCH = 4; /* a thread has PATCH × PATCH entries */
constexpr int DEPTH = 8; /* terms that pass through shared memory together */
constexpr int MANTISSA_BITS = 20, BIAS = 1023;

#define EACH_ENTRY(i, j)                              \
    _Pragma("unroll") for (int i = 0; i < PATCH; i++) \
        _Pragma("unroll") for (int j = 0; j < PATCH; j++)

template <class To, class From> static __device__ __forceinline__ To bits_as(From from)
{
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

/* x 2^exponent, or 0 if x or the result is below the normal numbers. */
static __device__ __forceinline__ word to_word(float x, int exponent)
{
    word bits = bits_as<word>(x), size = bits & 0x7fffffffU;
    int shift = exponent + BIAS - 127;
    word rounded = ((size + 4) >> 3) + ((word)shift << MANTISSA_BITS);
    return size >> 23 == 0 || (int)(size >> 23) + shift <= 0 ? 0 : (bits ^ size) | rounded;
}

static __device__ __forceinline__ word to_word(double x)
{
    return (word)((bits_as<uint64_t>(x) + 0x80000000U) >> 32);
}

static __device__ __forceinline__ double to_double(word x)
{
    return bits_as<double>((uint64_t)x << 32);
}

/* Of a word that is not negative. */
static __device__ __forceinline__ int exponent_of(word x)
{
    return (int)(x >> MANTISSA_BITS) - BIAS;
}

static __device__ __forceinline__ float mantissa_of(word x)
{
    return bits_as<float>((x << 3 & 0x7fffffU) | 0x3f800000U);
}

static __device__ __forceinline__ word power_of(float x, float temperature)
{
    if (!(x > NS_FALSE))
        return 0;
    float log = log2f(x) / temperature, whole = floorf(log);
    return to_word(exp2f(log - whole), (int)whole);
}

static __device__ __forceinline__ float root_of(word power, float temperature)
{
    float log = ((float)exponent_of(power) + log2f(mantissa_of(power))) * temperature;
    return exponent_of(power) > NS_MIN_EXPONENT && log > -126.0f ? exp2f(log) : 0.0f;
}

/* M_hop, and the product P_hop = M₁ … M_hop. Each is [pairs][rules]. */
static __device__ __forceinline__ word *factor(const ns_bodies_args &of, int hop)
{
    return (word *)of.workspace + (int64_t)(hop - 1) * of.layout.pairs * of.rules;
}

static __device__ __forceinline__ word *product(const ns_bodies_args &of, int hop)
{
    return factor(of, hop == 1 ? 1 : of.hops + hop - 1);
}

/* In the kernels without tiles, a warp has one row: a pair or an entity. */
static __device__ __forceinline__ int own_row()
{
    return blockIdx.x * BLOCK_WARPS + threadIdx.x / WARP;
}

static __device__ __forceinline__ int own_rule()
{
    return blockIdx.y * WARP + threadIdx.x % WARP;
}

static void launch_rows(ns_gpu *gpu, void (*kernel)(ns_bodies_args), int rows, int layers,
                        const ns_bodies_args *of)
{
    launch(gpu, kernel, dim3(blocks_for(rows, BLOCK_WARPS), blocks_for(of->rules, WARP), layers),
           BLOCK, *of);
}

static __global__ void __launch_bounds__(BLOCK) chain_factors_kernel(const ns_bodies_args of)
{
    int pair = own_row(), rule = own_rule(), slot = blockIdx.z;
    if (pair >= of.layout.pairs || rule >= of.rules)
        return;
    ns_pair_place at = of.layout.places[pair];
    float x = of.atoms[ns_atom_place(&of, pair, slot, rule)] *
              of.guards[ns_guard_place(&of, at.first_entity + at.o, slot + 1, rule)];
    if (slot == 0)
        x *= at.s != at.o ? of.guards[ns_guard_place(&of, at.first_entity + at.s, 0, rule)] : 0.0f;
    factor(of, slot + 1)[(int64_t)pair * of.rules + rule] =
        of.exists == NS_EXISTS_MAXIMUM ? bits_as<word>(x) : power_of(x, of.step->temperature);
}

/* body_grad becomes the last product's adjoint: its flow over itself. */
static __global__ void __launch_bounds__(BLOCK) chain_adjoint_kernel(const ns_bodies_args of)
{
    int64_t pair = own_row(), rule = own_rule(), at = pair * of.rules + rule;
    if (pair >= of.layout.pairs || rule >= of.rules)
        return;
    word power = product(of, of.hops)[at];
    float flow = of.body_grad[at] * of.bodies[at];
    of.body_grad[at] = bits_as<float>(to_word(flow / mantissa_of(power), -exponent_of(power)));
}

/* A guard takes the flows of the atoms that it multiplies. */
static __global__ void __launch_bounds__(BLOCK) chain_guard_grad_kernel(const ns_bodies_args of)
{
    int entity = own_row(), rule = own_rule(), guard = blockIdx.z;
    if (entity >= of.layout.entities || rule >= of.rules)
        return;
    int own = of.layout.first_pair[entity];
    ns_pair_place at = of.layout.places[own];
    int64_t atom = guard == 0 ? ns_atom_place(&of, ns_pair_row(at, own, at.s, 0), 0, rule)
                              : ns_atom_place(&of, ns_pair_row(at, own, 0, at.s), guard - 1, rule);
    int64_t step = ns_atom_place(&of, guard == 0 ? 1 : at.n, 0, 0);
    float flow = 0.0f;
#pragma unroll 8
    for (int other = 0; other < at.n; other++, atom += step)
        flow += of.atom_grad[atom] * of.atoms[atom];
    int64_t place = ns_guard_place(&of, entity, guard, rule);
    of.guard_grad[place] = ns_grad_of_flow(flow, of.guards[place]);
}

typedef enum { HARD, SOFT, BACKWARD } pass;

/* Forward: P_hop = P_{hop−1} M_hop. Backward, given P_hop's adjoint G, layer 0 of the grid forms
 * M_hop's adjoint P_{hop−1}ᵀ G, and layer 1 that of P_{hop−1}, G M_hopᵀ. */
struct hop_args {
    ns_bodies_args of;
    int hop;
    word *adjoint, *adjoint_before;
};

static __device__ __forceinline__ void add_path(float &best, word a, word b)
{
    best = fmaxf(best, bits_as<float>(a) * bits_as<float>(b));
}

static __device__ __forceinline__ void add_path(double &sum, word a, word b)
{
    sum = fma(to_double(a), to_double(b), sum);
}

/* The PATCH rows of a left operand, or columns of a right one, that a thread brings in. */
struct lines {
    const word *matrix;
    int first[PATCH], step; /* from one term to the next */
};

/* sums = this warp's patch of the block's tile, which is SIDE × SIDE patches. The next terms are
 * fetched while the last are added. Threads that are not `inside` only help to fetch. */
template <int SIDE, class Sum>
static __device__ __forceinline__ void multiply_tile(const lines &own, int n, bool inside,
                                                     Sum (&sums)[PATCH][PATCH])
{
    constexpr int TURNS = SIDE / 2, OWN_TERMS = DEPTH / TURNS; /* TURNS warps share their lines */
    __shared__ uint4 terms[DEPTH][2 * SIDE][WARP];
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, turn = warp / (2 * SIDE);
    uint4 fetched[OWN_TERMS];
    for (int first = -DEPTH; first < n; first += DEPTH) {
        if (first >= 0) {
            __syncthreads();
#pragma unroll
            for (int k = 0; k < OWN_TERMS; k++)
                terms[k * TURNS + turn][warp % (2 * SIDE)][lane] = fetched[k];
            __syncthreads();
        }
        if (first + DEPTH < n) {
#pragma unroll
            for (int k = 0; k < OWN_TERMS; k++) {
                int at = min(first + DEPTH + k * TURNS + turn, n - 1) * own.step;
                fetched[k] = {own.matrix[own.first[0] + at], own.matrix[own.first[1] + at],
                              own.matrix[own.first[2] + at], own.matrix[own.first[3] + at]};
            }
        }
        int count = inside && first >= 0 ? min(DEPTH, n - first) : 0;
#pragma unroll 2
        for (int k = 0; k < count; k++) {
            uint4 left = terms[k][warp / SIDE][lane], right = terms[k][SIDE + warp % SIDE][lane];
            const word a[] = {left.x, left.y, left.z, left.w};
            const word b[] = {right.x, right.y, right.z, right.w};
            EACH_ENTRY(i, j) add_path(sums[i][j], a[i], b[j]);
        }
    }
}

/* A thread's entries. Places within a scene fit an int. */
struct patch {
    int64_t first_pair;
    int n, top, left, rule;

    __device__ __forceinline__ bool has(int i, int j) const
    {
        return top + i < n && left + j < n;
    }

    /* Past the last row or column, that is repeated. */
    __device__ __forceinline__ int pair(int i, int j) const
    {
        return min(top + i, n - 1) * n + min(left + j, n - 1);
    }
};

/* A factor's flow is its adjoint times itself. A row's loads come before its stores. */
static __device__ __forceinline__ void store_atom_grads(const ns_bodies_args &of, int hop, patch p,
                                                        const double (&adjoints)[PATCH][PATCH])
{
    const word *powers = factor(of, hop) + p.first_pair * of.rules + p.rule;
    int64_t first = ns_atom_place(&of, p.first_pair, hop - 1, p.rule);
    const float *all_atoms = of.atoms + first;
    float *grads = of.atom_grad + first;
    int step = of.hops * of.rules;
#pragma unroll
    for (int i = 0; i < PATCH; i++) {
        float flows[PATCH], atoms[PATCH];
#pragma unroll
        for (int j = 0; j < PATCH; j++) {
            int power = p.pair(i, j) * of.rules, atom = p.pair(i, j) * step;
            flows[j] = (float)(adjoints[i][j] * to_double(powers[power]));
            atoms[j] = all_atoms[atom];
        }
#pragma unroll
        for (int j = 0; j < PATCH; j++) {
            int atom = p.pair(i, j) * step;
            if (p.has(i, j))
                grads[atom] = ns_grad_of_flow(flows[j], atoms[j]);
        }
    }
}

template <class Sum, class Value, class Convert>
static __device__ __forceinline__ void store_matrix(const ns_bodies_args &of, Value *matrix,
                                                    patch p, const Sum (&sums)[PATCH][PATCH],
                                                    Convert convert)
{
    matrix += p.first_pair * of.rules + p.rule;
    EACH_ENTRY(i, j)
    {
        int at = p.pair(i, j) * of.rules;
        if (p.has(i, j))
            matrix[at] = convert(sums[i][j]);
    }
}

template <pass PASS, class Sum>
static __device__ __forceinline__ void store_patch(const hop_args &a, patch p,
                                                   Sum (&sums)[PATCH][PATCH])
{
    const ns_bodies_args &of = a.of;
    bool of_factor = PASS == BACKWARD && blockIdx.z == 0, is_last = a.hop == of.hops;
#pragma unroll
    for (int i = 0; i < PATCH; i++)
        sums[i][i] = p.top == p.left && !of_factor ? 0 : sums[i][i];
    auto as_word = [](double sum) { return to_word(sum); };
    if constexpr (PASS == HARD) {
        store_matrix(of, is_last ? of.bodies : (float *)product(of, a.hop), p, sums,
                     [](float best) { return best; });
    } else if constexpr (PASS == SOFT) {
        float temperature = of.step->temperature;
        store_matrix(of, product(of, a.hop), p, sums, as_word);
        if (is_last)
            store_matrix(of, of.bodies, p, sums,
                         [=](double sum) { return root_of(to_word(sum), temperature); });
    } else if (of_factor || a.hop == 2) {
        store_atom_grads(of, of_factor ? a.hop : 1, p, sums);
    } else {
        store_matrix(of, a.adjoint_before, p, sums, as_word);
    }
}

/* The host does not know the scenes' sizes. So each entity has a block, and those of a scene share
 * its tiles. */
template <pass PASS, int SIDE>
static __global__ void __launch_bounds__(SIDE *SIDE *WARP, 1) chain_hop_kernel(const hop_args a)
{
    const ns_bodies_args &of = a.of;
    const int warp = threadIdx.x / WARP, rule = own_rule(), own = of.layout.first_pair[blockIdx.x];
    const ns_pair_place at = of.layout.places[own];
    const int n = at.n, across = (n + SIDE * PATCH - 1) / (SIDE * PATCH);
    const int64_t first_pair = ns_pair_row(at, own, 0, 0);

    const bool is_left = warp / SIDE % 2 == 0;
    const bool is_adjoint = PASS == BACKWARD && is_left == (blockIdx.z == 1);
    const bool by_rows = PASS == BACKWARD ? blockIdx.z == 1 : is_left;
    const word *operand = is_adjoint ? a.adjoint
                          : is_left  ? product(of, a.hop - 1)
                                     : factor(of, a.hop);
    operand += first_pair * of.rules + min(rule, of.rules - 1);

    for (int tile = at.s; tile < across * across; tile += n) {
        int top = tile / across * SIDE * PATCH, left = tile % across * SIDE * PATCH;
        lines fetching = {operand, {}, (by_rows ? 1 : n) * of.rules};
#pragma unroll
        for (int i = 0; i < PATCH; i++) {
            int line = min((is_left ? top : left) + warp % SIDE * PATCH + i, n - 1);
            fetching.first[i] = line * (by_rows ? n : 1) * of.rules;
        }
        patch p = {first_pair, n, top + warp / SIDE * PATCH, left + warp % SIDE * PATCH, rule};
        std::conditional_t<PASS == HARD, float, double> sums[PATCH][PATCH] = {};
        bool inside = p.has(0, 0) && rule < of.rules;
        multiply_tile<SIDE>(fetching, n, inside, sums);
        if (inside)
            store_patch<PASS>(a, p, sums);
    }
}

/* Tiles of 8 × 8 spread small scenes over more multiprocessors; those of 16 × 16 read half. */
template <pass PASS> static void launch_hop(ns_gpu *gpu, const hop_args &a)
{
    dim3 grid(a.of.layout.entities, blocks_for(a.of.rules, WARP), PASS == BACKWARD ? 2 : 1);
    if (a.of.layout.largest <= 32)
        launch(gpu, chain_hop_kernel<PASS, 2>, grid, 2 * 2 * WARP, a);
    else
        launch(gpu, chain_hop_kernel<PASS, 4>, grid, 4 * 4 * WARP, a);
}

static void bodies(ns_backend *backend, const ns_bodies_args *of)
{
    if (!ns_has_matrix_form(of)) {
        ns_bodies_by_hops(backend, of);
        return;
    }
    ns_gpu *gpu = (ns_gpu *)backend;
    launch_rows(gpu, chain_factors_kernel, of->layout.pairs, of->hops, of);
    for (hop_args a = {*of, 2, NULL, NULL}; a.hop <= of->hops; a.hop++)
        (of->exists == NS_EXISTS_MAXIMUM ? launch_hop<HARD> : launch_hop<SOFT>)(gpu, a);
}

static void bodies_grad(ns_backend *backend, const ns_bodies_args *of)
{
    if (!ns_has_matrix_form(of)) {
        ns_bodies_grad_by_hops(backend, of);
        return;
    }
    ns_gpu *gpu = (ns_gpu *)backend;
    launch_rows(gpu, chain_adjoint_kernel, of->layout.pairs, 1, of);
    for (hop_args a = {*of, of->hops, (word *)of->body_grad, (word *)of->spare}; a.hop > 1;
         a.hop--) {
        launch_hop<BACKWARD>(gpu, a);
        std::swap(a.adjoint, a.adjoint_before);
    }
    launch_rows(gpu, chain_guard_grad_kernel, of->layout.entities, of->hops + 1, of);
}

void ns_gpu_add_chain_rules(ns_gpu *gpu)
{
    gpu->table.bodies = bodies;
    gpu->table.bodies_grad = bodies_grad;
}
