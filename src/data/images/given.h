/* data.labelled_per_value: true concepts that the user hands over to training by number. */
#ifndef NS_DATA_IMAGES_GIVEN_H
#define NS_DATA_IMAGES_GIVEN_H

#include "data/images/dataset.h"
#include "data/images/settings.h"
#include "logic/vocabulary.h"

/* For each value of each concept, adds that concept of so many training images to what
 * data.concept_labels gave. The seed chooses them. Not collective. */
ns_status ns_give_per_value(ns_dataset *dataset, const ns_dataset_settings *settings,
                            const ns_vocabulary *vocabulary, ns_error *err);

#endif
