/* data.concept_labels: the few concept values that the user hands over for training. */
#ifndef NS_DATA_IMAGES_CONCEPT_LABELS_H
#define NS_DATA_IMAGES_CONCEPT_LABELS_H

#include "data/images/settings.h"
#include "data/manifest/image_csv.h"

/* Gives the row's image its number in the training split, and appends it there if need be. The
 * message gives the cause alone. */
typedef ns_status ns_image_finder(void *context, const ns_image_csv *csv, int32_t *image,
                                  ns_error *err);

/* The row's `image` as the number of one of the `count` images in `file`. */
ns_status ns_image_number(const ns_image_csv *csv, const char *file, int64_t count, int32_t *number,
                          ns_error *err);

/* Sets train->given, unless the key is empty or its file gives no value. */
ns_status ns_concept_labels_read(ns_split *train, const ns_dataset_settings *settings,
                                 const ns_knowledge *knowledge, ns_image_finder *find,
                                 void *context, ns_error *err);

#endif
