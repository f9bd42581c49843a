/* The best triplets of a scene.
 *
 * probabilities[rows][P] holds P(p(s, o)) for the rows of `kept`. A triplet with s ≠ o scores
 * score_s · score_o · P(p(s, o)); equal scores go by ascending (s, o, p). A triplet whose
 * probability is negative or NaN is not ranked. */
#ifndef NS_NEURORULE_EVAL_RANKING_H
#define NS_NEURORULE_EVAL_RANKING_H

#include "neurorule/pairs.h"

typedef struct {
    int32_t subject, object, predicate;
    double score;
} ns_ranked_triplet;

/* Fills top[k], best first, and returns how many there are. Under the graph constraint an
 * ordered pair has only its likeliest predicate, the lowest of equals. Reads the probabilities
 * once. */
int ns_rank_triplets(const ns_entities *entities, const ns_scene_pairs *kept,
                     const float *probabilities, int predicates, bool graph_constraint, int k,
                     ns_ranked_triplet *top);

/* The ranking without the constraint, from pairs[pair_count], the one with it for the same k.
 * Reads only those pairs' probabilities. */
int ns_lift_graph_constraint(const ns_entities *entities, const ns_scene_pairs *kept,
                             const float *probabilities, int predicates,
                             const ns_ranked_triplet *pairs, int pair_count, int k,
                             ns_ranked_triplet *top);

#endif
