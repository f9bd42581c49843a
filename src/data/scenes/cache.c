#include "data/scenes/cache.h"

#include <string.h>
#include <unistd.h>

#include "core/file.h"
#include "core/memory.h"
#include "core/random.h"
#include "data/cache.h"
#include "data/file_digest.h"
#include "data/scenes/builder/write.h"
#include "data/scenes/formats/formats.h"
#include "data/scenes/store_file.h"

typedef struct {
    const ns_scene_settings *settings;
    const ns_sources *sources;
    char *folder, *path;
    uint64_t key;
} cache;

static bool map_cache(ns_scenes *scenes, const cache *c, bool verify)
{
    int file = ns_cache_open(c->path);
    if (file < 0)
        return false;
    bool mapped = ns_store_map(scenes, file, c->key, verify);
    close(file);
    if (mapped)
        scenes->store->cache = ns_format("%s", c->path);
    return mapped;
}

static ns_status write_cache(ns_scene_builder *builder, const cache *c, ns_error *err)
{
    ns_output output;
    NS_TRY(ns_output_open(&output, c->path, err));
    ns_status status = ns_scene_builder_write(builder, output.stream, c->key, err);
    if (status == NS_OK)
        return ns_output_commit(&output, err);
    ns_output_discard(&output);
    return status;
}

static ns_status convert(ns_scenes *scenes, const cache *c, FILE *spill, ns_error *err)
{
    ns_scene_builder builder = ns_scene_builder_new(c->settings, &scenes->store->diagnostics);
    builder.spill = spill;
    memcpy(builder.sources, c->sources->paths, sizeof builder.sources);
    ns_status status = ns_scene_builder_read(&builder, ns_scene_formats[c->settings->format], err);
    if (status == NS_OK)
        status = write_cache(&builder, c, err);
    ns_scene_builder_free(&builder);
    if (status == NS_OK && !map_cache(scenes, c, false))
        return ns_fail(err, NS_FAILED, "%s: cannot map the cache that was just written", c->path);
    if (status == NS_OK)
        ns_cache_remove_stale(c->path);
    return status;
}

static ns_status convert_once(ns_scenes *scenes, const cache *c, FILE *spill, ns_error *err)
{
    ns_cache_lock lock = {0};
    ns_cache_wait_for_lock(&lock, c->path, ns_comm_solo());
    ns_status status = NS_OK;
    if (!map_cache(scenes, c, true)) {
        ns_cache_clear(&lock, c->path, "damaged or out of date");
        status = convert(scenes, c, spill, err);
    }
    ns_cache_unlock(&lock);
    return status;
}

static ns_status make_cache(ns_scenes *scenes, const cache *c, ns_error *err)
{
    FILE *spill; /* beside the cache, since /tmp may be memory */
    if (ns_make_folder(c->folder, err) != NS_OK || ns_scratch_open(&spill, c->folder, err) != NS_OK)
        return ns_cache_blame(c->settings->config, err);
    ns_status status = convert_once(scenes, c, spill, err);
    fclose(spill);
    return status;
}

static uint64_t key_of(const ns_sources *sources, const char *folder)
{
    const char *paths[NS_SOURCES];
    uint64_t digests[NS_SOURCES];
    int count = 0;
    for (int source = 0; source < NS_SOURCES; source++) {
        if (sources->paths[source])
            paths[count++] = sources->paths[source];
    }
    ns_digest_files(digests, paths, count, folder, 1);
    return ns_hash(sources->key, digests, (size_t)count * sizeof *digests);
}

ns_status ns_scene_cache_open(ns_scenes *scenes, const ns_scene_settings *settings,
                              const ns_sources *sources, bool verify, ns_error *err)
{
    cache c = {settings, sources, .folder = NULL};
    NS_TRY(ns_cache_folder(&c.folder, settings->config, err));
    c.key = key_of(sources, c.folder);
    /* Changed sources get another name, as jobs on other hosts may still have the old file mapped.
     */
    c.path = ns_cache_version_path(c.folder, settings->format_name, sources->key, c.key, ".scenes");
    ns_status status = map_cache(scenes, &c, verify) ? NS_OK : make_cache(scenes, &c, err);
    free(c.path);
    free(c.folder);
    return status;
}
