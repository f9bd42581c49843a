/* A CSV that counts each facade's elements, as a manifest whose images are still to be drawn. */
#ifndef NS_DATA_MANIFEST_ELEMENT_LISTS_H
#define NS_DATA_MANIFEST_ELEMENT_LISTS_H

#include "data/manifest/manifest.h"

/* Fills a manifest that has only its path, knowledge and image index. The knowledge has one
 * concept. Each element is an image of its own, with its true value. */
ns_status ns_element_lists_read(ns_manifest *manifest, ns_concept_table *truth, ns_error *err);

#endif
