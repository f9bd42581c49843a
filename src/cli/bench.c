#include "bench/bench.h"

#include <sys/resource.h>

#include "api/context.h"
#include "bench/settings.h"
#include "cli/command.h"
#include "core/log.h"
#include "core/memory.h"
#include "grounding/config.h"
#include "grounding/output/metrics.h"
#include "neurorule/vision/feature_extractor.h"

#define ROUNDS NS_MAX_ROUNDS
#define DIGIT_SIDE 28
/* A GPU's first passes take memory, choose what to recompute, and capture graphs. */
#define GPU_WARM_UP 4

static const char *const presets[] = {
    "method.name=semantic",
    "train.epochs=1",
    "egp.proxy.epochs=1",
};

/* Mask2Former is that of conf/neurorule-psg.cfg, on its micro-batch. */
static const struct {
    const char *key, *value;
} gpu_defaults[] = {
    {"bench.seconds", "1"},
    {"bench.gemm_side", "8192"},
    {"bench.pictures", "8"},
    {"vision.swin.width", "192"},
    {"vision.swin.window", "12"},
    {"vision.swin.depths", "[2, 2, 18, 2]"},
    {"vision.swin.heads", "[6, 12, 24, 48]"},
    {"vision.queries", "200"},
};

static const struct {
    const char *name, *unit, *description;
    int rounds;
    ns_timing *measure;
} benchmarks[] = {
    {"gemm", "gflops", "product of two matrices of bench.gemm_side", ROUNDS, ns_time_gemm},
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

typedef struct {
    double value;
    ns_entry_time entries[NS_ENTRIES];
} row;

static ns_status measure(ns_bench *b, int index, row *out, ns_error *err)
{
    b->clock.rounds = benchmarks[index].rounds;
    memset(b->clock.entries, 0, sizeof b->clock.entries);
    ns_log_mode mode = ns_log_open(NS_LOG_SILENT);
    ns_status status = benchmarks[index].measure(b, &out->value, err);
    ns_log_open(mode);
    memcpy(out->entries, b->clock.entries, sizeof out->entries);
    return status;
}

static void print_row(int index, const row *r)
{
    printf("%-12s %10.5g %-15s %s\n", benchmarks[index].name, r->value, benchmarks[index].unit,
           benchmarks[index].description);
    double total = 0;
    for (int i = 0; i < NS_ENTRIES; i++)
        total += r->entries[i].seconds;
    for (const ns_entry_time *e = r->entries; e < r->entries + NS_ENTRIES && e->name; e++)
        printf("    %-24s %9.5g calls %10.4f ms %5.1f%%\n", e->name, e->calls, 1e3 * e->seconds,
               100 * e->seconds / total);
    fflush(stdout);
}

static void add_entries(ns_json *json, const row *rows)
{
    ns_json_object(json, "entries");
    for (int i = 0; i < NS_COUNT(benchmarks); i++) {
        const ns_entry_time *entries = rows[i].entries;
        if (!entries->name)
            continue;
        ns_json_object(json, benchmarks[i].name);
        for (const ns_entry_time *e = entries; e < entries + NS_ENTRIES && e->name; e++) {
            ns_json_object(json, e->name);
            ns_json_real(json, "calls", e->calls);
            ns_json_real(json, "ms", 1e3 * e->seconds);
            ns_json_end_object(json);
        }
        ns_json_end_object(json);
    }
    ns_json_end_object(json);
}

static ns_status add_sizes(ns_json *json, const ns_bench *b, ns_error *err)
{
    ns_json_object(json, "sizes");
    ns_json_real(json, "seconds", b->clock.seconds);
    ns_json_int(json, "batch", ns_config_int(b->config, "train.batch"));
    ns_json_int(json, "instances", ns_config_int(b->config, "bench.instances"));
    ns_status status = ns_json_scene_sizes(json, b, err);
    ns_json_end_object(json);
    return status;
}

static ns_status run_benchmarks(ns_bench *b, const ns_invocation *call, row *rows, ns_json *json,
                                ns_error *err)
{
    const char *only = call->flags[NS_FLAG_ONLY];
    bool print = call->world->rank == 0 && !call->flags[NS_FLAG_JSON], found = false;
    NS_TRY(add_sizes(json, b, err));
    for (int i = 0; i < NS_COUNT(benchmarks); i++) {
        if (only && strcmp(only, benchmarks[i].name) != 0)
            continue;
        if (!found)
            ns_context_announce(&b->context);
        found = true;
        NS_TRY(measure(b, i, &rows[i], err));
        ns_json_object(json, benchmarks[i].name);
        ns_json_real(json, benchmarks[i].unit, rows[i].value);
        ns_json_end_object(json);
        if (print)
            print_row(i, &rows[i]);
    }
    if (!found)
        return ns_fail(err, NS_BAD_INPUT, "--only %.80s: no such benchmark; see nesy bench --help",
                       only);
    if (b->clock.by_entry)
        add_entries(json, rows);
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
    bool on_gpu = strcmp(b->context.backend->name, "cpu") != 0;
    for (int i = 0; on_gpu && i < NS_COUNT(gpu_defaults); i++)
        ns_config_set_default(config, gpu_defaults[i].key, gpu_defaults[i].value);
    b->clock = (ns_clock){&b->context, on_gpu ? GPU_WARM_UP : 1,
                          .seconds = ns_config_real(config, "bench.seconds"),
                          .by_entry = ns_config_bool(config, "bench.entries")};
    b->random.key = (uint64_t)ns_config_int(config, "seed");
    int64_t examples = ns_config_int(config, "bench.steps") * ns_config_int(config, "train.batch");
    ns_synthetic_size size = {examples, DIGIT_SIDE, DIGIT_SIDE, .channels = 1};
    return ns_synthetic_make(&b->made, config, size, b->context.backend, &b->random, err);
}

static ns_status run_bench(const ns_invocation *call, ns_error *err)
{
    ns_config *config = ns_grounding_config();
    ns_config_declare(config, ns_bench_keys);
    ns_config_declare(config, ns_vision_keys);
    ns_config_declare(config, ns_mask2former_keys);
    ns_bench b = {.config = config};
    ns_status status = prepare(&b, config, call, err);
    if (status == NS_OK) {
        ns_json *json = ns_json_for(&b.context);
        row *rows = NS_NEW(row, NS_COUNT(benchmarks));
        status = run_benchmarks(&b, call, rows, json, err);
        free(rows);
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
    .flags = NS_BIT(NS_FLAG_ONLY),
    .help =
        "Times the hot paths on synthetic data, over all ranks: gemm, step, autoencoder, pair,\n"
        "pair_sure, pair_pm, clusters, reasoning, rules, soft_rules, hard_rules, mask2former\n"
        "and dinov2. --set takes the keys of a grounding config, such as threads and train.batch,\n"
        "those under vision, and the sizes that nesy keys bench lists.\n"
        "\n"
        "On a GPU the defaults are a second for each row, a gemm of 8192, and Swin-L on 8\n"
        "pictures; gpu.precision and gpu.graphs apply.",
    .run = run_bench,
};
