/* One line of a rule file, parsed: its words and their places, before any name is looked up. */
#ifndef NS_NEURORULE_RULES_RULE_SYNTAX_H
#define NS_NEURORULE_RULES_RULE_SYNTAX_H

#include <stdbool.h>

#include "core/error.h"

#define NS_MAX_PARSED_ATOMS 32

typedef struct {
    const char *at; /* in the line */
    int length;
} ns_word;

typedef struct {
    const char *at;
    char *name; /* without quotes and escapes */
    int arity;  /* 1 or 2 */
    ns_word variables[2];
    bool negated, is_new; /* `not` or `new` stands before it */
    bool best[2];         /* `best` stands before that variable */
} ns_atom_syntax;

typedef struct {
    const char *line;
    float weight;
    int count; /* the head and then the body; 0 on a line without a rule */
    ns_atom_syntax atoms[NS_MAX_PARSED_ATOMS];
} ns_rule_syntax;

/* The line is UTF-8, and outlives the rule. Free the rule on failure too. */
ns_status ns_rule_syntax_parse(ns_rule_syntax *rule, const char *line, ns_error *err);
void ns_rule_syntax_free(ns_rule_syntax *rule);

/* Puts "COLUMN: " before the message in err. Columns count characters from 1. */
void ns_blame_column(const char *line, const char *at, ns_error *err);

#define ns_fail_at(line, at, err, ...) \
    (ns_error_set(err, __VA_ARGS__), ns_blame_column(line, at, err), NS_BAD_INPUT)

#endif
