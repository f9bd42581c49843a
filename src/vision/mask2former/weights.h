/* Mask2Former's initial weights, and where a pretrained folder has them. */
#ifndef NS_VISION_MASK2FORMER_WEIGHTS_H
#define NS_VISION_MASK2FORMER_WEIGHTS_H

#include "vision/mask2former/mask2former.h"

/* Finishes built parameters. The folder holds a whole Mask2Former or a Swin alone, or is "" for
 * none. With parameters that are only declared, it checks the folder. The classes' names, if any,
 * find their rows. */
ns_status ns_mask2former_init(const ns_mask2former *model, const char *folder,
                              const char *const *names, ns_error *err);

/* Fills rows[count] with a row among the folder's `theirs`, or -1, by the names in id2label of its
 * config.json. As many classes keep their order unless a name says otherwise. `names` may be NULL.
 * Returns how many have a row. */
int ns_find_class_rows(const char *folder, int64_t theirs, const char *const *names, int count,
                       int32_t *rows);

#endif
