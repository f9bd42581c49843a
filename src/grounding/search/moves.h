/* Readings for EM to start from. A reading is int16_t[rows][concepts]. Nothing here is collective,
 * and threads may call it at once. */
#ifndef NS_GROUNDING_SEARCH_MOVES_H
#define NS_GROUNDING_SEARCH_MOVES_H

#include "grounding/search/sample.h"

/* k-means for each concept in a random order, on what those before it leave unexplained. */
void ns_start_from_clusters(const ns_search_sample *sample, ns_random *random, int16_t *reading);

/* Each concept's nearest labelled image. */
void ns_start_from_labelled(const ns_search_sample *sample, int16_t *reading);

/* The rest change a reading in place. */

/* Renames the values by the one-to-one map that keeps the most labels, or by a runner-up. With
 * `must_change` the present names are passed over. */
void ns_move_rename(const ns_search_sample *sample, int place, bool must_change, ns_random *random,
                    int16_t *reading);

/* Frees a value that is rare or much like another, and gives it a part of a common one. */
void ns_move_merge_and_split(const ns_search_sample *sample, ns_random *random, int16_t *reading);

/* Two concepts with as many values change places; if there are none, one is clustered anew. */
void ns_move_exchange(const ns_search_sample *sample, ns_random *random, int16_t *reading);

#endif
