/* From a parsed line to a rule: finds the shape of its body, and its conditions. */
#ifndef NS_NEURORULE_RULES_RULE_BUILDER_H
#define NS_NEURORULE_RULES_RULE_BUILDER_H

#include "data/scenes/scenes.h"
#include "neurorule/rules/rule.h"
#include "neurorule/rules/rule_syntax.h"

/* The rule is normalised. Bodies may read only the first `readable` predicates. A message starts
 * with its column. */
ns_status ns_build_rule(ns_rule *rule, const ns_rule_syntax *parsed,
                        const ns_scene_vocabulary *vocabulary, int readable, ns_error *err);

#endif
