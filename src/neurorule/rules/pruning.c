#include "neurorule/rules/pruning.h"

#include "core/memory.h"

#define MIN_SUPPORT 1
#define NO_EFFECT 0.01 /* such rules all go at once */

/* Returns how many went. */
static int drop_worst(ns_scene_model *model, const ns_neurorule_task *task,
                      const ns_rule_measures *m)
{
    ns_rule_list all = ns_model_rules(model, &model->hard), kept = ns_rule_list_new();
    bool fails[NS_MAX_RULES];
    for (int r = 0; r < all.count; r++)
        fails[r] =
            (m->costs[r] < task->settings.rules.min_cost || m->support[r] < MIN_SUPPORT) &&
            (task->rules.inherited || ns_rule_list_find(&task->rules.written, &all.rules[r]) < 0);
    for (int r = 0; r < all.count; r++) {
        int worse = 0, better = 0;
        for (int other = 0; fails[r] && other < all.count; other++) {
            if (other == r || !fails[other] || all.rules[other].head != all.rules[r].head)
                continue;
            bool is_worse =
                m->costs[other] < m->costs[r] || (m->costs[other] == m->costs[r] && other < r);
            ++*(is_worse ? &worse : &better);
        }
        if (!fails[r] || (worse > better && fabs(m->costs[r]) >= NO_EFFECT))
            ns_rule_list_add(&kept, &all.rules[r], all.weights[r]);
    }
    int dropped = all.count - kept.count;
    ns_model_set_hard_rules(model, &kept);
    ns_rule_list_free(&all);
    ns_rule_list_free(&kept);
    return dropped;
}

ns_status ns_prune_rules(ns_scene_model *model, const ns_neurorule_task *task, ns_comm *host,
                         ns_detection_cache *cache, ns_error *err)
{
    ns_rule_measures measures;
    do {
        if (task->settings.rules.min_cost == 0 || model->hard.set.count == 0)
            break;
        NS_TRY(ns_measure_rules(&measures, model, task, host, false, cache, err));
        host->broadcast(host, &measures, sizeof measures, 0); /* all must drop the same */
    } while (measures.triplets > 0 && drop_worst(model, task, &measures) > 0);
    return NS_OK;
}

static void record_training(ns_scene_model *model, const ns_rule_measures *m, int64_t steps)
{
    float *values = NS_NEW(float, model->hard.rows);
    for (int r = 0; r < model->hard.rows; r++)
        values[r] = (float)m->costs[r];
    ns_model_set(model, model->costs, values);
    free(values);
    values = ns_model_get(model, model->training);
    values[NS_TRAINED_STEPS] = (float)steps;
    values[NS_VALIDATION_TRIPLETS] = (float)m->triplets;
    ns_model_set(model, model->training, values);
    free(values);
}

ns_status ns_record_rules(ns_scene_model *model, const ns_neurorule_task *task, ns_comm *host,
                          ns_detection_cache *cache, int64_t steps, ns_error *err)
{
    ns_rule_measures measures;
    NS_TRY(ns_measure_rules(&measures, model, task, host, false, cache, err));
    if (model->training)
        record_training(model, &measures, steps);
    /* Support is only reported, so it may speak of held-out names. */
    if (model->transfer.held_out.classes || model->transfer.held_out.predicates)
        NS_TRY(ns_measure_rules(&measures, model, task, host, true, NULL, err));
    int rows = model->hard.rows;
    float *values = NS_NEW(float, 2 * (int64_t)rows);
    for (int r = 0; r < rows; r++) {
        values[r] = (float)measures.support[r];
        values[rows + r] = (float)measures.hits[r];
    }
    ns_model_set(model, model->support, values);
    free(values);
    return NS_OK;
}
