/* Which rows of a pretrained classifier stand for the data's classes. */
#ifndef NS_VISION_MASK2FORMER_CLASS_ROWS_H
#define NS_VISION_MASK2FORMER_CLASS_ROWS_H

#include <stdint.h>

/* Fills rows[count] with a row among the folder's `theirs`, or -1, by the names in id2label of its
 * config.json. As many classes keep their order unless a name says otherwise. `names` may be NULL.
 * Returns how many have a row. */
int ns_find_class_rows(const char *folder, int64_t theirs, const char *const *names, int count,
                       int32_t *rows);

#endif
