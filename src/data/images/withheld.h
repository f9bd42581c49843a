/* Concept labels that training does not see, so that they can measure the model. */
#ifndef NS_DATA_IMAGES_WITHHELD_H
#define NS_DATA_IMAGES_WITHHELD_H

#include "core/intern.h"
#include "data/images/dataset.h"
#include "logic/vocabulary.h"

/* A hash of its pixels, which is the same in every run and split. */
int64_t ns_picture_id(const ns_pictures *pictures, int64_t picture);

/* Uniform on [0, 1). The labels of the pictures with the lowest lots are withheld. */
double ns_picture_lot(const ns_pictures *pictures, int64_t picture);

/* Whether table[pictures][concepts], which may be NULL, knows any concept of the picture. */
bool ns_is_labelled(const int32_t *table, int concepts, int64_t picture);

/* Moves the labels of about this share of the labelled pictures from train->given to
 * train->withheld. A few of each value stay, and so do those of the pictures in `taught`, a set of
 * ids. All that stay join that set. */
void ns_withhold_labels(ns_split *train, const ns_vocabulary *vocabulary, double share,
                        ns_interner *taught);

/* Moves those of all pictures that are not in `taught`. */
void ns_withhold_new_labels(ns_split *train, const ns_vocabulary *vocabulary,
                            const ns_interner *taught);

#endif
