/* A hardened model's rules as JSON (docs/rules.md). */
#ifndef NS_NEURORULE_OUTPUT_RULES_H
#define NS_NEURORULE_OUTPUT_RULES_H

#include "neurorule/rules/rule_text.h"

void ns_write_rules_json(FILE *out, const ns_rule_base *rule_base,
                         const ns_scene_vocabulary *vocabulary);

#endif
