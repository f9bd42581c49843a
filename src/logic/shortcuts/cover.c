#include "logic/shortcuts/cover.h"

#include "core/memory.h"

#define MAX_TRIES 3000000

typedef struct {
    const ns_element_set *sets;
    int set_count, widest;
    int64_t tries_left;
    int32_t path[NS_COVER_ELEMENTS];
} search;

static int size_of(ns_element_set set)
{
    int size = 0;
    for (int w = 0; w < NS_COUNT(set.words); w++)
        size += __builtin_popcountll(set.words[w]);
    return size;
}

static ns_element_set without(ns_element_set set, const ns_element_set *other)
{
    for (int w = 0; w < NS_COUNT(set.words); w++)
        set.words[w] &= ~other->words[w];
    return set;
}

static ns_cover cover_greedily(const search *s, ns_element_set open)
{
    ns_cover cover = {.fewest = true};
    for (int left = size_of(open); left > 0; cover.count++) {
        for (int set = 0; set < s->set_count; set++) {
            int rest = size_of(without(open, &s->sets[set]));
            if (rest < left) {
                left = rest;
                cover.chosen[cover.count] = set;
            }
        }
        open = without(open, &s->sets[cover.chosen[cover.count]]);
    }
    return cover;
}

/* Some set must take the first open element. */
static bool cover_with(search *s, ns_element_set open, int allowed)
{
    int left = size_of(open), w = 0;
    if (left == 0 || left > allowed * s->widest)
        return left == 0;
    while (open.words[w] == 0)
        w++;
    uint64_t first = open.words[w] & -open.words[w];
    for (int set = 0; set < s->set_count && --s->tries_left > 0; set++) {
        s->path[allowed - 1] = set;
        if (s->sets[set].words[w] & first &&
            cover_with(s, without(open, &s->sets[set]), allowed - 1))
            return true;
    }
    return false;
}

ns_cover ns_find_cover(const ns_element_set *sets, int set_count, int elements)
{
    search s = {sets, set_count, .tries_left = MAX_TRIES};
    ns_element_set all = {0};
    for (int element = 0; element < elements; element++)
        ns_element_add(&all, element);
    for (int set = 0; set < set_count; set++)
        s.widest = NS_MAX(s.widest, size_of(sets[set]));
    ns_cover cover = cover_greedily(&s, all);
    for (int count = 2; count < cover.count && cover.fewest; count++) {
        if (cover_with(&s, all, count)) {
            cover.count = count;
            for (int i = 0; i < count; i++)
                cover.chosen[i] = s.path[count - 1 - i];
        }
        cover.fewest = s.tries_left > 0;
    }
    return cover;
}
