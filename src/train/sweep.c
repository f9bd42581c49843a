#include "train/sweep.h"

#include <ctype.h>
#include <string.h>

#include "core/config_syntax.h"
#include "core/file.h"
#include "core/memory.h"
#include "core/random.h"
#include "core/text.h"

#define MAX_CELLS 100000
#define MAX_VALUES 10000
#define LONGEST_FOLDER 80

typedef enum { CONFIGS, VARIANTS, GRID_KEY, SEEDS } axis_kind;

typedef struct {
    axis_kind kind;
    char *key; /* that its values go to; "" for variants */
    const config_setting_t *values;
    int count;
    char **labels, **folders;
} axis;

struct ns_sweep {
    char *path;
    config_t tree;
    const config_setting_t *shared;
    ns_halving halving;
    axis *axes;
    int axis_count, cells;
};

static ns_status blame(const ns_sweep *sweep, const config_setting_t *setting, ns_error *err)
{
    return ns_fail(err, NS_BAD_INPUT, "%s:%u: %s", sweep->path, config_setting_source_line(setting),
                   err->message);
}

#define FAIL_AT(sweep, setting, err, ...) \
    (ns_error_set(err, __VA_ARGS__), blame(sweep, setting, err))

static char *value_text(const config_setting_t *value)
{
    switch (config_setting_type(value)) {
    case CONFIG_TYPE_STRING:
        return ns_format("%s", config_setting_get_string(value));
    case CONFIG_TYPE_BOOL:
        return ns_format("%s", config_setting_get_bool(value) ? "true" : "false");
    case CONFIG_TYPE_FLOAT:
        return ns_format("%s", ns_real_text(config_setting_get_float(value)).text);
    case CONFIG_TYPE_INT64:
        return ns_format("%lld", config_setting_get_int64(value));
    default:
        break;
    }
    char *text = ns_format("[");
    for (int i = 0; i < config_setting_length(value); i++) {
        const config_setting_t *member = config_setting_get_elem(value, i);
        const char *name = config_setting_name(member);
        char *own = value_text(member), *longer = ns_format("%s%s%s%s%s", text, i ? "," : "",
                                                            name ? name : "", name ? "=" : "", own);
        free(own);
        free(text);
        text = longer;
    }
    char *closed = ns_format("%s]", text);
    free(text);
    return closed;
}

/* Safe in any shell and file system: each run of other characters becomes one "_". */
static char *folder_name(const char *label)
{
    char *name = ns_alloc(LONGEST_FOLDER + 2, 1);
    int length = 0;
    bool gap = false;
    for (const char *c = label; *c && length < LONGEST_FOLDER; c++) {
        bool inner = length > 0 && strchr(".+-=", *c) && strncmp(c, "..", 2) != 0 &&
                     strncmp(c, "./", 2) != 0;
        if (!isalnum((unsigned char)*c) && *c != '_' && !inner) {
            gap = length > 0 && name[length - 1] != '=';
            continue;
        }
        if (gap)
            name[length++] = '_';
        name[length++] = *c;
        gap = false;
    }
    if (length == 0)
        name[0] = '_';
    return name;
}

static bool occurs(char *const *texts, int count, const char *text,
                   int (*compare)(const char *, const char *))
{
    for (int i = 0; i < count; i++) {
        if (compare(texts[i], text) == 0)
            return true;
    }
    return false;
}

/* A config is known by its stem, or by its path as typed if another has that stem. */
static char *label_of(const axis *a, int index)
{
    const config_setting_t *value = config_setting_get_elem(a->values, index);
    if (a->kind == VARIANTS)
        return ns_format("%s", config_setting_name(value));
    char *text = value_text(value);
    char *label = a->kind == CONFIGS ? ns_path_stem(text) : ns_format("%s=%s", a->key, text);
    bool taken = false;
    for (int i = 0; a->kind == CONFIGS && i < index; i++)
        taken |= strcmp(a->labels[i], label) == 0 &&
                 strcmp(config_setting_get_string_elem(a->values, i), text) != 0;
    free(taken ? label : text);
    return taken ? text : label;
}

static ns_status label_values(const ns_sweep *sweep, axis *a, ns_error *err)
{
    for (int i = 0; i < a->count; i++) {
        const config_setting_t *value = config_setting_get_elem(a->values, i);
        if (a->kind == CONFIGS && config_setting_type(value) != CONFIG_TYPE_STRING)
            return FAIL_AT(sweep, a->values, err, "configs: expected paths in quotes");
        if (a->kind == VARIANTS && !config_setting_is_group(value))
            return FAIL_AT(sweep, value, err, "variants.%s: expected a group of keys in { }",
                           config_setting_name(value));
        a->labels[i] = label_of(a, i);
        if (occurs(a->labels, i, a->labels[i], strcmp))
            return FAIL_AT(sweep, a->values, err, "%.200s is listed twice", a->labels[i]);
        char *plain = folder_name(a->labels[i]);
        unsigned tag = (unsigned)ns_hash(0, a->labels[i], strlen(a->labels[i]));
        a->folders[i] = occurs(a->folders, i, plain, strcasecmp) ? ns_format("%s-%08x", plain, tag)
                                                                 : ns_format("%s", plain);
        free(plain);
    }
    return NS_OK;
}

static ns_status add_axis(ns_sweep *sweep, axis_kind kind, const char *key,
                          const config_setting_t *values, ns_error *err)
{
    const char *name = kind == GRID_KEY ? key : config_setting_name(values);
    int count = config_setting_length(values);
    if (kind == VARIANTS ? !config_setting_is_group(values) : !config_setting_is_list(values))
        return FAIL_AT(sweep, values, err, "%s: expected %s", name,
                       kind == VARIANTS ? "named groups in { }" : "a list of values in [ ]");
    if (count == 0)
        return FAIL_AT(sweep, values, err, "%s is empty, which leaves no cell", name);
    if (count > MAX_VALUES || (int64_t)sweep->cells * count > MAX_CELLS)
        return FAIL_AT(sweep, values, err, "%s: past the limit of %d values a list or %d cells",
                       name, MAX_VALUES, MAX_CELLS);
    if (*key && ns_sweep_varies(sweep, key))
        return FAIL_AT(sweep, values, err, "the grid varies %s already", key);
    sweep->cells *= count;
    NS_GROW(sweep->axes, sweep->axis_count);
    axis *a = &sweep->axes[sweep->axis_count++];
    *a = (axis){kind,  ns_format("%s", key),  values,
                count, NS_NEW(char *, count), NS_NEW(char *, count)};
    return label_values(sweep, a, err);
}

static ns_status add_grid(ns_sweep *sweep, const config_setting_t *group, const char *prefix,
                          ns_error *err)
{
    ns_status status = NS_OK;
    for (int i = 0; status == NS_OK && i < config_setting_length(group); i++) {
        const config_setting_t *member = config_setting_get_elem(group, i);
        char *key = ns_format("%s%s%s", prefix, *prefix ? "." : "", config_setting_name(member));
        status = config_setting_is_group(member) ? add_grid(sweep, member, key, err)
                                                 : add_axis(sweep, GRID_KEY, key, member, err);
        free(key);
    }
    return status;
}

static ns_status check_top_level(const ns_sweep *sweep, ns_error *err)
{
    static const char *const known[] = {"configs", "seeds", "variants", "grid", "set", "halving"};
    const config_setting_t *root = config_root_setting(&sweep->tree);
    for (int i = 0; i < config_setting_length(root); i++) {
        const config_setting_t *setting = config_setting_get_elem(root, i);
        const char *name = config_setting_name(setting);
        ns_suggestion suggestion = {.word = name};
        for (int k = 0; k < NS_COUNT(known); k++)
            ns_suggest(&suggestion, known[k]);
        if (ns_is_include(setting))
            return FAIL_AT(sweep, setting, err, "@include works only inside set and variants");
        if (strcmp(name, suggestion.nearest) != 0)
            return FAIL_AT(sweep, setting, err,
                           "a sweep has no key %.80s; did you mean %s? A config's keys go inside "
                           "set or grid",
                           name, suggestion.nearest);
        if ((strcmp(name, "grid") == 0 || strcmp(name, "set") == 0) &&
            !config_setting_is_group(setting))
            return FAIL_AT(sweep, setting, err, "%s: expected a group of keys in { }", name);
    }
    return NS_OK;
}

ns_status ns_sweep_read(ns_sweep **out, const char *path, ns_error *err)
{
    ns_sweep *sweep = *out = NS_NEW(ns_sweep, 1);
    sweep->path = ns_format("%s", path);
    sweep->cells = 1;
    config_init(&sweep->tree);
    NS_TRY(ns_config_parse_file(&sweep->tree, path, err));
    NS_TRY(check_top_level(sweep, err));
    const config_t *tree = &sweep->tree;
    const config_setting_t *configs = config_lookup(tree, "configs"),
                           *variants = config_lookup(tree, "variants"),
                           *grid = config_lookup(tree, "grid"),
                           *seeds = config_lookup(tree, "seeds"),
                           *halving = config_lookup(tree, "halving");
    sweep->shared = config_lookup(tree, "set");
    if (!configs)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: the key configs is missing; a sweep starts with configs = [\"a.cfg\"];",
                       path);
    if (halving)
        NS_TRY(ns_halving_read(&sweep->halving, halving, path, err));
    NS_TRY(add_axis(sweep, CONFIGS, "", configs, err));
    if (variants)
        NS_TRY(add_axis(sweep, VARIANTS, "", variants, err));
    if (grid)
        NS_TRY(add_grid(sweep, grid, "", err));
    return seeds ? add_axis(sweep, SEEDS, "seed", seeds, err) : NS_OK;
}

void ns_sweep_free(ns_sweep *sweep)
{
    if (!sweep)
        return;
    for (axis *a = sweep->axes; a < sweep->axes + sweep->axis_count; a++) {
        for (int i = 0; i < a->count; i++) {
            free(a->labels[i]);
            free(a->folders[i]);
        }
        free(a->labels);
        free(a->folders);
        free(a->key);
    }
    config_destroy(&sweep->tree);
    free(sweep->axes);
    free(sweep->path);
    free(sweep);
}

int ns_sweep_cells(const ns_sweep *sweep)
{
    return sweep->cells;
}

const ns_halving *ns_sweep_halving(const ns_sweep *sweep)
{
    return &sweep->halving;
}

static int place_on_axis(const ns_sweep *sweep, int cell, int index)
{
    for (int later = sweep->axis_count - 1; later > index; later--)
        cell /= sweep->axes[later].count;
    return cell % sweep->axes[index].count;
}

int ns_sweep_config_number(const ns_sweep *sweep, int cell)
{
    return place_on_axis(sweep, cell, 0);
}

bool ns_sweep_is_sample(const ns_sweep *sweep, int cell)
{
    int moved = 0;
    for (int i = 1; i < sweep->axis_count; i++)
        moved += place_on_axis(sweep, cell, i) > 0;
    return moved <= 1;
}

bool ns_sweep_varies(const ns_sweep *sweep, const char *key)
{
    for (int i = 0; i < sweep->axis_count; i++) {
        if (*key && strcmp(sweep->axes[i].key, key) == 0)
            return true;
    }
    return false;
}

char *ns_sweep_config_path(const ns_sweep *sweep, int cell)
{
    return ns_path_beside(sweep->path, config_setting_get_string_elem(
                                           sweep->axes[0].values, place_on_axis(sweep, cell, 0)));
}

/* A name leaves out the seed, so that reports can gather a cell's seeds. */
static char *join_places(const ns_sweep *sweep, int cell, bool as_folder)
{
    char *text = ns_format("%s", "");
    for (int i = 0; i < sweep->axis_count; i++) {
        const axis *a = &sweep->axes[i];
        if (!as_folder && strcmp(a->key, "seed") == 0)
            continue;
        char *longer =
            ns_format("%s%s%s", text,
                      i == 0      ? ""
                      : as_folder ? "/"
                                  : " ",
                      (as_folder ? a->folders : a->labels)[place_on_axis(sweep, cell, i)]);
        free(text);
        text = longer;
    }
    return text;
}

char *ns_sweep_folder(const ns_sweep *sweep, int cell)
{
    return join_places(sweep, cell, true);
}

ns_status ns_sweep_configure(const ns_sweep *sweep, int cell, ns_config *config, ns_error *err)
{
    if (sweep->shared)
        NS_TRY(ns_config_apply(config, "", sweep->shared, sweep->path, err));
    for (int i = 1; i < sweep->axis_count; i++) {
        const axis *a = &sweep->axes[i];
        NS_TRY(ns_config_apply(config, a->key,
                               config_setting_get_elem(a->values, place_on_axis(sweep, cell, i)),
                               sweep->path, err));
    }
    char *name = join_places(sweep, cell, false);
    ns_config_set_text(config, "name", name);
    free(name);
    return NS_OK;
}
