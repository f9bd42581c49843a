/* Images and manifests that a test writes into its own folder. */
#ifndef NS_TESTS_SUPPORT_IMAGE_FILES_H
#define NS_TESTS_SUPPORT_IMAGE_FILES_H

#include "data/images/load.h"
#include "tests/support/scene_files.h"

const char *test_text(const char *name, const char *text);

/* pixels[height][width][channels], as ns_png_encode takes them. */
const char *test_png(const char *name, const uint8_t *pixels, int height, int width, int channels);

/* A grey PNG of one shade. */
const char *test_flat_png(const char *name, int height, int width, uint8_t shade);

/* 0.png, 1.png, ... of 4 x 6, each with its number as its shade. */
void test_numbered_pngs(int count);

/* The first value of an image, which tells the flat ones apart. */
int test_shade(const ns_image_set *images, int64_t image);

/* Start from {0}. */
typedef struct {
    ns_config *config;
    ns_knowledge knowledge;
    ns_dataset dataset;
} test_data;

/* Collective. Frees *data and loads it anew: sums of two digits from 0 to 4, with train.csv for
 * both training and validation, no test split, and the cache in @/cache. Assignments are separated
 * by spaces, and @ is the test's folder. */
ns_status test_load_data(test_data *data, const char *assignments, ns_comm *host, ns_error *err);
void test_data_free(test_data *data);

/* Of every split's examples, labels, pixels and concepts. */
uint64_t test_data_hash(const test_data *data);

#endif
