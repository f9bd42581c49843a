/* The running list of a query's best neighbours. */
#ifndef NS_KERNELS_GROUNDING_NEAREST_H
#define NS_KERNELS_GROUNDING_NEAREST_H

#include "kernels/kernel.h"

#define NS_MAX_NEIGHBOURS 256

/* The list has k entries, best first. Among equals, the one offered first stays ahead. */
NS_PORTABLE void ns_offer_neighbour(int32_t *indices, float *similarity, int k, int32_t index,
                                    float value)
{
    int at = k - 1;
    if (!(value > similarity[at]))
        return;
    for (; at > 0 && similarity[at - 1] < value; at--) {
        similarity[at] = similarity[at - 1];
        indices[at] = indices[at - 1];
    }
    similarity[at] = value;
    indices[at] = index;
}

#endif
