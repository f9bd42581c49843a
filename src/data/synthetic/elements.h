/* The outlines of MonuMAI's fifteen architectural elements (Lamas et al. 2021). */
#ifndef NS_DATA_SYNTHETIC_ELEMENTS_H
#define NS_DATA_SYNTHETIC_ELEMENTS_H

#define NS_ELEMENTS 15

extern const char *const ns_element_names[NS_ELEMENTS];

/* What differs between two of a kind. Each is from 0 to 1. */
typedef struct {
    float width, rise, trim, detail;
} ns_proportions;

/* An element at one point. Distances are negative inside. */
typedef struct {
    float stone;   /* to the masonry that stands out from the wall */
    float opening; /* to the hole in it */
    float dark;    /* 0 to 1: voussoirs of another colour, grooves and recesses */
} ns_element_point;

/* The element fills about −1..1 along both axes, with y up. */
ns_element_point ns_element_at(int element, const ns_proportions *p, float x, float y);

#endif
