/* A ray-cast image of coloured solids on a grey floor, in the manner of CLEVR. */
#ifndef NS_DATA_SYNTHETIC_SOLIDS_H
#define NS_DATA_SYNTHETIC_SOLIDS_H

#include "io/images/image.h"

#define NS_SOLIDS 3

typedef struct {
    enum { NS_CUBE, NS_SPHERE, NS_CYLINDER } shape;
    int colour; /* red, green or blue */
    bool rough;
} ns_solid;

/* The solids stand apart, from left to right. The key decides their places, sizes and turns, the
 * camera's height and the light. boxes[i] bounds the pixels that solid i covers by half or more.
 * The caller frees the pixels. */
ns_image ns_solids_render(const ns_solid solids[NS_SOLIDS], uint64_t key,
                          int32_t boxes[NS_SOLIDS][4]);

#endif
