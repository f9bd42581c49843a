#include "data/scenes/sources.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "core/file.h"
#include "core/memory.h"
#include "core/random.h"
#include "data/cache.h"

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

static ns_status refuse_missing(const ns_scene_settings *settings, const char *key,
                                const ns_source_rule *rule, ns_error *err)
{
    const char *folder = settings->dir;
    const char *format = settings->format_name;
    ns_error_set(err, "%s", rule->usual[0]);
    for (const char *const *name = rule->usual + 1; *name; name++)
        ns_error_set(err, "%s or %s", err->message, *name);
    return ns_config_fail(settings->config, "data.dir", err,
                          "%s %s %s, which the format %s needs%s%s", *folder ? folder : "give",
                          *folder ? "has no" : "the folder of", err->message, format,
                          key ? "; or name the file in " : "", key ? key : "");
}

static ns_status add_path(uint64_t *key, const char *path, ns_error *err)
{
    struct stat info;
    NS_TRY(ns_source_stat(path, &info, err));
    *key = ns_hash(*key, path, strlen(path));
    return NS_OK;
}

static ns_status check_folder(const ns_scene_settings *settings, const char *key, const char *path,
                              ns_error *err)
{
    struct stat info;
    if (*path && stat(path, &info))
        return ns_config_fail(settings->config, key, err, "%s: %s", path, strerror(errno));
    if (*path && !S_ISDIR(info.st_mode))
        return ns_config_fail(settings->config, key, err, "%s is a file; expected a folder", path);
    return NS_OK;
}

static ns_status check_rows_of(const ns_sources *sources, ns_source rows, ns_source boxes,
                               const ns_scene_settings *settings, ns_error *err)
{
    if (sources->paths[rows] && !sources->paths[boxes])
        return ns_config_fail(settings->config, ns_source_keys[rows], err,
                              "its rows belong to %s, which is not set", ns_source_keys[boxes]);
    return NS_OK;
}

ns_status ns_sources_find(ns_sources *sources, const ns_scene_format *format,
                          const ns_scene_settings *settings, ns_error *err)
{
    *sources = (ns_sources){.key = settings->hash};
    const char *folder = settings->dir;
    if (format->read) {
        NS_TRY(check_folder(settings, "data.dir", folder, err));
        NS_TRY(check_folder(settings, "data.panoptic", settings->panoptic, err));
    }
    for (int source = 0; source < NS_SOURCES; source++) {
        const char *key = ns_source_keys[source], *given = settings->sources[source];
        bool used =
            format->sources[source].used || (source >= NS_SOURCE_DETECTIONS && format->read);
        if (*given && !used)
            return ns_config_fail(settings->config, key, err, "the format %s reads no such file",
                                  settings->format_name);
        if (*given)
            sources->paths[source] = ns_format("%s", given);
    }
    for (int source = 0; source < NS_SOURCES; source++) {
        const ns_source_rule *rule = &format->sources[source];
        char **path = &sources->paths[source];
        if (*path && add_path(&sources->key, *path, err) != NS_OK)
            return ns_config_blame(settings->config, ns_source_keys[source], err);
        if (!*path && (*path = find_usual(sources, source, rule, folder)) != NULL)
            NS_TRY(add_path(&sources->key, *path, err));
        bool replaced = source == NS_SOURCE_TRAIN && sources->paths[NS_SOURCE_ANNOTATIONS];
        if (!*path && rule->required && !replaced)
            return refuse_missing(settings, ns_source_keys[source], rule, err);
    }
    NS_TRY(check_rows_of(sources, NS_SOURCE_FEATURES, NS_SOURCE_DETECTIONS, settings, err));
    return check_rows_of(sources, NS_SOURCE_REGION_FEATURES, NS_SOURCE_REGIONS, settings, err);
}

void ns_sources_free(ns_sources *sources)
{
    for (int source = 0; source < NS_SOURCES; source++)
        free(sources->paths[source]);
    *sources = (ns_sources){0};
}
