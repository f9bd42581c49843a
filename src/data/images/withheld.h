/* Concept labels that training does not see, so that they can measure the model. */
#ifndef NS_DATA_IMAGES_WITHHELD_H
#define NS_DATA_IMAGES_WITHHELD_H

#include "core/intern.h"
#include "data/images/dataset.h"
#include "logic/vocabulary.h"

/* Uniform on [0, 1). The labels of the images with the lowest draws are withheld. */
double ns_withholding_draw(const ns_image_set *images, int64_t image);

/* Whether table[images][concepts], which may be NULL, knows any concept of the image. */
bool ns_is_labelled(const int32_t *table, int concepts, int64_t image);

/* Moves the labels of about this share of the labelled images from train->given to
 * train->withheld. A few of each value stay, and so do those of the images in `trained_on`, a set
 * of hashes of pixels. All that stay join that set. */
void ns_withhold_labels(ns_split *train, const ns_vocabulary *vocabulary, double share,
                        ns_interner *trained_on);

/* Moves those of all images that are not in `trained_on`. */
void ns_withhold_new_labels(ns_split *train, const ns_vocabulary *vocabulary,
                            const ns_interner *trained_on);

#endif
