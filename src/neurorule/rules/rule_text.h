/* Rules as text that people read and edit; docs/rules.md has the grammar. */
#ifndef NS_NEURORULE_RULES_RULE_TEXT_H
#define NS_NEURORULE_RULES_RULE_TEXT_H

#include "data/scenes/scenes.h"
#include "neurorule/rules/rule_book.h"

#define NS_RULE_LITERALS (NS_RULE_ATOMS + NS_RULE_GUARDS)

/* An atom or a guard as it is written. Variable 0 is the subject, and the last is the object. */
typedef struct {
    int arity; /* 1 for a class, 2 for a predicate */
    int name;
    int variables[2];
} ns_literal;

/* Lists a normalised rule's body in the order of its text, and returns the count. */
int ns_rule_literals(const ns_rule *rule, int predicates, int classes,
                     ns_literal literals[NS_RULE_LITERALS]);

const char *ns_variable_name(ns_rule_shape shape, int variable);

/* The name, in quotes unless it is one plain word. The caller frees it. */
char *ns_name_text(const char *name);

/* The rules' numbers by head, strongest first. The caller frees them. */
int *ns_rule_order(const ns_rule_book *book);

/* One normalised rule without its weight, as the file has it. The caller frees the text. */
char *ns_rule_text(const ns_rule *rule, const ns_scene_vocabulary *vocabulary);

/* A file that ns_written_rules_read reads back to the same rules and weights. */
void ns_print_rules(FILE *out, const ns_rule_book *book, const ns_scene_vocabulary *vocabulary);

typedef struct {
    int count;      /* at most NS_MAX_RULES */
    ns_rule *rules; /* normalised and distinct; no body reads t_head(s, o) */
    float *weights; /* 1 where the file gives none */
} ns_written_rules;

/* Every failure is bad input, and leaves *written empty. */
ns_status ns_written_rules_read(ns_written_rules *written, const char *path,
                                const ns_scene_vocabulary *vocabulary, ns_error *err);
void ns_written_rules_free(ns_written_rules *written);

#endif
