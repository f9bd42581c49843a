/* What a run remembers of its study. */
#include "core/memory.h"
#include "core/random.h"
#include "data/scene_identity.h"
#include "neurorule/study.h"

static uint64_t hash_names(uint64_t key, const ns_open_names *names, int count, int size)
{
    key = ns_hash(key, names->vectors, (size_t)count * size * sizeof(float));
    return ns_hash(key, names->held_out, names->held_out ? count * sizeof(bool) : 0);
}

uint64_t ns_study_fingerprint(const ns_study *study)
{
    const ns_written_rules *written = &study->written;
    uint64_t key =
        ns_hash(study->scenes.fingerprint, written->rules, written->count * sizeof(ns_rule));
    key = ns_hash(key, written->weights, written->count * sizeof(float));
    key = hash_names(key, &study->open.classes, study->sizes.classes, study->open.size);
    return hash_names(key, &study->open.predicates, study->sizes.predicates, study->open.size);
}

ns_data_digest ns_study_digest(const ns_study *study)
{
    const ns_scenes *scenes = &study->scenes;
    ns_data_digest digest = {ns_study_fingerprint(study), .truth = scenes->fingerprint};
    for (ns_split_id id = NS_TRAIN; id <= NS_TEST; id++) {
        digest.counts[id] = scenes->counts[id];
        digest.contents[id] = NS_NEW(uint64_t, scenes->counts[id]);
        for (int64_t i = 0; i < scenes->counts[id]; i++) {
            ns_scene scene = ns_scene_at(scenes, id, i);
            digest.splits[id] += ns_identify_scene(&scene, &scenes->vocabulary).annotations;
        }
    }
    return digest;
}
