/* A finished NeuroRule run, as `rules`, `explain` and `predict` open it: on one rank alone. */
#ifndef NS_CLI_SCENE_RUN_H
#define NS_CLI_SCENE_RUN_H

#include "cli/workspace.h"
#include "neurorule/inference/predictor.h"
#include "neurorule/inference/scene_graph.h"

typedef struct {
    ns_workspace workspace;
    ns_scene_predictor predictor;
} ns_scene_run;

/* The run is the first operand; one of another family is refused. Close it on failure too. */
ns_status ns_scene_run_open(ns_scene_run *run, const ns_invocation *call, const char *command,
                            bool on_cpu, ns_error *err);
void ns_scene_run_close(ns_scene_run *run);

/* Fills in a graph that has its source, its scene and `detected`, but for the triplets. It is valid
 * until the next call. `next` is NULL, or a scene to prepare, which must last until the run closes
 * or reads again. */
ns_status ns_scene_run_read(ns_scene_run *run, ns_scene_graph *graph, const ns_scene *next,
                            ns_error *err);

/* From --top, --threshold, --triplet and eval.graph_constraint. */
ns_status ns_scene_run_choice(const ns_scene_run *run, int usual_most, ns_triplet_choice *choice,
                              ns_error *err);

#endif
