/* One Pascal VOC annotation file, through expat. */
#ifndef NS_IO_VOC_H
#define NS_IO_VOC_H

#include <stdint.h>

#include "core/error.h"

typedef struct {
    char *name;     /* trimmed; NULL if it has none */
    int32_t box[4]; /* x1, y1, x2, y2 from 0, without the column x2 and the row y2 */
    int32_t line;
} ns_voc_object;

typedef struct {
    int32_t width, height; /* of the image; 0 if the file does not say */
    int32_t count;
    ns_voc_object *objects; /* [count], without their parts */
} ns_voc;

/* Every failure is bad input. Free it on failure too. */
ns_status ns_voc_read(ns_voc *voc, const char *path, ns_error *err);
void ns_voc_free(ns_voc *voc);

#endif
