#include "neurorule/eval/frequency.h"

#include <string.h>

#include "core/memory.h"
#include "core/random.h"

typedef struct {
    int32_t predicate;
    int64_t count;
} predicate_count;

typedef struct {
    uint64_t key; /* 0 in an empty slot */
    int64_t pairs, overlapping, related;
    predicate_count *counts;
    int predicates;
} class_pair;

struct ns_frequency {
    int predicates;
    class_pair *slots; /* open addressing; a power of two of them, at most half in use */
    int64_t capacity, used;
};

static uint64_t key_of(int32_t subject_class, int32_t object_class)
{
    return ((uint64_t)subject_class << 32 | (uint64_t)object_class) + 1;
}

/* The key's slot, or the empty one where it belongs, whose counts are all 0. */
static class_pair *slot_of(const ns_frequency *frequency, uint64_t key)
{
    for (uint64_t at = ns_mix64(key);; at++) {
        class_pair *slot = &frequency->slots[at & (uint64_t)(frequency->capacity - 1)];
        if (slot->key == key || slot->key == 0)
            return slot;
    }
}

static void double_slots(ns_frequency *frequency)
{
    class_pair *old = frequency->slots;
    int64_t old_capacity = frequency->capacity;
    frequency->capacity *= 2;
    frequency->slots = NS_NEW(class_pair, frequency->capacity);
    for (int64_t i = 0; i < old_capacity; i++) {
        if (old[i].key != 0)
            *slot_of(frequency, old[i].key) = old[i];
    }
    free(old);
}

static class_pair *claim_slot(ns_frequency *frequency, const ns_entity *subject,
                              const ns_entity *object)
{
    if (2 * frequency->used >= frequency->capacity)
        double_slots(frequency);
    uint64_t key = key_of(subject->category, object->category);
    class_pair *slot = slot_of(frequency, key);
    frequency->used += slot->key == 0;
    slot->key = key;
    return slot;
}

static predicate_count *count_of(const class_pair *pair, int32_t predicate)
{
    for (int i = 0; i < pair->predicates; i++) {
        if (pair->counts[i].predicate == predicate)
            return &pair->counts[i];
    }
    return NULL;
}

ns_frequency *ns_frequency_new(int predicates)
{
    ns_frequency *frequency = NS_NEW(ns_frequency, 1);
    *frequency = (ns_frequency){predicates, NS_NEW(class_pair, 64), .capacity = 64};
    return frequency;
}

void ns_frequency_free(ns_frequency *frequency)
{
    if (!frequency)
        return;
    for (int64_t i = 0; i < frequency->capacity; i++)
        free(frequency->slots[i].counts);
    free(frequency->slots);
    free(frequency);
}

static bool boxes_overlap(const float *a, const float *b)
{
    return NS_MIN(a[2], b[2]) > NS_MAX(a[0], b[0]) && NS_MIN(a[3], b[3]) > NS_MAX(a[1], b[1]);
}

static bool both_are_kept(const ns_entity *a, const ns_entity *b, const bool *held_classes)
{
    return a != b && !ns_is_held_out(held_classes, a->category) &&
           !ns_is_held_out(held_classes, b->category);
}

static bool any_overlap(const ns_entities *entities, const bool *held_classes)
{
    const ns_entity *list = entities->list;
    for (int i = 0; i < entities->count; i++) {
        for (int j = 0; j < i; j++) {
            if (both_are_kept(&list[i], &list[j], held_classes) &&
                boxes_overlap(list[i].box, list[j].box))
                return true;
        }
    }
    return false;
}

static void count_relation(class_pair *pair, int32_t predicate)
{
    predicate_count *known = count_of(pair, predicate);
    if (known) {
        known->count++;
    } else {
        NS_GROW(pair->counts, pair->predicates);
        pair->counts[pair->predicates++] = (predicate_count){predicate, 1};
    }
    pair->related++;
}

void ns_frequency_add(ns_frequency *frequency, const ns_scene *scene, const ns_held_out *held_out)
{
    ns_held_out held = held_out ? *held_out : (ns_held_out){0};
    const ns_entity *list = scene->annotated.list;
    bool all_count = !any_overlap(&scene->annotated, held.classes);
    for (int s = 0; s < scene->annotated.count; s++) {
        for (int o = 0; o < scene->annotated.count; o++) {
            if (!both_are_kept(&list[s], &list[o], held.classes))
                continue;
            class_pair *pair = claim_slot(frequency, &list[s], &list[o]);
            pair->pairs++;
            pair->overlapping += all_count || boxes_overlap(list[s].box, list[o].box);
        }
    }
    for (int i = 0; i < scene->relation_count; i++) {
        const ns_relation *relation = &scene->relations[i];
        const ns_entity *subject = &list[relation->subject], *object = &list[relation->object];
        if (both_are_kept(subject, object, held.classes) &&
            !ns_is_held_out(held.predicates, relation->predicate))
            count_relation(claim_slot(frequency, subject, object), relation->predicate);
    }
}

bool ns_frequency_has_seen(const ns_frequency *frequency, int32_t subject_class, int32_t predicate,
                           int32_t object_class)
{
    return count_of(slot_of(frequency, key_of(subject_class, object_class)), predicate) != NULL;
}

static int64_t none_count(const class_pair *pair, ns_frequency_none none)
{
    if (none == NS_NONE_ZERO)
        return 0;
    return 1 + (none == NS_NONE_OVERLAPPING ? pair->overlapping : pair->pairs);
}

void ns_frequency_predict(const ns_frequency *frequency, ns_frequency_settings settings,
                          const ns_entities *entities, float *probabilities)
{
    const ns_entity *list = entities->list;
    bool drop_distant = settings.overlap_only && any_overlap(entities, NULL);
    float *row = probabilities;
    for (int s = 0; s < entities->count; s++) {
        for (int o = 0; o < entities->count; o++, row += frequency->predicates) {
            bool dropped = s != o && drop_distant && !boxes_overlap(list[s].box, list[o].box);
            for (int p = 0; p < frequency->predicates; p++)
                row[p] = dropped ? -1 : 0;
            if (s == o || dropped)
                continue;
            const class_pair *pair = slot_of(frequency, key_of(list[s].category, list[o].category));
            double total = (double)(pair->related + none_count(pair, settings.none));
            for (int i = 0; i < pair->predicates; i++)
                row[pair->counts[i].predicate] = (float)((double)pair->counts[i].count / total);
        }
    }
}

void ns_chance_predict(uint64_t seed, const char *scene_id, int entities, int predicates,
                       float *probabilities)
{
    static const char purpose[] = "chance";
    uint64_t key = ns_hash(ns_hash(seed, purpose, sizeof purpose), scene_id, strlen(scene_id));
    for (int64_t pair = 0; pair < (int64_t)entities * entities; pair++) {
        uint64_t pair_key = ns_subkey(key, (uint64_t)pair);
        for (int p = 0; p < predicates; p++)
            *probabilities++ = (float)(ns_random_bits(pair_key, (uint32_t)p) >> 8) * 0x1p-24f;
    }
}
