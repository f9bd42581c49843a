/* The host memory that a run will need, estimated from its sizes before it starts. */
#ifndef NS_TRAIN_FOOTPRINT_H
#define NS_TRAIN_FOOTPRINT_H

#include <stdio.h>

#include "core/config.h"
#include "data/images/image_set.h"
#include "io/json.h"

/* A network in training. */
typedef struct {
    int batch; /* global */
    double parameters;
    double example_values; /* floats that a step keeps for each example, gradients included */
} ns_network_sizes;

/* What a family tells of a loaded task. None of it depends on the ranks. */
typedef struct {
    int64_t examples; /* that training draws its batches from */
    bool validates;
    double pictures;               /* of all splits */
    double listed_rows;            /* of manifests, which every rank parses */
    double cached_bytes;           /* of files in data.cache, which the ranks of a host share */
    double temporary_bytes;        /* likewise in TMPDIR, which may itself be memory */
    double sharded_bytes;          /* of which each rank has its share */
    double copied_bytes;           /* of data and knowledge that every rank holds */
    double sample_bytes;           /* the search's, or the clustering's */
    double frozen_parameters;      /* of a model that only infers */
    double device_bytes;           /* any other work of the back end: scoring, a method's buffers */
    ns_network_sizes model, proxy; /* which train in turn; the proxy may be all 0 */
} ns_run_sizes;

/* Counts a set of pictures or vectors: with every rank's bytes if it is small, else as temporary.
 */
void ns_count_set(ns_run_sizes *sizes, ns_image_set shape);

/* A host needs its ranks' megabytes (of 2²⁰ bytes, as Slurm's) and the shared ones once. */
typedef struct {
    int ranks;
    int64_t rank_mb, shared_mb;
} ns_footprint;

/* It errs on the high side. Only `device = "cuda"` counts as a GPU, whose own memory is left out.
 * Without `threads`, a rank has as many as OpenMP would take here. */
ns_footprint ns_estimate_footprint(const ns_run_sizes *sizes, const ns_config *config, int ranks);

/* The object `memory`, which slurm/common.sh reads; and the same as a line. */
void ns_json_footprint(ns_json *json, ns_footprint footprint);
void ns_print_footprint(FILE *out, ns_footprint footprint);

#endif
