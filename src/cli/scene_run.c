#include "cli/scene_run.h"

#include <inttypes.h>

#include "core/log.h"
#include "core/memory.h"
#include "core/printable.h"
#include "data/scene_store.h"

#define MOST_TRIPLETS 100000

ns_status ns_scene_run_open(ns_scene_run *run, const ns_invocation *call, const char *command,
                            bool on_cpu, ns_error *err)
{
    *run = (ns_scene_run){0};
    ns_workspace *w = &run->workspace;
    NS_TRY(ns_workspace_of_run(w, call, call->operand, err));
    if (w->family != &ns_neurorule_family)
        return ns_fail(err, NS_BAD_INPUT, "%s: is a %s run, and nesy %s needs a NeuroRule run",
                       call->operand, ns_config_text(w->config, "family"), command);
    if (on_cpu)
        NS_TRY(ns_config_set(w->config, "device=cpu", err));
    NS_TRY(ns_context_open(&w->context, w->config, call->world, err));
    return ns_predictor_open(&run->predictor, call->operand, w->config, w->context.backend, err);
}

void ns_scene_run_close(ns_scene_run *run)
{
    ns_predictor_close(&run->predictor);
    ns_workspace_free(&run->workspace);
}

static void log_changes(const ns_findings *findings)
{
    for (int kind = NS_FAULT_KINDS; kind < NS_FINDING_KINDS; kind++) {
        const ns_finding_kind *about = &ns_finding_kinds[kind];
        if (findings->counts[kind] == 0 || strcmp(about->effect, "noted") == 0)
            continue;
        char *first = ns_printable(findings->places[kind].texts[0]);
        ns_log("%s: %s: %" PRId64 "; the first is %s", about->effect, about->what,
               findings->counts[kind], first);
        free(first);
    }
}

ns_status ns_scene_run_read_new(const ns_scene_run *run, const char *path, ns_scenes *scenes,
                                ns_error *err)
{
    const ns_workspace *w = &run->workspace;
    NS_TRY(ns_scenes_read_new(scenes, path, w->call->flags[NS_FLAG_FEATURES],
                              &run->predictor.vocabulary, w->config, err));
    if (ns_predictor_accepts(&run->predictor, scenes, err) != NS_OK)
        return ns_fail(err, NS_BAD_INPUT, "%s: %s", path, err->message);
    log_changes(&scenes->store->findings);
    return NS_OK;
}

ns_scene_graph ns_scene_run_graph(ns_scene_run *run, const char *source, ns_scene scene,
                                  bool detected)
{
    return (ns_scene_graph){&run->predictor.vocabulary, source, scene, detected,
                            .reading = ns_predictor_read(&run->predictor, &scene, detected)};
}

ns_status ns_scene_run_choice(const ns_scene_run *run, int usual_most, ns_triplet_choice *choice,
                              ns_error *err)
{
    const ns_invocation *call = run->workspace.call;
    *choice = (ns_triplet_choice){
        .most = usual_most,
        .graph_constraint = ns_config_bool(run->workspace.config, "eval.graph_constraint"),
        .pattern = call->flags[NS_FLAG_TRIPLET]};
    NS_TRY(ns_flag_int(call, NS_FLAG_TOP, 1, MOST_TRIPLETS, &choice->most, err));
    return ns_flag_share(call, NS_FLAG_THRESHOLD, &choice->least_score, err);
}
