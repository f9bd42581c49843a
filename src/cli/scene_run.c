#include "cli/scene_run.h"

#define MAX_TRIPLETS 100000

ns_status ns_scene_run_open(ns_scene_run *run, const ns_invocation *call, const char *command,
                            bool on_cpu, ns_error *err)
{
    *run = (ns_scene_run){0};
    ns_workspace *w = &run->workspace;
    NS_TRY(ns_workspace_of_run(w, call, call->operand,
                               strcmp(command, "predict") == 0 ? NS_TO_PREDICT : NS_TO_EXPLAIN,
                               err));
    if (w->family != &ns_neurorule_family)
        return ns_fail(err, NS_BAD_INPUT, "%s: is a %s run, and nesy %s needs a NeuroRule run",
                       call->operand, ns_config_text(w->config, "family"), command);
    if (on_cpu)
        NS_TRY(ns_config_set(w->config, "device=cpu", err));
    NS_TRY(ns_context_open(&w->context, w->config, call->world, err));
    return ns_scene_predictor_open(&run->predictor, call->operand, w->config, w->context.backend,
                                   err);
}

void ns_scene_run_close(ns_scene_run *run)
{
    ns_scene_predictor_close(&run->predictor);
    ns_workspace_free(&run->workspace);
}

ns_status ns_scene_run_read(ns_scene_run *run, ns_scene_graph *graph, const ns_scene *next,
                            ns_error *err)
{
    graph->vocabulary = &run->predictor.vocabulary;
    if (ns_scene_predictor_has_vision(&run->predictor))
        NS_TRY(ns_scene_predictor_extract(&run->predictor, &graph->scene, next, err));
    graph->prediction = ns_scene_predictor_run(&run->predictor, &graph->scene, graph->detected);
    return NS_OK;
}

ns_status ns_scene_run_choice(const ns_scene_run *run, int usual_most, ns_triplet_choice *choice,
                              ns_error *err)
{
    const ns_invocation *call = run->workspace.call;
    *choice = (ns_triplet_choice){
        .top_k = usual_most,
        .graph_constraint = ns_config_bool(run->workspace.config, "eval.graph_constraint"),
        .pattern = call->flags[NS_FLAG_TRIPLET]};
    NS_TRY(ns_flag_int(call, NS_FLAG_TOP, 1, MAX_TRIPLETS, &choice->top_k, err));
    return ns_flag_share(call, NS_FLAG_THRESHOLD, &choice->min_score, err);
}
