#include "neurorule/rules/support.h"

#include "core/memory.h"
#include "neurorule/eval/scene_loader.h"

static void add_support(const ns_scene_model *model, const ns_walk *walk,
                        const ns_rule_group *group, const float *bodies, double *sums)
{
    int64_t count = group->heads.count;
    double *support = sums + group->first, *hits = support + model->templates;
    for (const ns_view *view = walk->views; view < walk->views + walk->count; view++) {
        int64_t n = view->count;
        for (int64_t at = 0; at < n * n * count; at += count) {
            for (int r = 0; r < count; r++)
                support[r] += bodies[at + r];
        }
        for (int i = 0; i < view->scene.relation_count; i++) {
            ns_relation fact;
            bool shown = ns_view_relation(view, i, &fact);
            for (int r = 0; shown && r < count; r++) {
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
    ns_reader *reader = ns_reader_new(model);
    ns_walk *walk = ns_walk_new(model, scenes, NS_VALIDATION);
    while (ns_walk_on(walk, host)) {
        ns_reader_read(reader, walk->views, walk->count,
                       ns_pass_for_task(model, NS_HARD_RULES, true));
        for (int shape = 0; shape < NS_RULE_SHAPES; shape++) {
            const ns_tensor *bodies = reader->thoughts.conclusions.bodies[shape];
            if (bodies)
                add_support(model, walk, &model->hard.set.groups[shape],
                            ns_reader_fetch(reader, bodies), sums);
        }
    }
    host->all_reduce(host, sums, count, NS_F64);
    float *values = NS_NEW(float, count);
    for (int64_t at = 0; at < count; at++)
        values[at] = (float)sums[at];
    ns_model_set(model, model->support, values);
    free(values);
    ns_reader_free(reader);
    free(sums);
    return ns_walk_end(walk, host, err);
}
