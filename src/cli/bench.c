#include "bench/bench.h"

#include <sys/resource.h>

#include "api/context.h"
#include "cli/command.h"
#include "core/memory.h"
#include "grounding/config.h"
#include "grounding/output/metrics.h"
#include "neurorule/vision/feature_extractor.h"

#define ROUNDS 5
#define DIGIT_SIDE 28

static const ns_key bench_keys[] = {
    {"bench.steps", NS_KEY_INT, "20", .low = 1, .high = 1e4},
    {"bench.instances", NS_KEY_INT, "8192", .low = 2, .high = 1e7},
    {"bench.points", NS_KEY_INT, "10000", .low = 256, .high = 1e7},
    {"bench.entities", NS_KEY_INT, "32", .low = 2, .high = 256},
    {"bench.side", NS_KEY_INT, "512", .low = 16, .high = 2048},
    {"bench.backbone_side", NS_KEY_INT, "224", .low = 14, .high = 1024},
    {"bench.pictures", NS_KEY_INT, "1", .low = 1, .high = 256},
    {"bench.digits", NS_KEY_INT, "15", .low = 1, .high = 300},
    {0},
};

static const char *const presets[] = {
    "method.name=semantic",
    "train.epochs=1",
    "egp.proxy.epochs=1",
};

static const struct {
    const char *name, *unit, *description;
    int rounds;
    ns_timing *measure;
} benchmarks[] = {
    {"gemm", "gflops", "sgemm, 1024 cubed", ROUNDS, ns_time_gemm},
    {"step", "pictures_per_s", "classifier step with the pair term", ROUNDS, ns_time_step},
    {"autoencoder", "pictures_per_s", "autoencoder step", ROUNDS, ns_time_autoencoder},
    {"pair", "seconds", "direct pair term over bench.instances", ROUNDS, ns_time_direct},
    {"pair_sure", "seconds", "the same with 95% sure of their cluster", ROUNDS, ns_time_sure},
    {"pair_pm", "seconds", "pm pair term over bench.instances", ROUNDS, ns_time_pm},
    {"clusters", "seconds", "UMAP and mixture over bench.points", 1, ns_time_clusters},
    {"reasoning", "example_us", "exact loss and gradient, sum of two numbers of bench.digits",
     ROUNDS, ns_time_reasoning},
    {"rules", "step_ms", "1,000 soft rules on bench.entities, forward and backward", ROUNDS,
     ns_time_rule_step},
    {"soft_rules", "forward_ms", "the same rules, forward", ROUNDS, ns_time_soft_rules},
    {"hard_rules", "forward_ms", "the same rules hardened, forward", ROUNDS, ns_time_hard_rules},
    {"mask2former", "pictures_per_s", "forward, loss and backward on bench.pictures of bench.side",
     1, ns_time_mask2former},
    {"dinov2", "pictures_per_s", "DINOv2-small's features at bench.backbone_side", 3,
     ns_time_dinov2},
};

static ns_status measure_median(ns_bench *b, int index, double *median, ns_error *err)
{
    double values[ROUNDS] = {0};
    int rounds = benchmarks[index].rounds;
    ns_log_mode mode = ns_log_open(NS_LOG_SILENT);
    ns_status status = NS_OK;
    for (int round = 0; status == NS_OK && round < rounds; round++) {
        double value = 0;
        status = benchmarks[index].measure(b, &value, err);
        int at = round;
        for (; at > 0 && values[at - 1] > value; at--)
            values[at] = values[at - 1];
        values[at] = value;
    }
    ns_log_open(mode);
    *median = values[rounds / 2];
    return status;
}

static ns_status run_benchmarks(ns_bench *b, const ns_invocation *call, ns_json *json,
                                ns_error *err)
{
    const char *only = call->flags[NS_FLAG_ONLY];
    bool print = call->world->rank == 0 && !call->flags[NS_FLAG_JSON], found = false;
    for (int i = 0; i < NS_COUNT(benchmarks); i++) {
        if (only && strcmp(only, benchmarks[i].name) != 0)
            continue;
        if (!found)
            ns_context_announce(&b->context);
        found = true;
        double value;
        NS_TRY(measure_median(b, i, &value, err));
        ns_json_object(json, benchmarks[i].name);
        ns_json_real(json, benchmarks[i].unit, value);
        ns_json_end_object(json);
        if (print)
            printf("%-12s %10.5g %-15s %s\n", benchmarks[i].name, value, benchmarks[i].unit,
                   benchmarks[i].description);
    }
    if (!found)
        return ns_fail(err, NS_BAD_INPUT, "--only %.80s: no such benchmark; see nesy bench --help",
                       only);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    ns_json_real(json, "peak_memory_mb", (double)usage.ru_maxrss / 1024);
    if (print)
        printf("%-12s %10.0f %-15s peak host memory of rank 0\n", "memory",
               (double)usage.ru_maxrss / 1024, "mb");
    return NS_OK;
}

static ns_status prepare(ns_bench *b, ns_config *config, const ns_invocation *call, ns_error *err)
{
    NS_TRY(ns_synthetic_preset(config, err));
    for (int i = 0; i < NS_COUNT(presets); i++)
        NS_TRY(ns_config_set(config, presets[i], err));
    NS_TRY(ns_apply_set_options(config, call, err));
    NS_TRY(ns_context_open(&b->context, config, call->world, err));
    b->random.key = (uint64_t)ns_config_int(config, "seed");
    int64_t examples = ns_config_int(config, "bench.steps") * ns_config_int(config, "train.batch");
    ns_synthetic_size size = {examples, DIGIT_SIDE, DIGIT_SIDE, .channels = 1};
    return ns_synthetic_make(&b->made, config, size, b->context.backend, &b->random, err);
}

static ns_status run_bench(const ns_invocation *call, ns_error *err)
{
    ns_config *config = ns_grounding_config();
    ns_config_declare(config, bench_keys);
    ns_config_declare(config, ns_vision_keys);
    ns_config_declare(config, ns_mask2former_keys);
    ns_bench b = {.config = config};
    ns_status status = prepare(&b, config, call, err);
    if (status == NS_OK) {
        ns_json *json = ns_json_for(&b.context);
        status = run_benchmarks(&b, call, json, err);
        char *text = ns_json_finish(json);
        if (status == NS_OK && call->world->rank == 0 && call->flags[NS_FLAG_JSON])
            fputs(text, stdout);
        free(text);
    }
    ns_synthetic_free(&b.made);
    ns_context_close(&b.context);
    ns_config_free(config);
    return status;
}

const ns_command ns_bench_command = {
    .name = "bench",
    .summary = "time the hot paths on this machine",
    .flags = 1U << NS_FLAG_ONLY,
    .help =
        "Times the hot paths on synthetic data, over all ranks: gemm, step, autoencoder, pair,\n"
        "pair_sure, pair_pm, clusters, reasoning, rules, soft_rules, hard_rules, mask2former\n"
        "and dinov2. --set takes the keys of a grounding config, such as threads and train.batch,\n"
        "those under vision, and the sizes\n"
        "bench.steps (20), bench.instances (8192), bench.points (10000), bench.digits (15),\n"
        "bench.entities (32), bench.pictures (1), bench.side (512) and bench.backbone_side (224).",
    .run = run_bench,
};
