/* What a run keeps so that a report can show its verdict without the data: images of each value,
 * the images to label, and an index of both. */
#ifndef NS_GROUNDING_OUTPUT_GALLERY_H
#define NS_GROUNDING_OUTPUT_GALLERY_H

#include "grounding/pipeline.h"

/* A value's row of the gallery has so many places for each kind. */
#define NS_GALLERY_KINDS 3
#define NS_TILES_OF_A_KIND 6
extern const char *const ns_gallery_kinds[NS_GALLERY_KINDS];

/* Not collective. Writes NS_RUN_GALLERY, NS_RUN_QUESTIONS and NS_RUN_GALLERY_INDEX. */
ns_status ns_write_gallery(const char *folder, const ns_grounding_task *task,
                           const ns_outcome *outcome, ns_error *err);

#endif
