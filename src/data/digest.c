#include "data/digest.h"

#include <stdlib.h>

void ns_data_digest_free(ns_data_digest *digest)
{
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++)
        free(digest->contents[id]);
    *digest = (ns_data_digest){0};
}
