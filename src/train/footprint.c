#include "train/footprint.h"

#include <inttypes.h>
#include <math.h>
#include <omp.h>

#include "core/text.h"
#include "train/settings.h"

/* tests/long/test_footprint.sh holds these against measured peaks. */
#define MB 1048576.0
#define MARGIN 1.25
#define PROGRAM_BYTES (40 * MB) /* with MPI and BLAS */
#define THREAD_BYTES (6 * MB)   /* the scratch of convolutions and products */
#define PEER_BYTES (0.25 * MB)  /* MPI's, for each other rank */
#define CUDA_BYTES (4096 * MB)  /* not measured: the driver, cuBLAS, cuDNN and NCCL on the host */
#define INDEX_BYTES 96          /* a picture */
#define ROW_BYTES 250           /* of a manifest */
#define ROUND_BYTES (32 * MB)   /* that making a large set takes */
#define MOST_CACHED                                                               \
    (8192 * MB) /* the kernel drops such pages as it needs, which costs only time \
                 */
/* Of the weights: values, gradients, two moments and the best. Saving checks a copy, and an
 * all-reduce has its addends. From a GPU, a checkpoint passes through the host whole. */
#define TRAINED_COPIES 5
#define STAGED_COPIES 2
#define GPU_STAGED_COPIES 5

void ns_count_set(ns_run_sizes *sizes, ns_image_set shape)
{
    double bytes = (double)ns_image_set_bytes(&shape);
    *(ns_fits_in_memory(&shape) ? &sizes->copied_bytes : &sizes->temporary_bytes) += bytes;
}

static double training_values(ns_network_sizes network, int64_t examples, int micro_batch,
                              int ranks)
{
    double rows = ceil(fmin(network.batch, (double)examples) / ranks);
    rows = micro_batch > 0 ? fmin(rows, micro_batch) : rows;
    return TRAINED_COPIES * network.parameters + rows * network.example_values;
}

ns_footprint ns_estimate_footprint(const ns_run_sizes *s, const ns_config *config, int ranks)
{
    int micro_batch = ns_loop_settings_from(config).micro_batch;
    double parameters = s->model.parameters + s->proxy.parameters + s->frozen_parameters;
    double values = training_values(s->model, s->examples, micro_batch, ranks) +
                    training_values(s->proxy, (int64_t)s->pictures, micro_batch, ranks) +
                    s->frozen_parameters;
    ns_run_settings run = ns_run_settings_from(config);
    int threads = run.threads > 0 ? run.threads : omp_get_max_threads();
    double device =
        run.device == NS_DEVICE_CUDA ? CUDA_BYTES : values * sizeof(float) + s->device_bytes;
    double shared = fmin(s->cached_bytes, MOST_CACHED) + s->temporary_bytes;
    double whole = PROGRAM_BYTES + THREAD_BYTES * threads + PEER_BYTES * ranks + s->copied_bytes +
                   s->sample_bytes + INDEX_BYTES * s->pictures + ROW_BYTES * s->listed_rows +
                   (run.device == NS_DEVICE_CUDA ? GPU_STAGED_COPIES : STAGED_COPIES) * parameters *
                       sizeof(float) +
                   (shared > 0 ? ROUND_BYTES : 0);
    return (ns_footprint){ranks,
                          (int64_t)ceil(MARGIN * (whole + device + s->sharded_bytes / ranks) / MB),
                          (int64_t)ceil(shared / MB)};
}

void ns_json_footprint(ns_json *json, ns_footprint footprint)
{
    ns_json_object(json, "memory");
    ns_json_int(json, "ranks", footprint.ranks);
    ns_json_int(json, "rank_mb", footprint.rank_mb);
    ns_json_int(json, "shared_mb", footprint.shared_mb);
    ns_json_end_object(json);
}

void ns_print_footprint(FILE *out, ns_footprint footprint)
{
    fprintf(out, "memory      on %s, allow %" PRId64 " MB a rank",
            ns_plural(footprint.ranks, "rank").text, footprint.rank_mb);
    if (footprint.shared_mb > 0)
        fprintf(out, " and %" PRId64 " MB a node for shared data", footprint.shared_mb);
    fputc('\n', out);
}
