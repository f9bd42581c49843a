/* A hardened model's rules as JSON (docs/models/neurorule.md). */
#ifndef NS_NEURORULE_OUTPUT_RULES_H
#define NS_NEURORULE_OUTPUT_RULES_H

#include "io/json.h"
#include "neurorule/rules/rule_text.h"

/* Adds `negated`, `other` and `best` to the open object, where they apply. */
void ns_json_literal_marks(ns_json *json, ns_literal literal);

void ns_write_rules_json(FILE *out, const ns_rule_base *rule_base,
                         const ns_scene_vocabulary *vocabulary);

#endif
