/* The search over label-guided mixtures: starts from k-means, then rounds of moves from the best
 * fits so far. All of it is collective, and every rank has the same pool. */
#ifndef NS_GROUNDING_SEARCH_SEARCH_H
#define NS_GROUNDING_SEARCH_SEARCH_H

#include "grounding/search/candidate.h"

#define NS_POOL_SIZE 8

/* Start from {sample, key}. */
typedef struct {
    const ns_search_sample *sample;
    uint64_t key;
    ns_candidate pool[NS_POOL_SIZE]; /* best first; no two read the images alike */
    int count;
    int fitted; /* mixtures so far */
} ns_search;

void ns_search_start(ns_search *search);

/* Fits NS_MIXTURES moves. False if the best candidate is hardly better for it. */
bool ns_search_round(ns_search *search);

/* Fits mixtures from a reading that was found elsewhere, and from moves on it. */
void ns_search_from(ns_search *search, const int16_t *reading);

/* Of the mixtures that the best one does not clearly lead, the one that keeps most values apart: a
 * shortcut merges values, which the user has declared to be different. */
const ns_candidate *ns_search_best(const ns_search *search);

void ns_search_free(ns_search *search);

#endif
