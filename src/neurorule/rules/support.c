#include "neurorule/rules/support.h"

#include "core/memory.h"
#include "neurorule/eval/scene_loader.h"

static void add_support(const ns_scene_model *model, const ns_scene_loader *loader,
                        const ns_rule_group *group, const float *bodies, double *sums)
{
    int64_t count = group->heads.count;
    double *support = sums + group->first, *hits = support + model->templates;
    for (const ns_view *view = loader->views; view < loader->views + loader->count; view++) {
        int64_t n = view->count;
        for (int64_t at = 0; at < n * n * count; at += count) {
            for (int r = 0; r < count; r++)
                support[r] += bodies[at + r];
        }
        for (int i = 0; i < view->scene.relation_count; i++) {
            ns_relation fact;
            bool in_view = ns_view_relation(view, i, &fact);
            for (int r = 0; in_view && r < count; r++) {
                if (model->hard.rules[group->first + r].head == fact.predicate)
                    hits[r] += bodies[(fact.subject * n + fact.object) * count + r];
            }
        }
        bodies += n * n * count;
    }
}

ns_status ns_measure_support(ns_scene_model *model, const ns_scenes *scenes, ns_comm *host,
                             ns_error *err)
{
    int64_t count = ns_shape_count(model->support->shape);
    double *sums = NS_NEW(double, count);
    ns_inference *inference = ns_inference_new(model);
    ns_scene_loader *loader = ns_scene_loader_new(model, scenes, NS_VALIDATION);
    while (ns_scene_loader_next(loader, host)) {
        ns_inference_run(inference, loader->views, loader->count,
                         ns_pass_for_task(model, NS_HARD_RULES, true));
        for (int shape = 0; shape < NS_RULE_SHAPES; shape++) {
            const ns_tensor *bodies = inference->output.rule_scores.bodies[shape];
            if (bodies)
                add_support(model, loader, &model->hard.set.groups[shape],
                            ns_inference_fetch(inference, bodies), sums);
        }
    }
    host->all_reduce(host, sums, count, NS_F64);
    float *values = NS_NEW(float, count);
    for (int64_t at = 0; at < count; at++)
        values[at] = (float)sums[at];
    ns_model_set(model, model->support, values);
    free(values);
    ns_inference_free(inference);
    free(sums);
    return ns_scene_loader_close(loader, host, err);
}
