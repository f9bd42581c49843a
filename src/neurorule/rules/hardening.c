#include "neurorule/rules/hardening.h"

#include "core/memory.h"

typedef struct {
    ns_rule rule; /* first, for ns_rule_compare */
    float weight;
} weighted_rule;

static void take_argmax(const ns_scene_model *model, const ns_tensor *logits,
                        const ns_rule_group *group, bool guards, weighted_rule *rules)
{
    if (!logits)
        return;
    float *values = ns_model_get(model, logits);
    int options = ns_columns(logits), count = group->heads.count;
    for (int64_t row = 0; row < ns_rows(logits); row++) {
        int best = 0;
        for (int option = 1; option < options; option++)
            best = values[row * options + option] > values[row * options + best] ? option : best;
        ns_rule *rule = &rules[group->first + row % count].rule;
        (guards ? rule->guards : rule->atoms)[row / count] = best;
    }
    free(values);
}

static void set_hard_rules(ns_scene_model *model, const weighted_rule *list, int count)
{
    ns_rule *rules = NS_NEW(ns_rule, count);
    float *weights = NS_NEW(float, model->templates);
    for (int r = 0; r < count; r++) {
        rules[r] = list[r].rule;
        weights[r] = list[r].weight;
    }
    ns_model_set_rules(model, &model->hard, rules, count);
    ns_model_set(model, model->hard.weights, weights);
    free(weights);
    free(rules);
}

static weighted_rule *rules_of(const ns_scene_model *model, const ns_rule_layer *layer)
{
    weighted_rule *list = NS_NEW(weighted_rule, layer->set.count);
    float *weights = ns_model_get(model, layer->weights);
    for (int r = 0; r < layer->set.count; r++)
        list[r] = (weighted_rule){layer->rules[r], weights[r]};
    free(weights);
    return list;
}

static void copy_values(const ns_scene_model *model, ns_tensor *to, const ns_tensor *from)
{
    model->params.backend->copy(model->params.backend, to->data, from->data,
                                (size_t)ns_shape_count(from->shape) * sizeof(float));
}

void ns_harden(ns_scene_model *model)
{
    weighted_rule *list = rules_of(model, &model->soft);
    for (int shape = 0; shape < NS_RULE_SHAPES; shape++) {
        take_argmax(model, model->selection_logits.atoms[shape], &model->soft.set.groups[shape],
                    false, list);
        take_argmax(model, model->selection_logits.guards[shape], &model->soft.set.groups[shape],
                    true, list);
    }
    int count = 0;
    for (int r = 0; r < model->templates; r++) {
        weighted_rule next = list[r];
        if (!ns_rule_normalise(&next.rule, model->sizes.predicates, model->sizes.classes))
            continue;
        int same = 0;
        while (same < count && ns_rule_compare(&list[same], &next) != 0)
            same++;
        if (same < count)
            list[same].weight += next.weight;
        else
            list[count++] = next;
    }
    qsort(list, (size_t)count, sizeof *list, ns_rule_compare);
    set_hard_rules(model, list, count);
    copy_values(model, model->hard.biases, model->soft.biases);
    copy_values(model, model->hard.gains, model->soft.gains);
    free(list);
}

void ns_finish_rules(ns_scene_model *model)
{
    weighted_rule *list = rules_of(model, &model->hard);
    int count = 0, predicates = model->sizes.predicates;
    for (int r = 0; r < model->hard.set.count; r++) {
        if (fabsf(list[r].weight) >= model->settings->rules.drop_below)
            list[count++] = list[r];
    }
    set_hard_rules(model, list, count);
    free(list);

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
