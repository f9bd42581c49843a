/* The picture that an explanation is drawn over. */
#ifndef NS_API_BACKDROP_H
#define NS_API_BACKDROP_H

#include "api/predictor.h"

/* The scene's picture in 8 bits; the caller frees the pixels. A model without vision does without
 * one: there are no pixels if the file is absent, or after a warning if it is of no use. */
ns_status ns_backdrop_read(ns_image *image, const nesy_predictor *predictor, const ns_scene *scene,
                           ns_error *err);

#endif
