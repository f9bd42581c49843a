#include "data/scenes/builder/fields.h"

#include <math.h>

#define MAX_SIDE 1000000
#define MAX_COORDINATE 1e9

static void complain(ns_scene_builder *builder, const char *what, const ns_json_value *value,
                     const char *expected)
{
    const char *quote = value && value->type == NS_JSON_TEXT ? "\"" : "";
    const char *found = !value        ? "missing"
                        : value->text ? value->text
                                      : ns_json_type_names[value->type];
    ns_scene_builder_note(builder, NS_FAULT_FIELD, "%s is %s%s%s; expected %s", what, quote, found,
                          quote, expected);
}

bool ns_scene_builder_enter(ns_scene_builder *builder, const char *list, int64_t index,
                            const ns_json_value *record)
{
    builder->at.list = list;
    builder->at.index = index;
    if (record->type != NS_JSON_OBJECT)
        complain(builder, "this", record, "an object");
    return record->type == NS_JSON_OBJECT;
}

const ns_json_value *ns_scene_builder_field(ns_scene_builder *builder, const ns_json_value *record,
                                            const char *key, ns_json_type type)
{
    const ns_json_value *value = ns_json_member(record, key);
    if (value && value->type == type)
        return value;
    complain(builder, key, value, ns_json_type_names[type]);
    return NULL;
}

const ns_json_value *ns_scene_builder_option(ns_scene_builder *builder, const ns_json_value *record,
                                             const char *key, ns_json_type type)
{
    return ns_json_member(record, key) ? ns_scene_builder_field(builder, record, key, type) : NULL;
}

const char *ns_scene_builder_id(ns_scene_builder *builder, const ns_json_value *record,
                                const char *key)
{
    const ns_json_value *value = ns_json_member(record, key);
    if (value && value->text && *value->text)
        return value->text;
    complain(builder, key, value, "an id, as a string or a number");
    return NULL;
}

static bool is_within(const ns_json_value *value, double low, double high)
{
    return ns_json_is_numeric(value) && value->number >= low && value->number <= high;
}

int32_t ns_scene_builder_whole(ns_scene_builder *builder, const ns_json_value *value,
                               const char *what)
{
    if (is_within(value, 0, INT32_MAX) && value->number == floor(value->number))
        return (int32_t)value->number;
    complain(builder, what, value, "a whole number from 0");
    return -1;
}

int ns_scene_builder_category(ns_scene_builder *builder, const ns_json_value *value,
                              const char *what, const ns_raw_names *names)
{
    int number = ns_scene_builder_whole(builder, value, what);
    if (number < names->names.count)
        return number;
    ns_scene_builder_note(builder, NS_FAULT_CATEGORY, "%s is %d, but the %s are 0 to %d", what,
                          number, names->plural, names->names.count - 1);
    return -1;
}

bool ns_scene_builder_real(ns_scene_builder *builder, const ns_json_value *record, const char *key,
                           float *value)
{
    const ns_json_value *field = ns_json_member(record, key);
    bool usable = is_within(field, -MAX_COORDINATE, MAX_COORDINATE);
    *value = usable ? (float)field->number : 0;
    if (!usable)
        complain(builder, key, field, "a number, at most 1e9 in size");
    return usable;
}

const float *ns_scene_builder_bbox(ns_scene_builder *builder, const ns_json_value *record,
                                   float box[4])
{
    const ns_json_value *field = ns_scene_builder_field(builder, record, "bbox", NS_JSON_ARRAY);
    if (!field)
        return NULL;
    if (field->count != 4) {
        ns_scene_builder_note(builder, NS_FAULT_FIELD, "bbox has %d values; expected 4",
                              field->count);
        return NULL;
    }
    const ns_json_value *value = field->first;
    for (int i = 0; i < 4; i++, value = value->next) {
        if (!is_within(value, -MAX_COORDINATE, MAX_COORDINATE)) {
            complain(builder, "a value of bbox", value, "a number, at most 1e9 in size");
            return NULL;
        }
        box[i] = (float)value->number;
    }
    return box;
}

const float *ns_scene_builder_xywh(ns_scene_builder *builder, const ns_json_value *record,
                                   float box[4])
{
    if (!ns_scene_builder_bbox(builder, record, box))
        return NULL;
    box[2] += box[0];
    box[3] += box[1];
    return box;
}

/* Exporters write 0 or "" for a size that they do not know. */
static bool is_unrecorded(const ns_json_value *side)
{
    return !side || is_within(side, 0, 0) || (side->text && !*side->text);
}

void ns_scene_builder_size(ns_scene_builder *builder, const ns_json_value *record,
                           ns_raw_image *image)
{
    const ns_json_value *width = ns_json_member(record, "width");
    const ns_json_value *height = ns_json_member(record, "height");
    if (is_unrecorded(width) && is_unrecorded(height))
        return;
    if (!is_within(width, 1, MAX_SIDE)) {
        complain(builder, "width", width, "1 to 1000000 pixels");
    } else if (!is_within(height, 1, MAX_SIDE)) {
        complain(builder, "height", height, "1 to 1000000 pixels");
    } else {
        image->width = (int)ceil(width->number);
        image->height = (int)ceil(height->number);
    }
}

bool ns_scene_builder_crowd(ns_scene_builder *builder, const ns_json_value *record)
{
    const ns_json_value *flag = ns_json_member(record, "iscrowd");
    if (flag && flag->type != NS_JSON_BOOL && !is_within(flag, 0, 1))
        complain(builder, "iscrowd", flag, "0 or 1");
    return flag && flag->number != 0;
}

int32_t ns_scene_builder_features(ns_scene_builder *builder, const ns_json_value *record)
{
    const ns_json_value *features =
        ns_scene_builder_option(builder, record, "features", NS_JSON_ARRAY);
    if (!features || features->count == 0)
        return -1;
    if (features->count > NS_MAX_FEATURES) {
        ns_scene_builder_note(builder, NS_FAULT_FEATURES, "features has %d values; the limit is %d",
                              features->count, NS_MAX_FEATURES);
        return -1;
    }
    if (builder->feature_size > 0 && features->count != builder->feature_size) {
        ns_scene_builder_note(builder, NS_FAULT_FEATURES,
                              "features has %d values, but earlier ones have %d", features->count,
                              builder->feature_size);
        return -1;
    }
    builder->feature_size = features->count;
    bool finite = true;
    NS_JSON_EACH(value, features)
    {
        float number = (float)value->number;
        finite = finite && ns_json_is_numeric(value) && isfinite(number);
        fwrite_unlocked(&number, sizeof number, 1, builder->spill);
    }
    if (!finite)
        ns_scene_builder_note(builder, NS_FAULT_FEATURES, "features must all be finite numbers");
    return builder->spilled++;
}
