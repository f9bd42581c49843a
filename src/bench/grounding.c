#include "bench/bench.h"
#include "core/log.h"
#include "core/memory.h"
#include "grounding/egp/encoders/autoencoder.h"
#include "logic/mdd/worlds.h"

#define LOGIT_SPREAD 3
#define UNSURE_EVERY 20

/* One call of an entry, with its arguments. */
typedef struct {
    ns_backend *backend;
    const void *args;
    int64_t rows;
} call;

/* Uniform in (−1, 1): a GPU multiplies constants faster than data. */
static void *random_matrix(ns_bench *b, ns_arena *memory, int64_t count, ns_float_type type)
{
    void *values = ns_alloc(count, ns_float_bytes(type, 1));
    for (int64_t at = 0; at < count; at++)
        ns_write(type, values, at, 2 * ns_random_unit(&b->random) - 1);
    void *matrix = ns_device_copy(memory, values, ns_float_bytes(type, count));
    free(values);
    return matrix;
}

static void call_gemm(void *work)
{
    const call *c = work;
    c->backend->gemm(c->backend, c->args);
}

ns_status ns_time_gemm(ns_bench *b, double *gflops, ns_error *err NS_UNUSED)
{
    ns_backend *backend = b->context.backend;
    ns_arena memory = ns_device_arena(backend);
    int side = (int)ns_config_int(b->config, "bench.gemm_side");
    int64_t count = (int64_t)side * side;
    ns_float_type type = backend->mode.precision == NS_BF16 ? NS_BFLOAT16 : NS_FLOAT32;
    ns_gemm_args args = {side, side, side, .type = type, .c_type = type};
    args.a = random_matrix(b, &memory, count, type);
    args.b = random_matrix(b, &memory, count, type);
    args.c = ns_arena_take(&memory, ns_float_bytes(type, count));
    double seconds = ns_time_passes(&b->clock, call_gemm, &(call){backend, .args = &args}, 1);
    *gflops = 2e-9 * pow(side, 3) * b->context.host->size / seconds;
    ns_arena_free(&memory);
    return NS_OK;
}

typedef struct {
    ns_bench *b;
    int64_t steps_per_epoch;
    ns_job_result result; /* of the last loop */
} training;

static void cut_loop(ns_loop_settings *loop, const training *t, int64_t steps)
{
    loop->epochs = (int)ns_ceil_div(steps, t->steps_per_epoch);
    loop->max_steps = steps;
}

static ns_status time_images(ns_bench *b, ns_training *train, int64_t examples,
                             ns_loop_settings loop, double *images_per_s, ns_error *err)
{
    training t = {b, .steps_per_epoch = ns_ceil_div(examples, loop.batch)};
    double seconds;
    NS_TRY(ns_time_training(&b->clock, train, &t, NS_MAX(1, loop.epochs) * t.steps_per_epoch,
                            &seconds, err));
    *images_per_s = (double)t.result.images / (double)t.result.usage.steps / seconds;
    return NS_OK;
}

/* With no warm start, every step has both losses. */
static ns_status train_classifier(void *work, int64_t steps, ns_error *err)
{
    training *t = work;
    ns_loop_settings *loop = &t->b->made.task.settings.training.loop, given = *loop;
    cut_loop(loop, t, steps);
    ns_trainer_args args = ns_synthetic_trainer_args(&t->b->made);
    ns_run run;
    ns_run_open_scratch(&run, &t->b->context);
    ns_status status = ns_train_classifier(&args, &run, &t->result, err);
    ns_run_close(&run);
    *loop = given;
    return status;
}

ns_status ns_time_step(ns_bench *b, double *images_per_s, ns_error *err)
{
    ns_trainer_args args = ns_synthetic_trainer_args(&b->made);
    NS_TRY(ns_trainer_check(&args, err));
    return time_images(b, train_classifier, args.train->examples,
                       b->made.task.settings.training.loop, images_per_s, err);
}

static ns_status train_autoencoder(void *work, int64_t steps, ns_error *err)
{
    training *t = work;
    ns_proxy_settings settings = ns_synthetic_proxy_settings(&t->b->made);
    cut_loop(&settings.encoder.loop, t, steps);
    ns_run run;
    ns_run_open_scratch(&run, &t->b->context);
    ns_encoding encoding;
    ns_status status = ns_autoencode(&run, &t->b->made.task.dataset.splits[NS_TRAIN].images,
                                     &settings.encoder, &encoding, err);
    t->result = encoding.training;
    ns_image_set_free(&encoding.embeddings);
    ns_run_close(&run);
    return status;
}

ns_status ns_time_autoencoder(ns_bench *b, double *images_per_s, ns_error *err)
{
    return time_images(b, train_autoencoder, b->made.task.dataset.splits[NS_TRAIN].images.count,
                       ns_synthetic_proxy_settings(&b->made).encoder.loop, images_per_s, err);
}

static void call_egp_sums(void *work)
{
    const call *c = work;
    c->backend->egp_sums(c->backend, c->args);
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
    double seconds = ns_time_passes(&b->clock, call_egp_sums, &(call){backend, .args = &args}, 1);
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

/* Much of it runs on the host and none in steps, so it is timed once by the wall clock. A GPU
 * first loads its kernels in a pass that does not count. */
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
    for (int pass = b->clock.warm_up > 1 ? -1 : 0; pass <= 0; pass++) {
        double started = ns_now();
        ns_find_clusters(&b->context, ns_all_columns(ns_vectors(points, dims, x)),
                         &settings.clustering, responsibilities,
                         responsibilities + points * clusters, NULL);
        ns_comm_agree(b->context.host, NS_OK, err);
        *seconds = ns_now() - started;
    }
    free(x);
    free(responsibilities);
    return NS_OK;
}

static void call_semantic_loss(void *work)
{
    const call *c = work;
    c->backend->semantic_loss(c->backend, c->args, c->rows, 1);
}

static double time_semantic_loss(ns_bench *b, const ns_knowledge *knowledge)
{
    const ns_diagram *diagram = &knowledge->diagram;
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
    ns_semantic_loss_args args = {{ns_knowledge_to_device(knowledge, &memory).diagram,
                                   ns_device_copy(&memory, &step, sizeof step),
                                   ns_device_copy(&memory, examples, bytes),
                                   ns_device_copy(&memory, labels, bytes * diagram->label_size),
                                   .log_q = ns_device_copy(&memory, log_q, bytes * diagram->width)},
                                  ns_device_filled(&memory, 0, 2 * bytes * diagram->nodes),
                                  ns_device_filled(&memory, 0, bytes),
                                  ns_device_filled(&memory, 0, bytes * diagram->width)};
    double seconds =
        ns_time_passes(&b->clock, call_semantic_loss, &(call){backend, &args, rows}, steps);
    ns_arena_free(&memory);
    free(examples);
    free(labels);
    free(assignment);
    free(log_q);
    return seconds / (double)rows;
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
        *microseconds = 1e6 * time_semantic_loss(b, &knowledge);
    ns_knowledge_free(&knowledge);
    return status;
}
