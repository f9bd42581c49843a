#include "neurorule/rules/hardening.h"

#include "core/memory.h"

static void take_argmax(const ns_scene_model *model, const ns_tensor *logits,
                        const ns_rule_group *group, bool guards, ns_rule *rules)
{
    if (!logits)
        return;
    float *values = ns_model_get(model, logits);
    int options = ns_columns(logits), count = group->heads.count;
    for (int64_t row = 0; row < ns_rows(logits); row++) {
        int best = 0;
        for (int option = 1; option < options; option++)
            best = values[row * options + option] > values[row * options + best] ? option : best;
        ns_rule *rule = &rules[group->first + row % count];
        (guards ? rule->guards : rule->atoms)[row / count] = best;
    }
    free(values);
}

static void copy_values(const ns_scene_model *model, ns_tensor *to, const ns_tensor *from)
{
    model->params.backend->copy(model->params.backend, to->data, from->data,
                                (size_t)ns_shape_count(from->shape) * sizeof(float));
}

void ns_harden(ns_scene_model *model, const ns_neurorule_task *task)
{
    ns_rule_list soft = ns_model_rules(model, &model->soft), hard = ns_rule_list_new();
    for (int shape = 0; shape < NS_RULE_SHAPES; shape++) {
        const ns_rule_group *group = &model->soft.set.groups[shape];
        take_argmax(model, model->selection_logits.atoms[shape], group, false, soft.rules);
        take_argmax(model, model->selection_logits.guards[shape], group, true, soft.rules);
    }
    for (int r = 0; r < soft.count; r++) {
        /* A rule would define a head that has no example. */
        if ((model->sizes.format == 1 || task->triplets_of[soft.rules[r].head] > 0) &&
            ns_rule_normalise(&soft.rules[r], model->sizes.predicates, model->sizes.classes))
            ns_rule_list_add(&hard, &soft.rules[r], soft.weights[r]);
    }
    ns_model_set_hard_rules(model, &hard);
    copy_values(model, model->hard.biases, model->soft.biases);
    copy_values(model, model->hard.gains, model->soft.gains);
    ns_rule_list_free(&soft);
    ns_rule_list_free(&hard);
}

void ns_drop_light_rules(ns_scene_model *model)
{
    ns_rule_list all = ns_model_rules(model, &model->hard), kept = ns_rule_list_new();
    for (int r = 0; r < all.count; r++) {
        if (fabsf(all.weights[r]) >= model->settings->rules.drop_below)
            ns_rule_list_add(&kept, &all.rules[r], all.weights[r]);
    }
    ns_model_set_hard_rules(model, &kept);
    ns_rule_list_free(&all);
    ns_rule_list_free(&kept);
}

void ns_finish_rules(ns_scene_model *model, const ns_neurorule_task *task)
{
    int predicates = model->sizes.predicates;
    ns_rule_list list = ns_model_rules(model, &model->hard);
    for (int r = 0; r < task->rules.definitions.count; r++)
        ns_rule_list_add(&list, &task->rules.definitions.rules[r],
                         task->rules.definitions.weights[r]);
    ns_model_set_hard_rules(model, &list);
    ns_rule_list_free(&list);
    ns_model_derive(model);

    ns_tensor *by_predicate[] = {model->soft.biases, model->soft.gains, model->hard.biases,
                                 model->hard.gains};
    for (int i = 0; i < NS_COUNT(by_predicate); i++) {
        float *values = ns_model_get(model, by_predicate[i]);
        ns_transfer_values(&model->transfer, values,
                           (int)(ns_shape_count(by_predicate[i]->shape) / predicates), predicates);
        ns_model_set(model, by_predicate[i], values);
        free(values);
    }
}
