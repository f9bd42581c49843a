#include "cli/scene_run.h"
#include "core/memory.h"
#include "neurorule/rules/rule_text.h"

static void add_rule(ns_json *json, const ns_scene_predictor *predictor, int number)
{
    const ns_rule_base *rule_base = &predictor->rule_base;
    const ns_scene_vocabulary *vocabulary = &predictor->vocabulary;
    const ns_rule *rule = &rule_base->rules[number];
    char *text = ns_rule_text(rule, vocabulary);
    ns_json_object(json, NULL);
    ns_json_text(json, "text", text);
    ns_json_real(json, "weight", rule_base->weights[number]);
    ns_json_real(json, "gain", rule_base->rule_gains[rule->head]);
    ns_json_real(json, "support", rule_base->support[number]);
    ns_json_real(json, "precision", rule_base->precision[number]);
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
        ns_json_end_object(json);
    }
    ns_json_end_array(json);
    ns_json_end_object(json);
    free(text);
}

static void print_json(const ns_scene_predictor *predictor)
{
    ns_json *json = ns_json_new(true);
    ns_json_int(json, "format_version", NS_JSON_VERSION);
    ns_json_array(json, "rules");
    int *order = ns_rule_order(&predictor->rule_base);
    for (int i = 0; i < predictor->rule_base.count; i++)
        add_rule(json, predictor, order[i]);
    ns_json_end_array(json);
    char *text = ns_json_finish(json);
    fputs(text, stdout);
    free(text);
    free(order);
}

static ns_status list_rules(const ns_invocation *call, ns_error *err)
{
    ns_scene_run run;
    ns_status status = ns_scene_run_open(&run, call, "rules", true, err);
    if (status == NS_OK && call->flags[NS_FLAG_JSON])
        print_json(&run.predictor);
    else if (status == NS_OK)
        ns_print_rules(stdout, &run.predictor.rule_base, &run.predictor.vocabulary);
    ns_scene_run_close(&run);
    return status;
}

static ns_status run_rules(const ns_invocation *call, ns_error *err)
{
    return ns_on_first_rank(call, list_rules, err);
}

const ns_command ns_rules_command = {
    .name = "rules",
    .summary = "print the rules that a NeuroRule run has learned",
    .operand = "RUN",
    .no_config = true,
    .help = "Prints the rules of the run folder RUN by head, strongest first, with weight, support "
            "and\n"
            "precision. Save the text, edit it, and train with it through --set rules.file=FILE.",
    .run = run_rules,
};
