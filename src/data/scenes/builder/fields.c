/* Reads the fields that several formats have, and notes what is wrong with them. */
#include <math.h>

#include "data/scenes/builder/builder.h"

#define LARGEST_SIDE 1000000
#define LARGEST_COORDINATE 1e9

static void complain(ns_draft *draft, const char *what, const ns_json_value *value,
                     const char *expected)
{
    const char *quote = value && value->type == NS_JSON_TEXT ? "\"" : "";
    const char *found = !value        ? "missing"
                        : value->text ? value->text
                                      : ns_json_type_names[value->type];
    ns_draft_note(draft, NS_FAULT_FIELD, "%s is %s%s%s; expected %s", what, quote, found, quote,
                  expected);
}

bool ns_draft_enter(ns_draft *draft, const char *list, int64_t index, const ns_json_value *record)
{
    draft->at.list = list;
    draft->at.index = index;
    if (record->type != NS_JSON_OBJECT)
        complain(draft, "this", record, "an object");
    return record->type == NS_JSON_OBJECT;
}

const ns_json_value *ns_draft_field(ns_draft *draft, const ns_json_value *record, const char *key,
                                    ns_json_type type)
{
    const ns_json_value *value = ns_json_member(record, key);
    if (value && value->type == type)
        return value;
    complain(draft, key, value, ns_json_type_names[type]);
    return NULL;
}

const ns_json_value *ns_draft_option(ns_draft *draft, const ns_json_value *record, const char *key,
                                     ns_json_type type)
{
    return ns_json_member(record, key) ? ns_draft_field(draft, record, key, type) : NULL;
}

const char *ns_draft_id(ns_draft *draft, const ns_json_value *record, const char *key)
{
    const ns_json_value *value = ns_json_member(record, key);
    if (value && value->text && *value->text)
        return value->text;
    complain(draft, key, value, "an id, as a string or a number");
    return NULL;
}

static bool is_within(const ns_json_value *value, double low, double high)
{
    return ns_json_is_numeric(value) && value->number >= low && value->number <= high;
}

int32_t ns_draft_whole(ns_draft *draft, const ns_json_value *value, const char *what)
{
    if (is_within(value, 0, INT32_MAX) && value->number == floor(value->number))
        return (int32_t)value->number;
    complain(draft, what, value, "a whole number from 0");
    return -1;
}

int ns_draft_category(ns_draft *draft, const ns_json_value *value, const char *what,
                      const ns_draft_names *names)
{
    int number = ns_draft_whole(draft, value, what);
    if (number < names->names.count)
        return number;
    ns_draft_note(draft, NS_FAULT_CATEGORY, "%s is %d, but the %s are 0 to %d", what, number,
                  names->plural, names->names.count - 1);
    return -1;
}

bool ns_draft_real(ns_draft *draft, const ns_json_value *record, const char *key, float *value)
{
    const ns_json_value *field = ns_json_member(record, key);
    bool usable = is_within(field, -LARGEST_COORDINATE, LARGEST_COORDINATE);
    *value = usable ? (float)field->number : 0;
    if (!usable)
        complain(draft, key, field, "a number, at most 1e9 in size");
    return usable;
}

const float *ns_draft_bbox(ns_draft *draft, const ns_json_value *record, float box[4])
{
    const ns_json_value *field = ns_draft_field(draft, record, "bbox", NS_JSON_ARRAY);
    if (!field)
        return NULL;
    if (field->count != 4) {
        ns_draft_note(draft, NS_FAULT_FIELD, "bbox has %d values; expected 4", field->count);
        return NULL;
    }
    const ns_json_value *value = field->first;
    for (int i = 0; i < 4; i++, value = value->next) {
        if (!is_within(value, -LARGEST_COORDINATE, LARGEST_COORDINATE)) {
            complain(draft, "a value of bbox", value, "a number, at most 1e9 in size");
            return NULL;
        }
        box[i] = (float)value->number;
    }
    return box;
}

const float *ns_draft_xywh(ns_draft *draft, const ns_json_value *record, float box[4])
{
    if (!ns_draft_bbox(draft, record, box))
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

void ns_draft_size(ns_draft *draft, const ns_json_value *record, ns_draft_image *image)
{
    const ns_json_value *width = ns_json_member(record, "width");
    const ns_json_value *height = ns_json_member(record, "height");
    if (is_unrecorded(width) && is_unrecorded(height))
        return;
    if (!is_within(width, 1, LARGEST_SIDE)) {
        complain(draft, "width", width, "1 to 1000000 pixels");
    } else if (!is_within(height, 1, LARGEST_SIDE)) {
        complain(draft, "height", height, "1 to 1000000 pixels");
    } else {
        image->width = (int)ceil(width->number);
        image->height = (int)ceil(height->number);
    }
}

bool ns_draft_crowd(ns_draft *draft, const ns_json_value *record)
{
    const ns_json_value *flag = ns_json_member(record, "iscrowd");
    if (flag && flag->type != NS_JSON_BOOL && !is_within(flag, 0, 1))
        complain(draft, "iscrowd", flag, "0 or 1");
    return flag && flag->number != 0;
}

int32_t ns_draft_features(ns_draft *draft, const ns_json_value *record)
{
    const ns_json_value *features = ns_draft_option(draft, record, "features", NS_JSON_ARRAY);
    if (!features || features->count == 0)
        return -1;
    if (features->count > NS_MOST_FEATURES) {
        ns_draft_note(draft, NS_FAULT_FEATURES, "features has %d values; the limit is %d",
                      features->count, NS_MOST_FEATURES);
        return -1;
    }
    if (draft->feature_size > 0 && features->count != draft->feature_size) {
        ns_draft_note(draft, NS_FAULT_FEATURES, "features has %d values, but earlier ones have %d",
                      features->count, draft->feature_size);
        return -1;
    }
    draft->feature_size = features->count;
    bool finite = true;
    NS_JSON_EACH(value, features)
    {
        float number = (float)value->number;
        finite = finite && ns_json_is_numeric(value) && isfinite(number);
        fwrite_unlocked(&number, sizeof number, 1, draft->spill);
    }
    if (!finite)
        ns_draft_note(draft, NS_FAULT_FEATURES, "features must all be finite numbers");
    return draft->spilled++;
}
