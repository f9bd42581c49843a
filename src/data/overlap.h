/* The key data.overlap: what becomes of held-out examples that show a training image. */
#ifndef NS_DATA_OVERLAP_H
#define NS_DATA_OVERLAP_H

#include "core/config.h"
#include "data/split_id.h"

typedef enum {
    NS_OVERLAP_SPLIT, /* as DROP, and nesy's own splits keep images apart */
    NS_OVERLAP_DROP,  /* they are left out of every split but validation */
    NS_OVERLAP_KEEP
} ns_overlap;
#define NS_OVERLAP_NAMES "split, drop, keep"

static inline ns_overlap ns_overlap_of(const ns_config *config)
{
    return (ns_overlap)ns_config_choice(config, "data.overlap");
}

/* Whether that split loses such examples. */
static inline bool ns_drops_overlap(ns_overlap overlap, ns_split_id id)
{
    return overlap == NS_OVERLAP_SPLIT || (overlap == NS_OVERLAP_DROP && id != NS_VALIDATION);
}

#endif
