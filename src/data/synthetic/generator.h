/* What draws the images of a generated format. It knows nothing of labels or splits. */
#ifndef NS_DATA_SYNTHETIC_GENERATOR_H
#define NS_DATA_SYNTHETIC_GENERATOR_H

#include "io/images/image.h"

#define NS_MAX_ATTRIBUTES 3

/* A property of an object, which the knowledge may declare as a concept of the same name. */
typedef struct {
    const char *name;
    int size;
    const char *const *values; /* [size] */
} ns_attribute;

typedef struct {
    int objects; /* in a scene; 0 for any number */
    int side;    /* of a crop, unless data.size says otherwise */
    int attribute_count;
    ns_attribute attributes[NS_MAX_ATTRIBUTES];
    bool balanced; /* every label is as frequent as the others */

    /* An RGB scene of objects with values[objects][attribute_count], and the boxes[objects] to crop
     * from it. They depend on the arguments alone. The caller frees the pixels. */
    ns_image (*draw)(const int32_t *values, int objects, uint64_t key, int32_t (*boxes)[4]);
} ns_generator;

extern const ns_generator ns_kandinsky_generator, ns_objectmath_generator, ns_facades_generator;

#endif
