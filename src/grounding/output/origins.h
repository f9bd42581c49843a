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

/* The columns after `image`, each behind its comma: the box, and the row of a .npy file. */
typedef struct {
    bool box, row;
} ns_origin_columns;

void ns_put_origin_header(FILE *out, ns_origin_columns columns);
void ns_put_origin_cells(FILE *out, const ns_image_origin *origin, ns_origin_columns columns);

/* The members image, and box or row if it has one. */
void ns_origin_json(ns_json *json, const ns_image_origin *origin);

#endif
