/* The eval.* keys. */
#ifndef NS_NEURORULE_EVAL_SETTINGS_H
#define NS_NEURORULE_EVAL_SETTINGS_H

#include "neurorule/eval/frequency.h"
#include "neurorule/eval/overlaps.h"

enum { NS_CONTAINMENT, NS_SUPPORT, NS_CONTACT, NS_PREDICATE_GROUPS };

typedef struct {
    ns_match_protocol protocol; /* never auto */
    bool graph_constraint;
    const char *groups[NS_PREDICATE_GROUPS]; /* the config's lists of predicates */
    ns_frequency_settings frequency;
} ns_scene_eval_settings;

extern const ns_key ns_scene_eval_keys[];

/* `usual` is the data's own protocol, which auto stands for. */
ns_scene_eval_settings ns_scene_eval_settings_from(const ns_config *config,
                                                   ns_match_protocol usual);

/* Refuses a group's name that is neither a predicate nor in the group's default, and blames its
 * key. */
ns_status ns_check_predicate_groups(const ns_scene_eval_settings *settings, ns_names predicates,
                                    const ns_config *config, ns_error *err);

/* [predicates]: bit g is set for a member of group g. The caller frees it. */
uint8_t *ns_predicate_groups(const ns_scene_eval_settings *settings, ns_names predicates);

/* The predicates that a text lists between commas. A message gives the cause alone. The caller
 * frees the numbers, on failure too. */
ns_status ns_listed_predicates(const char *text, ns_names predicates, int32_t **numbers, int *count,
                               ns_error *err);

#endif
