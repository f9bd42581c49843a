/* Reads a rule file, and looks up its names. */
#ifndef NS_NEURORULE_RULES_WRITTEN_RULES_H
#define NS_NEURORULE_RULES_WRITTEN_RULES_H

#include "data/scenes/scenes.h"
#include "neurorule/rules/rule.h"

/* What becomes of a rule whose head is marked `new`, and is not in the vocabulary. */
typedef enum { NS_NEW_SKIPPED, NS_NEW_ADDED } ns_new_predicate_policy;

typedef struct {
    ns_new_predicate_policy policy;
    /* The vocabulary's predicates, and then the new. Start from {0}, and free it. */
    ns_text_list names;
} ns_new_predicates;

/* A weight is 1 where the file gives none. `fresh` may be NULL to refuse. Every failure is bad
 * input, and leaves *written empty. */
ns_status ns_written_rules_read(ns_rule_list *written, const char *path,
                                const ns_scene_vocabulary *vocabulary, ns_new_predicates *fresh,
                                ns_error *err);

#endif
