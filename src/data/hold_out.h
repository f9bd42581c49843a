/* Splits one file's examples into training, validation and test, so that no image is in two. */
#ifndef NS_DATA_HOLD_OUT_H
#define NS_DATA_HOLD_OUT_H

#include "data/images/dataset.h"

/* In place of a split: the example shows images of two. */
#define NS_BETWEEN_SPLITS NS_SPLITS

typedef struct {
    int32_t examples, images;
    /* Example e shows the distinct images shown[begin[e]..begin[e + 1]); copies count as one. */
    const int32_t *begin, *shown;
    const double *draws; /* [examples] uniform on [0, 1) */
    const bool *skipped; /* [examples] it gets a split, but fills none and ties none to another */
    const bool *pinned;  /* [images] where a pool is divided, training keeps these */
    double shares[NS_TEST + 1]; /* of validation and test; 0 for one that is not wanted */
} ns_pool;

/* Fills split[examples]. Examples that share images go together by one draw, test taking the
 * lowest and validation the highest, so that neither share moves the other split. A group too large
 * for that has its images divided. Returns how many images such groups have. */
int32_t ns_hold_out(const ns_pool *pool, uint8_t *split);

#endif
