/* A rival renames the values that the model reads, and fits the evidence about as well as the
 * model's own names. It is a map (logic/shortcuts/maps.h) whose sources are the values in use. */
#ifndef NS_GROUNDING_VERDICT_RIVALS_H
#define NS_GROUNDING_VERDICT_RIVALS_H

#include "grounding/egp/naming/map_evidence.h"
#include "grounding/verdict/observations.h"

typedef struct {
    const ns_observations *o;
    int64_t budget; /* label checks for one search */
    int sources;
    int32_t source_of[NS_MAX_SOURCES]; /* by value; NS_PADDING for one that is not in use */
    int32_t own[NS_MAX_SOURCES];       /* the model's names, as a map */
    ns_evidence held_out;
    bool *kept;   /* [its groups] by the model's names */
    int64_t lost; /* its other examples */
    double nats;  /* the evidence of an example that one map keeps and another loses */
    /* Once added: the training labels, on the surrogate's readings. */
    ns_proxy *proxies;
    ns_split *surrogate_split;
    ns_map_evidence training;
    /* [sources] by how many nats the concept labels favour the model's name over each other */
    float (*margins)[NS_MAX_SYMBOLS];
} ns_rivals;

/* With the held-out labels as evidence. The concepts have at most NS_MAX_SOURCES values. */
ns_rivals ns_rivals_new(const ns_observations *o, const bool *used, int64_t budget);
void ns_rivals_free(ns_rivals *rivals);

/* values[training rows][concepts] are in use, and have never seen their example's label. */
void ns_rivals_add_training(ns_rivals *rivals, const int32_t *values);

/* An image that is read as `read`, wrongly with this probability, has this concept label. A
 * negative `times` takes it back. */
void ns_rivals_add_label(ns_rivals *rivals, int concept, int32_t read, int32_t answer, double error,
                         double times);

/* A list of them, which is empty if there is none. It is exact if none that keeps just the same
 * labels can have been missed. */
ns_shortcuts ns_list_rivals(const ns_rivals *rivals, bool injective);

ns_shortcuts ns_count_rivals(const ns_rivals *rivals, bool injective, int64_t budget);

/* Sets becomes[value][name] where a rival gives a value that other name. Each value that any rival
 * renames gets at least one. Returns whether that is exact. */
bool ns_find_renamings(const ns_rivals *rivals, bool injective, bool (*becomes)[NS_MAX_SYMBOLS]);

/* Whether the held-out labels hold as well if two concepts of one size change places. */
bool ns_concepts_can_trade(const ns_rivals *rivals, int a, int b);

#endif
