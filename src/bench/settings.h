/* The bench.* keys: the sizes of the benchmarks. */
#ifndef NS_BENCH_SETTINGS_H
#define NS_BENCH_SETTINGS_H

#include "core/config_key.h"

extern const ns_key ns_bench_keys[];

#endif
