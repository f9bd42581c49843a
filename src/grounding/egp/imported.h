/* Embeddings that the user has made, as a .npy matrix with a row for each row of the data. */
#ifndef NS_GROUNDING_EGP_IMPORTED_H
#define NS_GROUNDING_EGP_IMPORTED_H

#include "comm/comm.h"
#include "data/images/dataset.h"

/* Collective, and all ranks fail alike. Those of the training images; free them on failure too. */
ns_status ns_import_embeddings(ns_image_set *embeddings, const char *path, const ns_split *train,
                               ns_comm *host, ns_error *err);

#endif
