/* Features of an image that need no training: histograms of oriented gradients (Dalal and Triggs,
 * CVPR 2005) over a coarse grid, and the mean colour of each of its cells. */
#ifndef NS_GROUNDING_SEARCH_HOG_H
#define NS_GROUNDING_SEARCH_HOG_H

#include "data/images/dataset.h"

#define NS_HOG_GRID 5
#define NS_HOG_BINS 12
#define NS_HOG_GRADIENTS (NS_HOG_GRID * NS_HOG_GRID * NS_HOG_BINS)

/* The gradients come first, then the colours. */
static inline int ns_hog_size(const ns_image_set *images)
{
    return NS_HOG_GRADIENTS + NS_HOG_GRID * NS_HOG_GRID * images->channels;
}

/* Fills features[ns_hog_size] for one of the images. */
void ns_hog(const ns_image_set *images, int64_t image, float *features);

#endif
