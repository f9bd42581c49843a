/* Rules as text that people read and edit; docs/rules.md has the grammar. */
#ifndef NS_NEURORULE_RULE_TEXT_H
#define NS_NEURORULE_RULE_TEXT_H

#include "data/scenes.h"
#include "neurorule/rule_book.h"

/* One normalised rule without its weight, as the file has it. The caller frees the text. */
char *ns_rule_text(const ns_rule *rule, const ns_scene_vocabulary *vocabulary);

/* A file that ns_written_rules_read reads back to the same rules and weights. */
void ns_print_rules(FILE *out, const ns_rule_book *book, const ns_scene_vocabulary *vocabulary);

typedef struct {
    int count;      /* at most NS_MOST_RULES */
    ns_rule *rules; /* normalised and distinct; no body reads t_head(s, o) */
    float *weights; /* 1 where the file gives none */
} ns_written_rules;

/* Every failure is bad input, and leaves *written empty. */
ns_status ns_written_rules_read(ns_written_rules *written, const char *path,
                                const ns_scene_vocabulary *vocabulary, ns_error *err);
void ns_written_rules_free(ns_written_rules *written);

#endif
