/* Writes rules as text to read and edit; docs/models/neurorule.md has the grammar. */
#ifndef NS_NEURORULE_RULES_RULE_TEXT_H
#define NS_NEURORULE_RULES_RULE_TEXT_H

#include "data/scenes/scenes.h"
#include "neurorule/rules/rule_base.h"

#define NS_RULE_LITERALS (NS_RULE_ATOMS + NS_RULE_GUARDS + NS_RULE_CONDITIONS)
#define NS_OTHER_ENTITY (-1) /* the variable _ */

/* An atom, a guard or a condition as it is written. Variable 0 is the subject, and the last is the
 * object. */
typedef struct {
    int arity; /* 1 for a class, 2 for a predicate */
    int name;
    int variables[2];
    bool is_condition, negated;
    bool best[2]; /* that variable is compared with its rivals */
} ns_literal;

/* Lists a normalised rule's body in the order of its text, and returns the count. */
int ns_rule_literals(const ns_rule *rule, int predicates, int classes,
                     ns_literal literals[NS_RULE_LITERALS]);

const char *ns_variable_name(ns_rule_shape shape, int variable);

/* The name, in quotes unless it is one plain word. The caller frees it. */
char *ns_name_text(const char *name);

/* The rules' numbers by falling cost; those without one follow by head, strongest first. The caller
 * frees them. */
int *ns_rule_order(const ns_rule_base *rule_base);

/* One normalised rule without its weight, as the file has it. The caller frees the text. */
char *ns_rule_text(const ns_rule *rule, const ns_scene_vocabulary *vocabulary);

/* A file that ns_written_rules_read reads back to the same rules and weights. */
void ns_print_rules(FILE *out, const ns_rule_base *rule_base,
                    const ns_scene_vocabulary *vocabulary);

#endif
