#include "neurorule/output/rules.h"

#include "core/memory.h"
#include "io/json.h"

static void add_rule(ns_json *json, const ns_rule_book *book, const ns_scene_vocabulary *vocabulary,
                     int number)
{
    const ns_rule *rule = &book->rules[number];
    char *text = ns_rule_text(rule, vocabulary);
    ns_json_object(json, NULL);
    ns_json_text(json, "text", text);
    ns_json_real(json, "weight", book->weights[number]);
    ns_json_real(json, "gain", book->rule_gains[rule->head]);
    ns_json_real(json, "support", book->support[number]);
    ns_json_real(json, "precision", book->precision[number]);
    ns_json_text(json, "head", vocabulary->predicates.names[rule->head]);
    ns_json_array(json, "body");
    ns_literal body[NS_RULE_LITERALS];
    int count = ns_rule_literals(rule, book->predicates, book->classes, body);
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

void ns_write_rules_json(FILE *out, const ns_rule_book *book, const ns_scene_vocabulary *vocabulary)
{
    ns_json *json = ns_json_new(true);
    ns_json_int(json, "format_version", NS_JSON_VERSION);
    ns_json_array(json, "rules");
    int *order = ns_rule_order(book);
    for (int i = 0; i < book->count; i++)
        add_rule(json, book, vocabulary, order[i]);
    ns_json_end_array(json);
    char *text = ns_json_finish(json);
    fputs(text, out);
    free(text);
    free(order);
}
