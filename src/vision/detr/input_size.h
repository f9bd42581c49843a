/* The size at which DETR sees an image, by the folder's preprocessor_config.json. */
#ifndef NS_VISION_DETR_INPUT_SIZE_H
#define NS_VISION_DETR_INPUT_SIZE_H

#include "backend/backend.h"
#include "core/error.h"

typedef enum {
    NS_SIZE_BY_EDGES, /* the shorter side becomes sides[0], unless the longer would pass sides[1] */
    NS_SIZE_WITHIN,   /* the largest of its shape within a height and a width */
    NS_SIZE_EXACTLY,  /* a height and a width */
    NS_SIZE_RULES
} ns_size_rule_kind;

typedef struct {
    ns_size_rule_kind kind;
    int sides[2];
} ns_size_rule;

/* Without the file, edges of 800 and 1333. Refuses other resizing than bilinear, and padding. */
ns_status ns_size_rule_read(ns_size_rule *rule, const char *folder, ns_error *err);

/* Rounds as transformers does, but no side becomes 0. */
ns_extent ns_size_by_rule(ns_size_rule rule, ns_extent image);

#endif
