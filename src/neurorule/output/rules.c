#include "neurorule/output/rules.h"

#include "core/memory.h"
#include "neurorule/advice.h"

void ns_json_literal_marks(ns_json *json, ns_literal literal)
{
    if (literal.negated)
        ns_json_bool(json, "negated", true);
    for (int i = 0; i < literal.arity; i++) {
        if (literal.best[i] || literal.variables[i] == NS_OTHER_ENTITY)
            ns_json_text(json, literal.best[i] ? "best" : "other", i == 0 ? "subject" : "object");
    }
}

static void add_rule(ns_json *json, const ns_rule_base *rule_base,
                     const ns_scene_vocabulary *vocabulary, int number)
{
    const ns_rule *rule = &rule_base->rules[number];
    char *text = ns_rule_text(rule, vocabulary);
    ns_json_object(json, NULL);
    ns_json_text(json, "text", text);
    ns_json_real(json, "weight", rule_base->weights[number]);
    ns_json_real(json, "gain", rule_base->rule_gains[rule->head]);
    ns_json_real(json, "support", rule_base->support[number]);
    ns_json_real(json, "precision", rule_base->precision[number]);
    ns_json_real(json, "cost", rule_base->costs[number]);
    ns_json_bool(json, "class_prior", ns_is_class_prior(rule, rule_base->predicates));
    ns_json_text(json, "head", vocabulary->predicates.names[rule->head]);
    ns_json_array(json, "body");
    ns_literal body[NS_RULE_LITERALS];
    int count = ns_rule_literals(rule, rule_base->predicates, rule_base->classes, body);
    for (const ns_literal *literal = body; literal < body + count; literal++) {
        const char *first = ns_variable_name(rule->shape, literal->variables[0]);
        ns_json_object(json, NULL);
        if (literal->arity == 1) {
            ns_json_text(json, "class", vocabulary->classes.names[literal->name]);
            ns_json_text(json, "entity", first);
        } else {
            ns_json_text(json, "subject", first);
            ns_json_text(json, "predicate", vocabulary->predicates.names[literal->name]);
            ns_json_text(json, "object", ns_variable_name(rule->shape, literal->variables[1]));
        }
        ns_json_literal_marks(json, *literal);
        ns_json_end_object(json);
    }
    ns_json_end_array(json);
    ns_json_end_object(json);
    free(text);
}

void ns_write_rules_json(FILE *out, const ns_rule_base *rule_base,
                         const ns_scene_vocabulary *vocabulary)
{
    ns_json *json = ns_json_new(true);
    ns_json_int(json, "format_version", NS_JSON_VERSION);
    ns_json_advice(json, rule_base->advice);
    ns_json_array(json, "rules");
    int *order = ns_rule_order(rule_base);
    for (int i = 0; i < rule_base->count; i++)
        add_rule(json, rule_base, vocabulary, order[i]);
    ns_json_end_array(json);
    char *text = ns_json_finish(json);
    fputs(text, out);
    free(text);
    free(order);
}
