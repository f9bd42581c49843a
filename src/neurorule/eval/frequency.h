/* Baselines that use no image: predicate frequencies by class pair (Zellers et al.), and chance.
 * Both fill probabilities[N][N][P] for neurorule/eval/ranking.h. */
#ifndef NS_NEURORULE_EVAL_FREQUENCY_H
#define NS_NEURORULE_EVAL_FREQUENCY_H

#include "neurorule/open_vocabulary.h"

/* P(p | a, b) = n(a, b, p) / (Σ_q n(a, b, q) + n(a, b, none)), where n(a, b, none) is: */
typedef enum {
    NS_NONE_OVERLAPPING, /* 1 + the pairs whose boxes overlap (all, in a scene where none do) */
    NS_NONE_ALL_PAIRS,   /* 1 + the ordered pairs of those classes */
    NS_NONE_ZERO,
} ns_frequency_none;
#define NS_FREQUENCY_NONE_NAMES "overlapping, all, zero"

typedef struct {
    ns_frequency_none none;
    bool overlap_only; /* FREQ+OVERLAP */
} ns_frequency_settings;

/* Takes memory in proportion to the class pairs and triples that occur. */
typedef struct ns_frequency ns_frequency;

ns_frequency *ns_frequency_new(int predicates);
/* Accepts NULL. */
void ns_frequency_free(ns_frequency *frequency);

/* Counts a training scene, with repeats merged and without self-relations. held_out may be NULL.
 * Not collective: every rank adds every scene, in any order. */
void ns_frequency_add(ns_frequency *frequency, const ns_scene *scene, const ns_held_out *held_out);

bool ns_frequency_has_seen(const ns_frequency *frequency, int32_t subject_class, int32_t predicate,
                           int32_t object_class);

/* Classes that were never related get 0. With overlap_only, pairs whose boxes do not overlap get
 * −1, which keeps them out of a ranking, unless no boxes of the scene overlap. */
void ns_frequency_predict(const ns_frequency *frequency, ns_frequency_settings settings,
                          const ns_entities *entities, float *probabilities);

/* Uniform on [0, 1), and a function of the seed and the scene's id alone. */
void ns_chance_predict(uint64_t seed, const char *scene_id, int entities, int predicates,
                       float *probabilities);

#endif
