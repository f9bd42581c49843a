/* Reads a rule file: looks up the names, and finds each body's shape. */
#ifndef NS_NEURORULE_RULES_WRITTEN_RULES_H
#define NS_NEURORULE_RULES_WRITTEN_RULES_H

#include "data/scenes/scenes.h"
#include "neurorule/rules/rule.h"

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
