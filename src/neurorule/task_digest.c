/* What a run remembers of its study. */
#include "core/memory.h"
#include "core/random.h"
#include "data/scenes/identity.h"
#include "neurorule/task.h"

#define CHUNK (1 << 20)

static uint64_t hash_file(uint64_t key, const char *path)
{
    FILE *file = *path ? fopen(path, "rb") : NULL;
    if (!file)
        return key;
    char *chunk = ns_resize(NULL, CHUNK, 1);
    for (size_t size; (size = fread(chunk, 1, CHUNK, file)) > 0;)
        key = ns_hash(key, chunk, size);
    free(chunk);
    fclose(file);
    return key;
}

static uint64_t hash_weights(const char *folder)
{
    static const char *const names[] = {"config.json", "model.safetensors"};
    uint64_t key = 0;
    for (int i = 0; *folder && i < NS_COUNT(names); i++) {
        char *path = ns_format("%s/%s", folder, names[i]);
        key = hash_file(key, path);
        free(path);
    }
    return key;
}

/* With vision, the survey of the images has them. */
static uint64_t hash_masks(const ns_scenes *scenes)
{
    uint64_t key = 0;
    for (ns_split_id id = NS_VALIDATION; id <= NS_TEST; id++) {
        for (int64_t i = 0; i < scenes->counts[id]; i++) {
            ns_scene scene = ns_scene_at(scenes, id, i);
            if (*scene.detected.panoptic)
                key = hash_file(hash_file(key, scene.detected.panoptic), scene.annotated.panoptic);
        }
    }
    return key;
}

void ns_neurorule_task_hash_files(ns_neurorule_task *task, ns_comm *host)
{
    uint64_t hashes[2] = {0};
    if (host->rank == 0) {
        hashes[0] = hash_weights(ns_config_text(task->config, "vision.weights"));
        hashes[1] = task->mode == NS_SGDET ? hash_masks(&task->scenes) : 0;
    }
    host->broadcast(host, hashes, sizeof hashes, 0);
    task->weights_hash = hashes[0];
    task->masks_hash = hashes[1];
}

static uint64_t hash_names(uint64_t key, const ns_open_names *names, int count, int size)
{
    key = ns_hash(key, names->vectors, (size_t)count * size * sizeof(float));
    return ns_hash(key, names->held_out, names->held_out ? count * sizeof(bool) : 0);
}

uint64_t ns_neurorule_task_fingerprint(const ns_neurorule_task *task)
{
    const ns_written_rules *written = &task->written;
    uint64_t key =
        ns_hash(task->scenes.fingerprint, written->rules, written->count * sizeof(ns_rule));
    key = ns_hash(key, written->weights, written->count * sizeof(float));
    key = hash_names(key, &task->open.classes, task->sizes.classes, task->open.size);
    key = hash_names(key, &task->open.predicates, task->sizes.predicates, task->open.size);
    if (!task->has_vision || ns_is_first_edition(task->config))
        return key;
    const uint64_t *pixels = task->scenes.pixels;
    return ns_subkey(ns_subkey(key, pixels[NS_TRAIN]), pixels[NS_VALIDATION]);
}

ns_data_digest ns_neurorule_task_digest(const ns_neurorule_task *task)
{
    const ns_scenes *scenes = &task->scenes;
    ns_data_digest digest = {ns_neurorule_task_fingerprint(task), .weights = task->weights_hash,
                             .truth = ns_hash(scenes->fingerprint ^ task->masks_hash,
                                              scenes->pixels, sizeof scenes->pixels)};
    for (ns_split_id id = NS_TRAIN; id <= NS_TEST; id++) {
        digest.counts[id] = scenes->counts[id];
        digest.contents[id] =
            ns_duplicate(scenes->contents[id], scenes->counts[id], sizeof(uint64_t));
        for (int64_t i = 0; i < scenes->counts[id] + scenes->unseen[id]; i++) {
            ns_scene scene = ns_scene_at(scenes, id, i);
            digest.splits[id] +=
                ns_mix64(ns_identify_scene(&scene, &scenes->vocabulary).annotations + 1);
        }
    }
    return digest;
}
