#include "neurorule/templates.h"

#include "core/memory.h"
#include "neurorule/rules/written_rules.h"

int ns_learned_template_count(const ns_template_plan *plan, int head, ns_rule_shape shape)
{
    int shapes = plan->shapes;
    return (int)shape < shapes ? (plan->learned[head] + shapes - 1 - (int)shape) / shapes : 0;
}

/* By highest quotients, which makes a head's templates proportional to √(its triplets). */
static void apportion_by_frequency(int *learned, const int64_t *triplets_of, int predicates,
                                   int spare)
{
    for (; spare > 0; spare--) {
        int best = 0;
        double best_quotient = 0;
        for (int p = 0; p < predicates; p++) {
            double quotient = sqrt((double)triplets_of[p]) / (learned[p] + 1);
            if (quotient > best_quotient) {
                best_quotient = quotient;
                best = p;
            }
        }
        learned[best]++;
    }
}

static ns_status count_templates(ns_template_plan *plan, ns_model_sizes *sizes,
                                 const ns_template_sources *from, ns_error *err)
{
    int heads = 0, given = plan->written.count + plan->definitions.count;
    for (int p = 0; p < sizes->predicates; p++)
        heads += !ns_is_held_out(from->held_out, p);
    int room = NS_MIN(from->settings->rules.count, NS_MAX_RULES - given);
    if (room > 0 && room < heads && given == 0)
        return ns_config_fail(from->config, "rules.count", err,
                              "%d is fewer than one rule for each of the %d predicates", room,
                              heads);
    bool by_frequency = from->settings->rules.by_frequency && room >= heads;
    plan->shapes = from->settings->rules.max_atoms;
    plan->learned = NS_NEW(int, sizes->predicates);
    for (int p = 0; p < sizes->predicates; p++) {
        if (!ns_is_held_out(from->held_out, p))
            plan->learned[p] = by_frequency ? 1 : room / heads;
    }
    apportion_by_frequency(plan->learned, from->triplets_of, sizes->predicates,
                           by_frequency ? room - heads : 0);
    for (int p = 0; p < sizes->predicates; p++) {
        for (ns_rule_shape shape = 0; shape < NS_RULE_SHAPES; shape++)
            sizes->templates[shape] += ns_learned_template_count(plan, p, shape);
    }
    for (int i = 0; i < plan->written.count; i++)
        sizes->templates[plan->written.rules[i].shape]++;
    return NS_OK;
}

/* The checkpoint of a run of the first edition has the parameters of format 1. */
static int format_for(const ns_neurorule_settings *settings, const ns_rule_list *given)
{
    bool first = settings->first_edition && settings->rules.induced == 0 &&
                 settings->rules.min_cost == 0 && !*settings->train.init &&
                 settings->rules.count + given->count > 0;
    for (int r = 0; r < given->count; r++)
        first &= given->rules[r].conditions[0] == 0;
    return first ? 1 : NS_MODEL_FORMAT;
}

/* A rule whose head has no example goes to `definitions`, unless that is NULL. */
static void deal(ns_template_plan *plan, const ns_rule_list *given, const int64_t *triplets_of,
                 ns_rule_list *definitions)
{
    for (int r = 0; r < given->count; r++) {
        ns_rule_list *to = triplets_of[given->rules[r].head] > 0 ? &plan->written : definitions;
        if (to)
            ns_rule_list_add(to, &given->rules[r], given->weights[r]);
    }
}

ns_status ns_plan_templates(ns_template_plan *plan, ns_model_sizes *sizes,
                            const ns_template_sources *from, ns_error *err)
{
    const ns_neurorule_settings *settings = from->settings;
    ns_rule_list given = {0};
    if (*settings->rules.file)
        NS_TRY(ns_written_rules_read(&given, settings->rules.file, from->vocabulary, NULL, err));
    sizes->format = format_for(settings, &given);
    *plan = (ns_template_plan){ns_rule_list_new(), ns_rule_list_new(),
                               .inherited = !*settings->rules.file};
    deal(plan, &given, from->triplets_of, sizes->format == 1 ? &plan->written : &plan->definitions);
    ns_rule_list_free(&given);
    if (plan->inherited) {
        deal(plan, &from->earlier->rules, from->triplets_of, NULL);
        deal(plan, &from->earlier->definitions, from->triplets_of, &plan->definitions);
    }
    NS_TRY(count_templates(plan, sizes, from, err));
    sizes->hard_rows = NS_MIN(
        ns_template_count(sizes) + settings->rules.induced + plan->definitions.count, NS_MAX_RULES);
    return NS_OK;
}

void ns_template_plan_free(ns_template_plan *plan)
{
    ns_rule_list_free(&plan->written);
    ns_rule_list_free(&plan->definitions);
    free(plan->learned);
    *plan = (ns_template_plan){0};
}
