#include "data/scenes/sources.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "core/file.h"
#include "core/memory.h"
#include "core/random.h"
#include "data/cache.h"

/* The others are only looked for in data.dir, or beside the annotations. */
static const char *const source_keys[NS_SOURCES] = {
    [NS_SOURCE_TRAIN] = "data.train",
    [NS_SOURCE_VALIDATION] = "data.validation",
    [NS_SOURCE_TEST] = "data.test",
    [NS_SOURCE_ANNOTATIONS] = "data.annotations",
    [NS_SOURCE_CLASSES] = "data.classes",
    [NS_SOURCE_PREDICATES] = "data.predicates",
    [NS_SOURCE_DICTIONARY] = "data.dictionary",
    [NS_SOURCE_CLASS_ALIASES] = "data.class_aliases",
    [NS_SOURCE_PREDICATE_ALIASES] = "data.predicate_aliases",
    [NS_SOURCE_DETECTIONS] = "data.detections",
    [NS_SOURCE_FEATURES] = "data.features",
    [NS_SOURCE_REGIONS] = "data.regions",
    [NS_SOURCE_REGION_FEATURES] = "data.region_features",
};

/* Splits are taken only from data.dir: a file beside data.train may belong to other data. */
static char *find_usual(const ns_sources *sources, ns_source source, const ns_source_rule *rule,
                        const char *folder)
{
    const char *anchor = sources->paths[NS_SOURCE_ANNOTATIONS];
    anchor = anchor ? anchor : sources->paths[NS_SOURCE_TRAIN];
    if (!*folder && (!anchor || source <= NS_SOURCE_TEST))
        return NULL;
    for (const char *const *name = rule->usual; *name; name++) {
        char *path = *folder ? ns_path_under(folder, *name) : ns_path_beside(anchor, *name);
        if (ns_exists(path))
            return path;
        free(path);
    }
    return NULL;
}

static ns_status refuse_missing(const ns_config *config, const char *key,
                                const ns_source_rule *rule, ns_error *err)
{
    const char *folder = ns_config_text(config, "data.dir");
    const char *format = ns_config_text(config, "data.format");
    ns_error_set(err, "%s", rule->usual[0]);
    for (const char *const *name = rule->usual + 1; *name; name++)
        ns_error_set(err, "%s or %s", err->message, *name);
    return ns_config_fail(config, "data.dir", err, "%s %s %s, which the format %s needs%s%s",
                          *folder ? folder : "give", *folder ? "has no" : "the folder of",
                          err->message, format, key ? "; or name the file in " : "",
                          key ? key : "");
}

static ns_status add_identity(uint64_t *key, const char *path, ns_error *err)
{
    struct stat info;
    if (stat(path, &info))
        return ns_fail(err, NS_BAD_INPUT, "%s: %s", path, strerror(errno));
    if (!S_ISREG(info.st_mode))
        return ns_fail(err, NS_BAD_INPUT, "%s: expected a file, not a folder or a pipe", path);
    *key = ns_file_identity(*key, path, &info);
    return NS_OK;
}

ns_status ns_source_check(const char *path, ns_error *err)
{
    return add_identity(&(uint64_t){0}, path, err);
}

static uint64_t settings_key(const ns_config *config)
{
    uint64_t hash = NS_STORE_VERSION;
    for (const ns_key *key = ns_scene_keys; key->name; key++) {
        if (key->type == NS_KEY_INT || key->type == NS_KEY_REAL) {
            double number = key->type == NS_KEY_INT ? (double)ns_config_int(config, key->name)
                                                    : ns_config_real(config, key->name);
            hash = ns_hash(hash, &number, sizeof number);
        } else if (key->type == NS_KEY_BOOL) {
            hash = ns_subkey(hash, ns_config_bool(config, key->name));
        } else if (key->type != NS_KEY_LIST && strcmp(key->name, "data.cache") != 0) {
            const char *text = ns_config_text(config, key->name);
            hash = ns_hash(hash, text, strlen(text));
        }
    }
    return hash;
}

static ns_status check_folder(const ns_config *config, const char *key, ns_error *err)
{
    const char *path = ns_config_text(config, key);
    struct stat info;
    if (*path && stat(path, &info))
        return ns_config_fail(config, key, err, "%s: %s", path, strerror(errno));
    if (*path && !S_ISDIR(info.st_mode))
        return ns_config_fail(config, key, err, "%s is a file; expected a folder", path);
    return NS_OK;
}

static ns_status check_rows_of(const ns_sources *sources, ns_source rows, ns_source boxes,
                               const ns_config *config, ns_error *err)
{
    if (sources->paths[rows] && !sources->paths[boxes])
        return ns_config_fail(config, source_keys[rows], err,
                              "its rows belong to %s, which is not set", source_keys[boxes]);
    return NS_OK;
}

ns_status ns_sources_find(ns_sources *sources, const ns_scene_format *format,
                          const ns_config *config, ns_error *err)
{
    *sources = (ns_sources){.key = settings_key(config)};
    const char *folder = ns_config_text(config, "data.dir");
    if (format->read) {
        NS_TRY(check_folder(config, "data.dir", err));
        NS_TRY(check_folder(config, "data.panoptic", err));
    }
    for (int source = 0; source < NS_SOURCES; source++) {
        const char *key = source_keys[source], *given = key ? ns_config_text(config, key) : "";
        bool used =
            format->sources[source].used || (source >= NS_SOURCE_DETECTIONS && format->read);
        if (*given && !used)
            return ns_config_fail(config, key, err, "the format %s reads no such file",
                                  ns_config_text(config, "data.format"));
        if (*given)
            sources->paths[source] = ns_format("%s", given);
    }
    for (int source = 0; source < NS_SOURCES; source++) {
        const ns_source_rule *rule = &format->sources[source];
        char **path = &sources->paths[source];
        if (*path && add_identity(&sources->key, *path, err) != NS_OK)
            return ns_config_blame(config, source_keys[source], err);
        if (!*path && (*path = find_usual(sources, source, rule, folder)) != NULL)
            NS_TRY(add_identity(&sources->key, *path, err));
        if (!*path && rule->required)
            return refuse_missing(config, source_keys[source], rule, err);
    }
    NS_TRY(check_rows_of(sources, NS_SOURCE_FEATURES, NS_SOURCE_DETECTIONS, config, err));
    return check_rows_of(sources, NS_SOURCE_REGION_FEATURES, NS_SOURCE_REGIONS, config, err);
}

void ns_sources_free(ns_sources *sources)
{
    for (int source = 0; source < NS_SOURCES; source++)
        free(sources->paths[source]);
    *sources = (ns_sources){0};
}
