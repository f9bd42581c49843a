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
#define VECTOR_COPIES 2
/* Of the weights: values, gradients, two moments and the best. A checkpoint has all but the
 * gradients, and a job that resumes, or saves from a GPU, may hold it whole. */
#define TRAINED_COPIES 5
#define STAGED_COPIES 4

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
    double whole = PROGRAM_BYTES + THREAD_BYTES * threads + PEER_BYTES * ranks + s->copied_bytes +
                   s->sample_bytes + INDEX_BYTES * s->pictures + ROW_BYTES * s->listed_rows +
                   STAGED_COPIES * parameters * sizeof(float);
    double sharded = VECTOR_COPIES * s->pictures * s->vector_values * sizeof(float);
    return (ns_footprint){ranks, (int64_t)ceil(MARGIN * (whole + device + sharded / ranks) / MB),
                          (int64_t)ceil(s->mapped_bytes / MB)};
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
        fprintf(out, " and %" PRId64 " MB a node for cached data", footprint.shared_mb);
    fputc('\n', out);
}
