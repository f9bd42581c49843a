/* Where an image came from, in a manifest's columns and in JSON. */
#ifndef NS_GROUNDING_OUTPUT_ORIGINS_H
#define NS_GROUNDING_OUTPUT_ORIGINS_H

#include <stdio.h>

#include "data/images/dataset.h"
#include "io/json.h"

static inline bool ns_has_box(const ns_image_origin *origin)
{
    return origin->box[2] > 0;
}

/* The columns after `image`, each behind its comma: the box, or the row of a feature matrix. */
const char *ns_origin_columns(bool features);
void ns_put_origin_cells(FILE *out, const ns_image_origin *origin, bool features);

/* The members image, and box or row if it has one. */
void ns_origin_json(ns_json *json, const ns_image_origin *origin);

#endif
