#include "vision/preprocessor.h"

#include <string.h>

#include "core/file.h"
#include "core/memory.h"
#include "io/json_stream.h"

#define MAX_SIDE 2048

typedef struct {
    const char *path;
    ns_colour_statistics colours;
    ns_extent size, crop;
    bool sized; /* the sizes are asked for */
    bool normalises, rescales, crops;
    double factor; /* on a byte */
} preprocessing;

/* One number stands for three. */
static bool read_colours(const ns_json_value *value, float *three, double above)
{
    bool listed = value->type == NS_JSON_ARRAY;
    if (listed && value->count != 3)
        return false;
    value = listed ? value->first : value;
    for (int c = 0; c < 3; c++, value = listed ? value->next : value) {
        if (value->type != NS_JSON_NUMBER || !(value->number > above && value->number < 1e6))
            return false;
        three[c] = (float)value->number;
    }
    return true;
}

static bool read_side(const ns_json_value *value, int *side)
{
    bool valid =
        value && value->type == NS_JSON_NUMBER && value->number >= 1 && value->number <= MAX_SIDE;
    *side = valid ? (int)value->number : 0;
    return valid;
}

/* 224, {"shortest_edge": 224}, {"height": 224, "width": 224}, or a list that ends in both. */
static bool read_size(const ns_json_value *value, ns_extent *size)
{
    const ns_json_value *height = value, *width = value;
    if (value->type == NS_JSON_ARRAY && value->count >= 2) {
        height = value->count == 3 ? value->first->next : value->first;
        width = height->next;
    } else if (ns_json_member(value, "height")) {
        height = ns_json_member(value, "height");
        width = ns_json_member(value, "width");
    } else if (value->type == NS_JSON_OBJECT) {
        height = width = ns_json_member(value, "shortest_edge");
    }
    return read_side(height, &size->height) && read_side(width, &size->width);
}

static bool read_flag(const ns_json_value *value, bool *flag)
{
    *flag = value->number != 0;
    return value->type == NS_JSON_BOOL;
}

/* NULL, or what the member should have been. timm's names come second. */
static const char *read_member(preprocessing *p, const ns_json_value *value)
{
    const char *key = value->key, *flag = "true or false", *size = "a size of 1 to 2048 pixels";
    if (strcmp(key, "image_mean") == 0 || strcmp(key, "mean") == 0)
        return read_colours(value, p->colours.mean, -1e6) ? NULL : "3 numbers";
    if (strcmp(key, "image_std") == 0 || strcmp(key, "std") == 0)
        return read_colours(value, p->colours.deviation, 1e-6) ? NULL : "3 numbers above 0";
    if (p->sized && (strcmp(key, "size") == 0 || strcmp(key, "input_size") == 0))
        return read_size(value, &p->size) ? NULL : size;
    if (p->sized && strcmp(key, "crop_size") == 0)
        return read_size(value, &p->crop) ? NULL : size;
    if (strcmp(key, "do_normalize") == 0)
        return read_flag(value, &p->normalises) ? NULL : flag;
    if (strcmp(key, "do_rescale") == 0)
        return read_flag(value, &p->rescales) ? NULL : flag;
    if (strcmp(key, "do_center_crop") == 0)
        return read_flag(value, &p->crops) ? NULL : flag;
    if (strcmp(key, "rescale_factor") != 0)
        return NULL;
    p->factor = value->number;
    return value->type == NS_JSON_NUMBER && p->factor > 1e-6 && p->factor < 1e6
               ? NULL
               : "a number above 0";
}

static ns_status visit(void *owner, const ns_json_value *member, int64_t index NS_UNUSED,
                       ns_error *err)
{
    preprocessing *p = owner;
    const char *wanted =
        member->key && member->type != NS_JSON_NULL ? read_member(p, member) : NULL;
    return wanted ? ns_fail(err, NS_BAD_INPUT, "%s: %s must be %s", p->path, member->key, wanted)
                  : NS_OK;
}

static ns_status visit_timm(void *owner, const ns_json_value *member, int64_t index, ns_error *err)
{
    if (strcmp(member->key, "pretrained_cfg") != 0)
        return NS_OK;
    NS_JSON_EACH(inner, member)
    {
        NS_TRY(visit(owner, inner, index, err));
    }
    return NS_OK;
}

ns_status ns_preprocessor_read(ns_colour_statistics *colours, ns_extent *size, const char *folder,
                               ns_error *err)
{
    char *own = ns_format("%s/preprocessor_config.json", folder),
         *config = ns_format("%s/config.json", folder);
    bool has_own = ns_exists(own);
    preprocessing p = {has_own ? own : config, *colours,           size ? *size : (ns_extent){0},
                       .sized = size != NULL,  .normalises = true, .rescales = true,
                       .crops = true,          .factor = 1.0 / 255};
    ns_status status = ns_json_each(p.path, NS_JSON_OBJECT, has_own ? visit : visit_timm, &p, err);
    free(own);
    free(config);
    if (size)
        *size = p.crops && p.crop.height > 0 ? p.crop : p.size;
    double white = 255 * (p.rescales ? p.factor : 1); /* ours is 1 */
    for (int c = 0; c < 3; c++) {
        colours->mean[c] = (float)((p.normalises ? p.colours.mean[c] : 0) / white);
        colours->deviation[c] = (float)((p.normalises ? p.colours.deviation[c] : 1) / white);
    }
    return status;
}
