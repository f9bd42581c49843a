#include "vision/detr/input_size.h"

#include <math.h>
#include <string.h>

#include "core/file.h"
#include "core/memory.h"
#include "io/json_stream.h"

#define MAX_SIDE 2048
#define PILLOW_BILINEAR 2

typedef struct {
    const char *path;
    ns_size_rule by_numbers; /* of older files: "size": 800, "max_size": 1333 */
    ns_size_rule by_names;   /* its sides are 0 until the file gives it */
} reader;

static bool read_side(const ns_json_value *value, int *side)
{
    bool valid = value && value->type == NS_JSON_NUMBER && value->number >= 1 &&
                 value->number <= MAX_SIDE && value->number == floor(value->number);
    *side = valid ? (int)value->number : 0;
    return valid;
}

static bool read_named_sides(const ns_json_value *size, ns_size_rule *rule)
{
    static const char *const names[NS_SIZE_RULES][2] = {
        {"shortest_edge", "longest_edge"}, {"max_height", "max_width"}, {"height", "width"}};
    for (rule->kind = 0; rule->kind < NS_SIZE_RULES; rule->kind++) {
        if (read_side(ns_json_member(size, names[rule->kind][0]), &rule->sides[0]) &&
            read_side(ns_json_member(size, names[rule->kind][1]), &rule->sides[1]))
            return true;
    }
    return false;
}

/* NULL, or what the member should have been. */
static const char *read_member(reader *r, const ns_json_value *value)
{
    const char *key = value->key, *side = "a whole number from 1 to 2048";
    if (strcmp(key, "size") == 0 && value->type == NS_JSON_OBJECT)
        return read_named_sides(value, &r->by_names)
                   ? NULL
                   : "shortest_edge and longest_edge, max_height and max_width, or height and "
                     "width, each from 1 to 2048";
    if (strcmp(key, "size") == 0)
        return read_side(value, &r->by_numbers.sides[0]) ? NULL : side;
    if (strcmp(key, "max_size") == 0)
        return read_side(value, &r->by_numbers.sides[1]) ? NULL : side;
    if (strcmp(key, "do_resize") == 0)
        return value->type == NS_JSON_BOOL && value->number != 0 ? NULL : "true";
    if (strcmp(key, "resample") == 0)
        return value->number == PILLOW_BILINEAR ? NULL : "2, which is bilinear";
    return strcmp(key, "pad_size") == 0 ? "null, since nesy does not pad" : NULL;
}

static ns_status visit(void *owner, const ns_json_value *member, int64_t index NS_UNUSED,
                       ns_error *err)
{
    reader *r = owner;
    const char *wanted = member->type != NS_JSON_NULL ? read_member(r, member) : NULL;
    return wanted ? ns_fail(err, NS_BAD_INPUT, "%s: %s must be %s", r->path, member->key, wanted)
                  : NS_OK;
}

ns_status ns_size_rule_read(ns_size_rule *rule, const char *folder, ns_error *err)
{
    char *path = ns_format("%s/preprocessor_config.json", folder);
    reader r = {path, .by_numbers = {NS_SIZE_BY_EDGES, {800, 1333}}};
    ns_status status = ns_exists(path) ? ns_json_each(path, NS_JSON_OBJECT, visit, &r, err) : NS_OK;
    free(path);
    *rule = r.by_names.sides[0] > 0 ? r.by_names : r.by_numbers;
    return status;
}

static ns_extent by_edges(ns_extent image, int shortest_edge, int longest_edge)
{
    double shorter = NS_MIN(image.height, image.width), longer = NS_MAX(image.height, image.width);
    double edge = longer / shorter * shortest_edge > longest_edge ? longest_edge * shorter / longer
                                                                  : shortest_edge;

    int short_side = (int)nearbyint(edge); /* a half goes to the even side, as in Python */
    if (short_side == shorter)
        return image;
    int long_side = (int)(edge * longer / shorter);
    return image.width < image.height ? (ns_extent){long_side, short_side}
                                      : (ns_extent){short_side, long_side};
}

ns_extent ns_size_by_rule(ns_size_rule rule, ns_extent image)
{
    ns_extent size = {rule.sides[0], rule.sides[1]};
    if (rule.kind == NS_SIZE_BY_EDGES)
        size = by_edges(image, rule.sides[0], rule.sides[1]);
    if (rule.kind == NS_SIZE_WITHIN) {
        double scale = fmin((double)size.height / image.height, (double)size.width / image.width);
        size = (ns_extent){(int)(image.height * scale), (int)(image.width * scale)};
    }
    return (ns_extent){NS_MAX(1, size.height), NS_MAX(1, size.width)};
}
