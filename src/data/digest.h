/* What a run remembers of its data: hashes of contents, and never of paths or times. */
#ifndef NS_DATA_DIGEST_H
#define NS_DATA_DIGEST_H

#include "data/images/dataset.h"

/* In place of the hash of an image too plain to be known again, such as a blank one. */
#define NS_ANONYMOUS 0

typedef struct {
    uint64_t training;          /* all that training reads; checkpoints hold it too */
    uint64_t weights;           /* pretrained ones, unless `training` covers them */
    uint64_t splits[NS_SPLITS]; /* each split's examples with their labels; 0 for one without */
    uint64_t truth;             /* what only scores read, beyond that */
    uint64_t source;            /* the files as read, whatever the seed; 0 if that is not known */
    /* [counts] a hash for each image or scene of a split, or NS_ANONYMOUS; the digest owns them
     */
    uint64_t *contents[NS_SPLITS];
    int64_t counts[NS_SPLITS];
} ns_data_digest;

void ns_data_digest_free(ns_data_digest *digest);

#endif
