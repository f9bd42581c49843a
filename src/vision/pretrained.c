#include "vision/pretrained.h"

#include <math.h>
#include <string.h>

#include "core/file.h"
#include "core/memory.h"
#include "io/json_stream.h"

#define MAX_SETTING 100000

typedef struct {
    const char *path, *group;
    const ns_setting *table;
} settings_reader;

static int place_among(const char *text, const char *allowed)
{
    for (int place = 0; allowed; place++) {
        const char *end = strstr(allowed, " or ");
        size_t length = end ? (size_t)(end - allowed) : strlen(allowed);
        if (strlen(text) == length && strncmp(text, allowed, length) == 0)
            return place;
        allowed = end ? end + strlen(" or ") : NULL;
    }
    return -1;
}

static ns_status read_choice(const ns_setting *setting, const ns_json_value *value, ns_error *err)
{
    const char *text = value->type == NS_JSON_BOOL ? (value->number != 0 ? "true" : "false")
                       : value->text               ? value->text
                                                   : ns_json_type_names[value->type];
    int place = place_among(text, setting->allowed);
    if (place < 0)
        return ns_fail(err, NS_BAD_INPUT, "is %.80s, but nesy needs %s", text, setting->allowed);
    if (setting->numbers)
        *setting->numbers = place;
    return NS_OK;
}

static ns_status read_numbers(const ns_setting *setting, const ns_json_value *value, ns_error *err)
{
    bool listed = setting->count > 1;
    bool valid = !listed || (value->type == NS_JSON_ARRAY && value->count == setting->count);
    value = listed ? value->first : value;
    for (int i = 0; valid && i < setting->count; i++, value = value->next) {
        valid = value->type == NS_JSON_NUMBER && value->number == floor(value->number) &&
                value->number >= 1 && value->number <= MAX_SETTING;
        setting->numbers[i] = valid ? (int32_t)value->number : 0;
    }
    if (valid)
        return NS_OK;
    return listed ? ns_fail(err, NS_BAD_INPUT, "must be %d whole numbers from 1 to %d",
                            setting->count, MAX_SETTING)
                  : ns_fail(err, NS_BAD_INPUT, "must be a whole number from 1 to %d", MAX_SETTING);
}

static ns_status read_real(const ns_setting *setting, const ns_json_value *value, ns_error *err)
{
    if (value->type != NS_JSON_NUMBER || !(value->number > 0 && value->number <= MAX_SETTING))
        return ns_fail(err, NS_BAD_INPUT, "must be a number above 0, up to %d", MAX_SETTING);
    *setting->real = (float)value->number;
    return NS_OK;
}

static ns_status read_member(const settings_reader *r, const ns_json_value *member, ns_error *err)
{
    for (const ns_setting *setting = r->table; setting->name; setting++) {
        if (!member->key || member->type == NS_JSON_NULL || strcmp(member->key, setting->name) != 0)
            continue;
        if ((setting->real      ? read_real
             : setting->allowed ? read_choice
                                : read_numbers)(setting, member, err) != NS_OK)
            return ns_fail(err, NS_BAD_INPUT, "%s: %s%s%s %s", r->path, r->group ? r->group : "",
                           r->group ? "." : "", setting->name, err->message);
    }
    return NS_OK;
}

static ns_status visit(void *owner, const ns_json_value *member, int64_t index, ns_error *err)
{
    (void)index;
    const settings_reader *r = owner;
    if (!r->group)
        return read_member(r, member, err);
    if (strcmp(member->key, r->group) != 0)
        return NS_OK;
    NS_JSON_EACH(inner, member)
    {
        NS_TRY(read_member(r, inner, err));
    }
    return NS_OK;
}

static ns_status find(char **path, const char *folder, const char *name, ns_error *err)
{
    *path = ns_format("%s/%s", folder, name);
    if (ns_exists(*path))
        return NS_OK;
    return ns_fail(err, NS_BAD_INPUT,
                   "%s %s %s; tools/download_model.sh fetches a model by its name", folder,
                   ns_exists(folder) ? "has no" : "does not exist, and should hold", name);
}

ns_status ns_pretrained_settings(const char *folder, const char *group, const ns_setting *table,
                                 ns_error *err)
{
    char *path;
    ns_status status = find(&path, folder, "config.json", err);
    if (status == NS_OK)
        status =
            ns_json_each(path, NS_JSON_OBJECT, visit, &(settings_reader){path, group, table}, err);
    free(path);
    return status;
}

ns_status ns_pretrained_open(ns_safetensors **out, const char *folder, ns_error *err)
{
    char *path;
    *out = NULL;
    ns_status status = find(&path, folder, "model.safetensors", err);
    if (status == NS_OK)
        status = ns_safetensors_open(out, path, NS_FOREIGN_FORMAT, err);
    free(path);
    return status;
}

ns_status ns_size_within(const char *what, int value, int max, ns_error *err)
{
    if (value < 1 || value > max)
        return ns_fail(err, NS_BAD_INPUT, "%s is %d; expected 1 to %d", what, value, max);
    return NS_OK;
}

ns_status ns_size_divides(const char *what, int parts, int width, ns_error *err)
{
    if (parts < 1 || width % parts != 0)
        return ns_fail(err, NS_BAD_INPUT, "a width of %d does not divide among %d %s", width, parts,
                       what);
    return NS_OK;
}

char *ns_pretrained_rename(const char *name, const char *ours, const char *theirs)
{
    const char *at = strstr(name, ours);
    return at ? ns_format("%.*s%s%s", (int)(at - name), name, theirs, at + strlen(ours)) : NULL;
}

/* Versions of transformers differ in these. The first that occurs is replaced. */
static char *respelled(const char *name)
{
    static const char *const spellings[][2] = {
        {"attention.self.query", "attention.q_proj"},
        {"attention.self.key", "attention.k_proj"},
        {"attention.self.value", "attention.v_proj"},
        {"attention.self.relative", "attention.relative_position_bias.relative"},
        {"attention.output.dense", "attention.o_proj"},
        {"intermediate.dense", "mlp.fc1"},
        {"output.dense", "mlp.fc2"},
    };
    char *other = NULL;
    for (int i = 0; !other && i < NS_COUNT(spellings); i++)
        other = ns_pretrained_rename(name, spellings[i][0], spellings[i][1]);
    return other;
}

char *ns_pretrained_find(const ns_safetensors *file, const char *name, const char *const *prefixes)
{
    for (; *prefixes; prefixes++) {
        char *plain = ns_format("%s%s", *prefixes, name);
        if (ns_safetensors_has(file, plain))
            return plain;
        char *other = respelled(plain);
        free(plain);
        if (other && ns_safetensors_has(file, other))
            return other;
        free(other);
    }
    return NULL;
}

ns_status ns_pretrained_get(const ns_safetensors *file, const char *name, ns_shape shape,
                            float *values, ns_error *err)
{
    if (shape.rank < 4)
        return ns_safetensors_get_reals(file, &(ns_array){name, NS_F32, shape, values}, err);
    int64_t taps = shape.sizes[1] * shape.sizes[2], inputs = shape.sizes[3];
    float *stored = NS_NEW(float, ns_shape_count(shape));
    ns_shape theirs = {4, {shape.sizes[0], inputs, shape.sizes[1], shape.sizes[2]}};
    ns_status status =
        ns_safetensors_get_reals(file, &(ns_array){name, NS_F32, theirs, stored}, err);
    for (int64_t output = 0; output < shape.sizes[0]; output++) {
        for (int64_t tap = 0; tap < taps; tap++) {
            for (int64_t input = 0; input < inputs; input++)
                *values++ = stored[(output * inputs + input) * taps + tap];
        }
    }
    free(stored);
    return status;
}
