/* A folder in MNIST's layout: images of any size with a class each, in IDX files. */
#ifndef NS_DATA_IMAGES_MNIST_H
#define NS_DATA_IMAGES_MNIST_H

#include "comm/comm.h"
#include "data/images/dataset.h"

#define NS_IDX_CLASSES 256

typedef struct {
    ns_image_set images; /* without pixels unless they fit in memory */
    uint64_t *contents;  /* [images] as in data/content.h */
    uint8_t *classes;
    char *images_path, *classes_path;
} ns_classed_images;

typedef struct {
    ns_classed_images train, test;
} ns_mnist;

/* Free it on failure too. */
ns_status ns_mnist_read(ns_mnist *mnist, const char *folder, ns_error *err);
void ns_mnist_free(ns_mnist *mnist);

/* Collective, and all ranks fail alike. Gives each of splits[count] the pixels at its places. */
ns_status ns_mnist_take(const ns_classed_images *set, ns_split *splits, int count, ns_comm *host,
                        ns_error *err);

#endif
