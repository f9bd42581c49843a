/* A finished NeuroRule run, as `rules`, `explain` and `predict` open it: on one rank alone. */
#ifndef NS_CLI_SCENE_RUN_H
#define NS_CLI_SCENE_RUN_H

#include "cli/workspace.h"
#include "neurorule/predictor.h"
#include "neurorule/scene_graph.h"

typedef struct {
    ns_workspace workspace;
    ns_predictor predictor;
} ns_scene_run;

/* The run is the first operand; one of another family is refused. Close it on failure too. */
ns_status ns_scene_run_open(ns_scene_run *run, const ns_invocation *call, const char *command,
                            bool on_cpu, ns_error *err);
void ns_scene_run_close(ns_scene_run *run);

/* Reads new scenes that the model accepts, with --features, and logs what was dropped or repaired.
 * Free them on failure too. */
ns_status ns_scene_run_read_new(const ns_scene_run *run, const char *path, ns_scenes *scenes,
                                ns_error *err);

/* It has no triplets yet, and is valid until the next one is made. */
ns_scene_graph ns_scene_run_graph(ns_scene_run *run, const char *source, ns_scene scene,
                                  bool detected);

/* From --top, --threshold, --triplet and eval.graph_constraint. */
ns_status ns_scene_run_choice(const ns_scene_run *run, int usual_most, ns_triplet_choice *choice,
                              ns_error *err);

#endif
