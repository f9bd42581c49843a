/* Times the hot paths on synthetic data, through the code that training uses. */
#include <sys/resource.h>

#include "cli/command.h"
#include "core/log.h"
#include "core/memory.h"
#include "grounding/methods.h"
#include "grounding/synthetic.h"
#include "logic/worlds.h"
#include "neurorule/eye.h"
#include "report/metrics.h"
#include "selftest/mask_problem.h"
#include "selftest/rule_problem.h"

#define ROUNDS 5
#define DIGIT_SIDE 28
#define GEMM_SIDE 1024
#define BELIEF_SPREAD 3

static const ns_key bench_keys[] = {
    {"bench.steps", NS_KEY_INT, "20", .low = 1, .high = 1e4},
    {"bench.instances", NS_KEY_INT, "8192", .low = 2, .high = 1e7},
    {"bench.points", NS_KEY_INT, "10000", .low = 256, .high = 1e7},
    {"bench.entities", NS_KEY_INT, "32", .low = 2, .high = 256},
    {"bench.side", NS_KEY_INT, "512", .low = 16, .high = 2048},
    {"bench.pictures", NS_KEY_INT, "1", .low = 1, .high = 256},
    {"bench.digits", NS_KEY_INT, "15", .low = 1, .high = 300},
    {0},
};

static const char *const presets[] = {
    "method.name=semantic",
    "train.epochs=1",
    "egp.proxy.epochs=1",
};

typedef struct {
    const ns_config *config;
    ns_context context;
    ns_synthetic made;
    ns_random random;
} bench;

/* The slowest rank's seconds since `started`. */
static double finish_timing(const bench *b, double started)
{
    b->context.backend->wait(b->context.backend);
    ns_comm_agree(b->context.host, NS_OK, &(ns_error){""});
    return ns_now() - started;
}

static ns_status time_gemm(bench *b, double *gflops, ns_error *err NS_UNUSED)
{
    ns_backend *backend = b->context.backend;
    ns_arena memory = ns_device_arena(backend);
    size_t bytes = sizeof(float) * GEMM_SIDE * GEMM_SIDE;
    const float *a = ns_device_filled(&memory, 0x3c, bytes); /* 0.0115 */
    ns_gemm_args args = {GEMM_SIDE, GEMM_SIDE, GEMM_SIDE,
                         .a = a,    .b = a,    .c = ns_device_filled(&memory, 0, bytes)};
    double started = ns_now();
    backend->gemm(backend, &args);
    *gflops = 2e-9 * pow(GEMM_SIDE, 3) * b->context.host->size / finish_timing(b, started);
    ns_arena_free(&memory);
    return NS_OK;
}

static ns_status time_step(bench *b, double *pictures_per_s, ns_error *err)
{
    /* With no warm start, every step has both losses. */
    ns_lesson lesson = ns_synthetic_lesson(&b->made, b->config);
    ns_run run;
    ns_run_open_scratch(&run, &b->context);
    ns_job_result result;
    ns_status status = ns_learn(&lesson, &run, &result, err);
    *pictures_per_s = (double)result.pictures / result.seconds;
    ns_run_close(&run);
    return status;
}

static ns_status time_autoencoder(bench *b, double *pictures_per_s, ns_error *err)
{
    ns_proxy_settings settings = ns_proxy_settings_from(b->config, b->made.proxies->clusters);
    ns_run run;
    ns_run_open_scratch(&run, &b->context);
    ns_encoding encoding;
    ns_status status = ns_autoencode(&run, &b->made.task.dataset.splits[NS_TRAIN].pictures,
                                     &settings.encoder, &encoding, err);
    *pictures_per_s = (double)encoding.training.pictures / encoding.training.seconds;
    free(encoding.embeddings);
    ns_run_close(&run);
    return status;
}

static double time_pairs(bench *b, ns_pair_mode mode)
{
    int count = (int)ns_config_int(b->config, "bench.instances"),
        symbols = b->made.proxies->clusters;
    int size = 2 * symbols + 1;
    float *records = NS_NEW(float, (int64_t)count *size);
    ns_random_distributions(&b->random, BELIEF_SPREAD, records, count, symbols, size);
    ns_random_distributions(&b->random, BELIEF_SPREAD, records + symbols, count, symbols, size);
    for (int64_t row = 1; row <= count; row++)
        records[row * size - 1] = 1;

    ns_backend *backend = b->context.backend;
    ns_arena memory = ns_device_arena(backend);
    ns_share share = ns_comm_share(b->context.host, count);
    ns_pair_sums_args args = {mode,
                              symbols,
                              symbols,
                              .count = count,
                              .first_row = (int)share.begin,
                              .rows = (int)share.count};
    args.records = ns_device_copy(&memory, records, (size_t)count * size * sizeof(float));
    args.loss = ns_arena_take(&memory, (size_t)share.count * sizeof(float));
    args.grad = ns_arena_take(&memory, (size_t)share.count * symbols * sizeof(float));
    double started = ns_now();
    backend->pair_sums(backend, &args);
    double seconds = finish_timing(b, started);
    ns_arena_free(&memory);
    free(records);
    return seconds;
}

static ns_status time_direct(bench *b, double *seconds, ns_error *err NS_UNUSED)
{
    *seconds = time_pairs(b, NS_PAIR_DIRECT);
    return NS_OK;
}

static ns_status time_pm(bench *b, double *seconds, ns_error *err NS_UNUSED)
{
    *seconds = time_pairs(b, NS_PAIR_PM);
    return NS_OK;
}

static ns_status time_clusters(bench *b, double *seconds, ns_error *err NS_UNUSED)
{
    ns_proxy_settings settings = ns_proxy_settings_from(b->config, b->made.proxies->clusters);
    int64_t points = ns_config_int(b->config, "bench.points");
    int dims = settings.encoder.dims, clusters = settings.clustering.clusters;
    float *x = NS_NEW(float, points *dims),
          *responsibilities = NS_NEW(float, (points + 1) * clusters);
    for (int64_t at = 0; at < points * dims; at++)
        x[at] = ns_random_normal(&b->random) + (at % dims == at / dims % clusters ? 5.0f : 0.0f);
    double started = ns_now();
    ns_find_clusters(&b->context, x, points, dims, &settings.clustering, responsibilities,
                     responsibilities + points * clusters, NULL);
    *seconds = finish_timing(b, started);
    free(x);
    free(responsibilities);
    return NS_OK;
}

static double time_semantic_loss(bench *b, const ns_diagram *diagram)
{
    int64_t rows = ns_config_int(b->config, "train.batch"),
            steps = ns_config_int(b->config, "bench.steps");
    int32_t *examples = NS_NEW(int32_t, rows),
            *labels = NS_NEW(int32_t, rows * diagram->label_size);
    int32_t *assignment = NS_NEW(int32_t, diagram->slots);
    float *log_q = NS_NEW(float, rows * diagram->width);
    for (int32_t row = 0; row < rows; row++) {
        examples[row] = row;
        ns_draw_world(diagram, &b->random, assignment, labels + (int64_t)row * diagram->label_size);
    }
    for (int64_t at = 0; at < rows * diagram->width; at++)
        log_q[at] = ns_random_normal(&b->random);
    ns_backend *backend = b->context.backend;
    ns_arena memory = ns_device_arena(backend);
    ns_step_state step = {.mean_scale = 1};
    size_t bytes = (size_t)rows * sizeof(float);
    ns_semantic_loss_args args = {{ns_diagram_to_device(diagram, &memory),
                                   ns_device_copy(&memory, &step, sizeof step),
                                   ns_device_copy(&memory, examples, bytes),
                                   ns_device_copy(&memory, labels, bytes * diagram->label_size),
                                   ns_device_copy(&memory, log_q, bytes * diagram->width)},
                                  ns_device_filled(&memory, 0, 2 * bytes * diagram->nodes),
                                  ns_device_filled(&memory, 0, bytes),
                                  ns_device_filled(&memory, 0, bytes * diagram->width)};
    finish_timing(b, 0);
    double started = ns_now();
    for (int64_t i = 0; i < steps; i++)
        backend->semantic_loss(backend, &args, rows, 1);
    double seconds = finish_timing(b, started);
    ns_arena_free(&memory);
    free(examples);
    free(labels);
    free(assignment);
    free(log_q);
    return seconds / (double)(steps * rows);
}

static ns_status time_reasoning(bench *b, double *microseconds, ns_error *err)
{
    static const char addition[] =
        "let n = objects / 2;"
        "let column(i) = if i == n then 0 else digit[i] + digit[n + i] + column(i + 1) / 10;"
        "digits(column(0) / 10, [column(i) % 10 for i in 0 .. n - 1])";
    ns_vocabulary vocabulary = {2 * (int)ns_config_int(b->config, "bench.digits"), 1,
                                (char *[]){"digit"}, .sizes = (int32_t[]){10}};
    ns_knowledge knowledge;
    ns_status status = ns_knowledge_compile(&knowledge, addition, vocabulary, err);
    if (status == NS_OK)
        *microseconds = 1e6 * time_semantic_loss(b, &knowledge.diagram);
    ns_knowledge_free(&knowledge);
    return status;
}

/* Every rank runs a scene of its own. The first step only takes the memory. */
static double time_rules(bench *b, bool soft)
{
    int32_t entities = (int32_t)ns_config_int(b->config, "bench.entities");
    int64_t steps = ns_config_int(b->config, "bench.steps");
    ns_rule_problem_size size = {.predicates = 50,
                                 .classes = 150,
                                 .rules = NS_MOST_RULES,
                                 .scenes = 1,
                                 .entities = &entities,
                                 .temperature = 0.1f};
    ns_rule_problem *problem = ns_rule_problem_new(b->context.backend, size, &b->random);
    double started = 0;
    for (int64_t step = 0; step <= steps; step++) {
        if (step == 1) {
            finish_timing(b, 0);
            started = ns_now();
        }
        ns_tape_restart(&problem->tape, soft ? NS_TAPE_LEARN : NS_TAPE_INFER);
        ns_tensor *logits = ns_rule_problem_run(problem, soft, false);
        if (soft)
            ns_relation_loss(&problem->tape, logits, problem->labels, problem->ones);
        ns_tape_backward(&problem->tape);
    }
    double seconds = finish_timing(b, started);
    ns_rule_problem_free(problem);
    return 1e3 * seconds / (double)steps;
}

static ns_status time_soft_rules(bench *b, double *milliseconds, ns_error *err NS_UNUSED)
{
    *milliseconds = time_rules(b, true);
    return NS_OK;
}

static ns_status time_hard_rules(bench *b, double *milliseconds, ns_error *err NS_UNUSED)
{
    *milliseconds = time_rules(b, false);
    return NS_OK;
}

/* With PSG's classes and about its masks a picture. The first step only takes the memory. */
static ns_status time_segmenter(bench *b, double *pictures_per_s, ns_error *err)
{
    ns_segmenter_sizes sizes;
    NS_TRY(ns_comm_agree(b->context.host, ns_segmenter_sizes_from(&sizes, b->config, err), err));
    sizes.classes = 133;
    int side = (int)ns_config_int(b->config, "bench.side"), steps = 3;
    ns_mask_problem_size size = {(int)ns_config_int(b->config, "bench.pictures"),
                                 NS_MIN(12, sizes.queries),
                                 (int)ns_config_int(b->config, "vision.points"),
                                 {side, side},
                                 ns_config_bool(b->config, "vision.recompute")};
    ns_mask_problem *problem = ns_mask_problem_new(b->context.backend, sizes, size, &b->random);
    ns_mask_problem_step(problem);
    finish_timing(b, 0);
    double started = ns_now();
    for (int step = 0; step < steps; step++)
        ns_mask_problem_step(problem);
    *pictures_per_s = steps * size.pictures * b->context.host->size / finish_timing(b, started);
    ns_mask_problem_free(problem);
    return NS_OK;
}

static const struct {
    const char *name, *unit, *description;
    int rounds;
    ns_status (*measure)(bench *, double *value, ns_error *);
} benchmarks[] = {
    {"gemm", "gflops", "sgemm, 1024 cubed", ROUNDS, time_gemm},
    {"step", "pictures_per_s", "classifier step with the pair term", ROUNDS, time_step},
    {"autoencoder", "pictures_per_s", "autoencoder step", ROUNDS, time_autoencoder},
    {"pair", "seconds", "direct pair term over bench.instances", ROUNDS, time_direct},
    {"pair_pm", "seconds", "pm pair term over bench.instances", ROUNDS, time_pm},
    {"clusters", "seconds", "UMAP and mixture over bench.points", 1, time_clusters},
    {"reasoning", "example_us", "exact loss and gradient, sum of two numbers of bench.digits",
     ROUNDS, time_reasoning},
    {"rules", "step_ms", "1,000 soft rules on bench.entities, forward and backward", ROUNDS,
     time_soft_rules},
    {"hard_rules", "forward_ms", "the same rules hardened, forward", ROUNDS, time_hard_rules},
    {"mask2former", "pictures_per_s", "forward, loss and backward on bench.pictures of bench.side",
     1, time_segmenter},
};

static ns_status measure_median(bench *b, int index, double *median, ns_error *err)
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

static ns_status run_benchmarks(bench *b, const ns_invocation *call, ns_json *json, ns_error *err)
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

static ns_status prepare(bench *b, ns_config *config, const ns_invocation *call, ns_error *err)
{
    NS_TRY(ns_synthetic_preset(config, err));
    for (int i = 0; i < NS_COUNT(presets); i++)
        NS_TRY(ns_config_set(config, presets[i], err));
    NS_TRY(ns_load_config(config, NULL, call, err));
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
    ns_config_declare(config, ns_eye_keys);
    ns_config_declare(config, ns_segmenter_keys);
    bench b = {.config = config};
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
        "pair_pm, clusters, reasoning, rules, hard_rules and mask2former. --set takes the keys of "
        "a\n"
        "grounding config, such as threads and train.batch, those under vision, and the sizes\n"
        "bench.steps (20), bench.instances (8192), bench.points (10000), bench.digits (15),\n"
        "bench.entities (32), bench.pictures (1) and bench.side (512).",
    .run = run_bench,
};
