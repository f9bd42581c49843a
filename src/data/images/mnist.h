/* A folder in MNIST's layout: pictures of any size with a class each, in IDX files. */
#ifndef NS_DATA_IMAGES_MNIST_H
#define NS_DATA_IMAGES_MNIST_H

#include "core/error.h"
#include "data/images/dataset.h"

#define NS_IDX_CLASSES 256

typedef struct {
    ns_pictures pictures;
    uint8_t *classes;
    char *pictures_path, *classes_path;
} ns_classed_pictures;

typedef struct {
    ns_classed_pictures train, test;
} ns_mnist;

/* Free it on failure too. */
ns_status ns_mnist_read(ns_mnist *mnist, const char *folder, ns_error *err);
void ns_mnist_free(ns_mnist *mnist);

#endif
