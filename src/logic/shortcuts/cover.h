/* Set cover: the fewest sets that together hold every element. */
#ifndef NS_LOGIC_SHORTCUTS_COVER_H
#define NS_LOGIC_SHORTCUTS_COVER_H

#include <stdbool.h>
#include <stdint.h>

#define NS_COVER_ELEMENTS 512

typedef struct {
    uint64_t words[NS_COVER_ELEMENTS / 64];
} ns_element_set;

static inline void ns_element_add(ns_element_set *set, int element)
{
    set->words[element / 64] |= 1ULL << element % 64;
}

typedef struct {
    int count;
    int32_t chosen[NS_COVER_ELEMENTS];
    bool fewest; /* false if the search for a smaller cover was cut short */
} ns_cover;

/* Each of the elements 0..elements−1 must be in some set. Earlier sets go first among equals. */
ns_cover ns_find_cover(const ns_element_set *sets, int set_count, int elements);

#endif
