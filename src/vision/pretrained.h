/* A Hugging Face model folder: config.json and model.safetensors. Every failure is bad input. */
#ifndef NS_VISION_PRETRAINED_H
#define NS_VISION_PRETRAINED_H

#include "io/safetensors.h"

/* A member of config.json. It may be absent. */
typedef struct {
    const char *name; /* NULL ends a table */
    int32_t *numbers; /* receives `count` whole numbers; or with `allowed`, the place there */
    int count;
    const char *allowed; /* NULL, or the only values that will do, separated by " or " */
    float *real;         /* in place of all these: receives a number above 0 */
} ns_setting;

/* Of the file's outer object, or of its member `group` unless that is NULL. */
ns_status ns_pretrained_settings(const char *folder, const char *group, const ns_setting *table,
                                 ns_error *err);

ns_status ns_pretrained_open(ns_safetensors **out, const char *folder, ns_error *err);

/* Bad input unless 1 ≤ value ≤ max, or unless the parts divide the width. */
ns_status ns_size_within(const char *what, int value, int max, ns_error *err);
ns_status ns_size_divides(const char *what, int parts, int width, ns_error *err);

/* The name with its first `ours` replaced; NULL if it has none. The caller frees it. */
char *ns_pretrained_rename(const char *name, const char *ours, const char *theirs);

/* The name under which the file has a tensor: after one of the NULL-terminated prefixes, and in
 * either of transformers' spellings of Swin's layers. The caller frees it; NULL for none. */
char *ns_pretrained_find(const ns_safetensors *file, const char *name, const char *const *prefixes);

/* Like ns_safetensors_get_reals. A filter has our order, with the input channels last. */
ns_status ns_pretrained_get(const ns_safetensors *file, const char *name, ns_shape shape,
                            float *values, ns_error *err);

#endif
