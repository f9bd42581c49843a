/* Finds circular support: wear because has, and has because wear.
 *
 * A firing with a positive contribution makes its triplet lean on each relation that it asserts. It
 * is circular if one of those leans back on the triplet, through firings that all contribute as
 * much or more. Every circle has a weakest link, so the other firings of a scene form none. */
#ifndef NS_NEURORULE_INFERENCE_CIRCLES_H
#define NS_NEURORULE_INFERENCE_CIRCLES_H

#include "neurorule/inference/firing.h"

/* It remembers what each triplet leans on. */
typedef struct ns_circle_finder ns_circle_finder;

ns_circle_finder *ns_circle_finder_new(const ns_scene_graph *graph, const ns_rule_base *rule_base);
void ns_circle_finder_free(ns_circle_finder *finder);

bool ns_is_circular(ns_circle_finder *finder, const ns_ranked_triplet *triplet,
                    const ns_rule_firing *firing);

#endif
