#include "bench/bench.h"
#include "core/memory.h"
#include "grounding/egp/encoders/autoencoder.h"
#include "logic/mdd/worlds.h"

#define GEMM_SIDE 1024
#define LOGIT_SPREAD 3
#define UNSURE_EVERY 20

ns_status ns_time_gemm(ns_bench *b, double *gflops, ns_error *err NS_UNUSED)
{
    ns_backend *backend = b->context.backend;
    ns_arena memory = ns_device_arena(backend);
    size_t bytes = sizeof(float) * GEMM_SIDE * GEMM_SIDE;
    const float *a = ns_device_filled(&memory, 0x3c, bytes); /* 0.0115 */
    ns_gemm_args args = {GEMM_SIDE, GEMM_SIDE, GEMM_SIDE,
                         .a = a,    .b = a,    .c = ns_device_filled(&memory, 0, bytes)};
    double started = ns_now();
    backend->gemm(backend, &args);
    *gflops = 2e-9 * pow(GEMM_SIDE, 3) * b->context.host->size / ns_bench_seconds(b, started);
    ns_arena_free(&memory);
    return NS_OK;
}

ns_status ns_time_step(ns_bench *b, double *images_per_s, ns_error *err)
{
    /* With no warm start, every step has both losses. */
    ns_trainer_args args = ns_synthetic_trainer_args(&b->made);
    NS_TRY(ns_trainer_check(&args, err));
    ns_run run;
    ns_run_open_scratch(&run, &b->context);
    ns_job_result result;
    ns_status status = ns_train_classifier(&args, &run, &result, err);
    *images_per_s = (double)result.images / result.seconds;
    ns_run_close(&run);
    return status;
}

ns_status ns_time_autoencoder(ns_bench *b, double *images_per_s, ns_error *err)
{
    ns_proxy_settings settings = ns_synthetic_proxy_settings(&b->made);
    ns_run run;
    ns_run_open_scratch(&run, &b->context);
    ns_encoding encoding;
    ns_status status = ns_autoencode(&run, &b->made.task.dataset.splits[NS_TRAIN].images,
                                     &settings.encoder, &encoding, err);
    *images_per_s = (double)encoding.training.images / encoding.training.seconds;
    free(encoding.embeddings);
    ns_run_close(&run);
    return status;
}

static double time_pairs(ns_bench *b, ns_egp_form mode, bool mostly_sure)
{
    int count = (int)ns_config_int(b->config, "bench.instances"),
        symbols = b->made.proxies->clusters;
    int size = 2 * symbols + 1;
    float *records = NS_NEW(float, (int64_t)count *size);
    ns_random_distributions(&b->random, LOGIT_SPREAD, records, count, symbols, size);
    ns_random_distributions(&b->random, LOGIT_SPREAD, records + symbols, count, symbols, size);
    for (int64_t row = 0; row < count; row++) {
        float *r = records + row * size + symbols;
        for (int m = 0; mostly_sure && row % UNSURE_EVERY != 0 && m < symbols; m++)
            r[m] = m == row % symbols ? 1.0f : 0.0f;
        r[symbols] = 1;
    }

    ns_backend *backend = b->context.backend;
    ns_arena memory = ns_device_arena(backend);
    ns_share share = ns_comm_share(b->context.host, count);
    ns_egp_sums_args args = {mode,
                             symbols,
                             symbols,
                             .count = count,
                             .first_row = (int)share.begin,
                             .rows = (int)share.count};
    args.records = ns_device_copy(&memory, records, (size_t)count * size * sizeof(float));
    args.loss = ns_arena_take(&memory, (size_t)share.count * sizeof(float));
    args.grad = ns_arena_take(&memory, (size_t)share.count * symbols * sizeof(float));
    double started = ns_now();
    backend->egp_sums(backend, &args);
    double seconds = ns_bench_seconds(b, started);
    ns_arena_free(&memory);
    free(records);
    return seconds;
}

ns_status ns_time_direct(ns_bench *b, double *seconds, ns_error *err NS_UNUSED)
{
    *seconds = time_pairs(b, NS_EGP_FORM_DIRECT, false);
    return NS_OK;
}

ns_status ns_time_sure(ns_bench *b, double *seconds, ns_error *err NS_UNUSED)
{
    *seconds = time_pairs(b, NS_EGP_FORM_DIRECT, true);
    return NS_OK;
}

ns_status ns_time_pm(ns_bench *b, double *seconds, ns_error *err NS_UNUSED)
{
    *seconds = time_pairs(b, NS_EGP_FORM_PM, false);
    return NS_OK;
}

ns_status ns_time_clusters(ns_bench *b, double *seconds, ns_error *err)
{
    ns_proxy_settings settings = ns_synthetic_proxy_settings(&b->made);
    int64_t points = ns_config_int(b->config, "bench.points");
    if (ns_check_neighbours(&settings.clustering, points, err) != NS_OK)
        return ns_config_blame(b->config, "egp.proxy.neighbours", err);
    int dims = settings.encoder.dims, clusters = settings.clustering.clusters;
    float *x = NS_NEW(float, points *dims),
          *responsibilities = NS_NEW(float, (points + 1) * clusters);
    for (int64_t at = 0; at < points * dims; at++)
        x[at] = ns_random_normal(&b->random) + (at % dims == at / dims % clusters ? 5.0f : 0.0f);
    double started = ns_now();
    ns_find_clusters(&b->context, x, points, dims, &settings.clustering, responsibilities,
                     responsibilities + points * clusters, NULL);
    *seconds = ns_bench_seconds(b, started);
    free(x);
    free(responsibilities);
    return NS_OK;
}

static double time_semantic_loss(ns_bench *b, const ns_diagram *diagram)
{
    int64_t rows = b->made.task.settings.training.loop.batch,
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
    ns_bench_seconds(b, 0);
    double started = ns_now();
    for (int64_t i = 0; i < steps; i++)
        backend->semantic_loss(backend, &args, rows, 1);
    double seconds = ns_bench_seconds(b, started);
    ns_arena_free(&memory);
    free(examples);
    free(labels);
    free(assignment);
    free(log_q);
    return seconds / (double)(steps * rows);
}

ns_status ns_time_reasoning(ns_bench *b, double *microseconds, ns_error *err)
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
