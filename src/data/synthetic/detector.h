/* Finds coloured objects on a floor of one hue, from the pixels alone. */
#ifndef NS_DATA_SYNTHETIC_DETECTOR_H
#define NS_DATA_SYNTHETIC_DETECTOR_H

#include "io/images/image.h"

/* Returns the number of objects in an RGB scene. If there are at most `most`, it gives their tight
 * boxes, ordered by their centres from left to right. Objects that touch count as one. */
int ns_detect_objects(const ns_image *scene, int32_t (*boxes)[4], int most);

#endif
