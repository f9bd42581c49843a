#include "data/scenes.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "core/file.h"
#include "core/log.h"
#include "core/memory.h"
#include "data/scene_sources.h"

const ns_key ns_scene_keys[] = {
    {"data.format", NS_KEY_CHOICE, NULL,
     .choices = "vrd, psg, visual_genome, vg150, coco, planted"},
    {"data.dir", NS_KEY_PATH, .fallback = ""},
    {"data.annotations", NS_KEY_PATH, .fallback = ""},
    {"data.train", NS_KEY_PATH, .fallback = ""},
    {"data.validation", NS_KEY_PATH, .fallback = ""},
    {"data.test", NS_KEY_PATH, .fallback = ""},
    {"data.images", NS_KEY_PATH, .fallback = ""},
    {"data.panoptic", NS_KEY_PATH, .fallback = ""},
    {"data.validation_share", NS_KEY_REAL, "0.1", .high = 0.9},
    {"data.test_share", NS_KEY_REAL, "0.2", .high = 0.9},
    {"data.vg150_validation", NS_KEY_INT, "5000", .high = 1e9},
    {"data.max_entities", NS_KEY_INT, "128", .low = 2, .high = NS_MOST_ENTITIES},
    {"data.classes", NS_KEY_PATH, .fallback = ""},
    {"data.predicates", NS_KEY_PATH, .fallback = ""},
    {"data.dictionary", NS_KEY_PATH, .fallback = ""},
    {"data.commonest_classes", NS_KEY_INT, "150", .low = 1, .high = NS_MOST_CLASSES},
    {"data.commonest_predicates", NS_KEY_INT, "50", .low = 1, .high = NS_MOST_PREDICATES},
    {"data.class_aliases", NS_KEY_PATH, .fallback = ""},
    {"data.predicate_aliases", NS_KEY_PATH, .fallback = ""},
    {"data.detections", NS_KEY_PATH, .fallback = ""},
    {"data.features", NS_KEY_PATH, .fallback = ""},
    {"data.max_detections", NS_KEY_INT, "64", .low = 2, .high = NS_MOST_ENTITIES},
    {"data.cache", NS_KEY_PATH, .fallback = ""},
    {"data.train_scenes", NS_KEY_INT, "2000", .low = 1, .high = 1e6},
    {"data.validation_scenes", NS_KEY_INT, "200", .high = 1e6},
    {"data.test_scenes", NS_KEY_INT, "500", .high = 1e6},
    {"data.base_predicates", NS_KEY_INT, "6", .low = 6, .high = NS_MOST_PREDICATES - 6},
    {"data.density", NS_KEY_REAL, "0.1", .high = 1},
    {0},
};

static const ns_scene_format planted = {0};

/* In the order of data.format's choices. */
static const ns_scene_format *const formats[] = {
    &ns_vrd_format,   &ns_psg_format,  &ns_visual_genome_format,
    &ns_vg150_format, &ns_coco_format, &planted,
};

/* With faults, goes through the scenes all the same, so that the findings are complete. */
static ns_status read_draft(ns_draft *draft, const ns_scene_format *format, ns_error *err)
{
    if (format)
        NS_TRY(format->read(draft, err));
    if (draft->sources[NS_SOURCE_DETECTIONS])
        NS_TRY(ns_read_detections(draft, err));
    NS_TRY(ns_draft_settle(draft, err));
    if (ns_findings_faults(draft->findings) > 0)
        NS_TRY(ns_draft_write(draft, NULL, 0, err));
    return ns_findings_verdict(draft->findings, err);
}

/* A file without a name, beside the cache: /tmp may be memory. */
static ns_status open_spill(const char *folder, FILE **spill, ns_error *err)
{
    NS_TRY(ns_make_folder(folder, err));
    char *path = ns_format("%s/features-XXXXXX", folder);
    int file = mkstemp(path);
    if (file < 0)
        ns_error_set(err, "%s: cannot write: %s", folder, strerror(errno));
    else
        unlink(path);
    free(path);
    *spill = file < 0 ? NULL : fdopen(file, "w+b");
    return *spill ? NS_OK : NS_BAD_INPUT;
}

static ns_status write_cache(ns_draft *draft, const char *path, uint64_t key, ns_error *err)
{
    ns_output output;
    NS_TRY(ns_output_open(&output, path, err));
    ns_status status = ns_draft_write(draft, output.stream, key, err);
    if (status == NS_OK)
        return ns_output_commit(&output, err);
    unlink(output.temporary); /* now the commit can only release the output */
    ns_output_commit(&output, &(ns_error){0});
    return status;
}

static ns_status convert(ns_scenes *scenes, const ns_config *config, const ns_scene_format *format,
                         const ns_sources *sources, const char *folder, const char *path,
                         ns_error *err)
{
    FILE *spill;
    if (open_spill(folder, &spill, err) != NS_OK)
        return ns_config_fail(config, "data.cache", err, "%s; name a folder that you can write to",
                              err->message);
    if (ns_exists(path))
        ns_log("rebuilding %s, which is damaged or out of date", path);
    ns_draft draft = ns_draft_new(config, &scenes->store->findings);
    draft.spill = spill;
    memcpy(draft.sources, sources->paths, sizeof draft.sources);
    ns_status status = read_draft(&draft, format, err);
    if (status == NS_OK)
        status = write_cache(&draft, path, sources->key, err);
    ns_draft_free(&draft);
    fclose(spill);
    if (status == NS_OK && !ns_store_map(scenes, path, sources->key))
        return ns_fail(err, NS_FAILED, "%s: cannot map the cache that was just written", path);
    return status;
}

static ns_status open_cached(ns_scenes *scenes, const ns_config *config,
                             const ns_scene_format *format, const ns_sources *sources,
                             ns_error *err)
{
    char *folder;
    NS_TRY(ns_cache_folder(config, &folder, err));
    char *path = ns_format("%s/%s-%016" PRIx64 ".scenes", folder,
                           ns_config_text(config, "data.format"), sources->key);
    ns_status status = ns_store_map(scenes, path, sources->key)
                           ? NS_OK
                           : convert(scenes, config, format, sources, folder, path, err);
    free(path);
    free(folder);
    return status;
}

/* Makes a store in memory, of the draft or else of planted scenes. */
static ns_status hold(ns_scenes *scenes, const ns_config *config, ns_draft *draft, ns_error *err)
{
    char *bytes;
    size_t size;
    FILE *out = open_memstream(&bytes, &size);
    if (!out)
        ns_fatal("out of memory");
    ns_status status =
        draft ? ns_draft_write(draft, out, 0, err) : ns_write_planted(config, out, err);
    if (ferror(out) || fclose(out))
        ns_fatal("out of memory");
    if (status == NS_OK)
        ns_store_adopt(scenes, bytes, size);
    else
        free(bytes);
    return status;
}

static ns_status check_agreement(const ns_scenes *scenes, ns_comm *host, ns_error *err)
{
    uint64_t first = scenes->fingerprint;
    host->broadcast(host, &first, sizeof first, 0);
    ns_status status = NS_OK;
    if (first != scenes->fingerprint)
        status = ns_fail(err, NS_BAD_INPUT, "the scene data differs from what rank 0 read");
    return ns_comm_agree(host, status, err);
}

ns_status ns_scenes_load(ns_scenes *scenes, const ns_config *config, ns_comm *host, ns_error *err)
{
    *scenes = (ns_scenes){.store = NS_NEW(struct ns_scene_store, 1)};
    const ns_scene_format *format = formats[ns_config_choice(config, "data.format")];
    ns_sources sources;
    ns_status status = ns_comm_agree(host, ns_sources_find(&sources, format, config, err), err);
    /* In turns, so that a rank converts only where nobody before it has left a cache. */
    int own_turn = host->rank == 0 || format == &planted ? 0 : host->local_rank == 0 ? 1 : 2;
    for (int turn = 0; turn < 3 && status == NS_OK; turn++) {
        if (turn == own_turn)
            status = format == &planted ? hold(scenes, config, NULL, err)
                                        : open_cached(scenes, config, format, &sources, err);
        status = ns_comm_agree(host, status, err);
    }
    ns_sources_free(&sources);
    return status == NS_OK ? check_agreement(scenes, host, err) : status;
}

static ns_status give_vocabulary(ns_draft *draft, const ns_scene_vocabulary *given, ns_error *err)
{
    for (int i = 0; i < given->classes.count; i++)
        NS_TRY(ns_draft_add_name(draft, &draft->classes, given->classes.names[i], err));
    for (int i = 0; i < given->predicates.count; i++)
        NS_TRY(ns_draft_add_name(draft, &draft->predicates, given->predicates.names[i], err));
    for (int i = 0; i < given->class_ids.count; i++)
        ns_text_list_add(&draft->class_ids, given->class_ids.names[i]);
    return NS_OK;
}

static ns_status read_new(ns_scenes *scenes, ns_draft *draft, const char *path,
                          const char *features, ns_error *err)
{
    bool coco = ns_json_has_section(path, "images") || ns_json_has_section(path, "annotations");
    if (coco && features)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: its rows belong to detections, but %s is in the coco format", features,
                       path);
    draft->sources[coco ? NS_SOURCE_TEST : NS_SOURCE_DETECTIONS] = path;
    draft->sources[NS_SOURCE_FEATURES] = features;
    NS_TRY(read_draft(draft, coco ? &ns_coco_format : NULL, err));
    return hold(scenes, draft->config, draft, err);
}

ns_status ns_scenes_read_new(ns_scenes *scenes, const char *path, const char *features,
                             const ns_scene_vocabulary *vocabulary, const ns_config *config,
                             ns_error *err)
{
    *scenes = (ns_scenes){.store = NS_NEW(struct ns_scene_store, 1)};
    NS_TRY(ns_source_check(path, err));
    FILE *spill = tmpfile();
    if (!spill)
        return ns_fail(err, NS_FAILED, "cannot make a temporary file: %s", strerror(errno));
    char *absolute = ns_absolute_path(path);
    ns_draft draft = ns_draft_new(config, &scenes->store->findings);
    draft.spill = spill;
    draft.new_scenes = true;
    ns_status status = give_vocabulary(&draft, vocabulary, err);
    if (status == NS_OK)
        status = read_new(scenes, &draft, absolute, features, err);
    ns_draft_free(&draft);
    fclose(spill);
    free(absolute);
    return status;
}
