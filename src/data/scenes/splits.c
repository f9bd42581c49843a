#include "data/scenes/splits.h"

#include <string.h>

#include "core/memory.h"
#include "core/random.h"
#include "data/scenes/duplicates.h"
#include "data/scenes/store_file.h"

typedef struct {
    ns_split_id stored, split; /* in the store, and for the run */
    int32_t index;             /* in the stored split */
    ns_diagnostic dropped;     /* why it is left out; 0 if it is not */
    bool related;
    uint64_t draw;
} assignment;

typedef struct {
    ns_scenes *scenes;
    const ns_scene_settings *settings;
    int32_t count;
    assignment *assignments;
    ns_scene_scan *scans; /* NULL without vision */
    ns_scene_duplicates duplicates;
} splitter;

static ns_scene scene_of(const splitter *s, int32_t number)
{
    return ns_scene_at(s->scenes, s->assignments[number].stored, s->assignments[number].index);
}

static void start_from_store(splitter *s)
{
    const int64_t *counts = s->scenes->counts;
    s->assignments = NS_NEW(assignment, counts[NS_TRAIN] + counts[NS_VALIDATION] + counts[NS_TEST]);
    for (ns_split_id split = NS_TRAIN; split <= NS_TEST; split++) {
        for (int32_t i = 0; i < counts[split]; i++) {
            ns_scene scene = ns_scene_at(s->scenes, split, i);
            s->assignments[s->count++] = (assignment){
                split, split, i,
                .related = scene.annotated.count > 1 && scene.relation_count + scene.lost_count > 0,
                .draw = ns_hash(NS_SPLITS, scene.id, strlen(scene.id))};
        }
    }
}

/* Only rank 0 logs, so only it reads an image again for the reason. */
static ns_status diagnose_images(splitter *s, ns_comm *host, ns_error *err)
{
    ns_diagnostics *diagnostics = &s->scenes->store->diagnostics;
    for (int32_t i = 0; i < s->count; i++) {
        if (s->scans[i].state == NS_SOUND_IMAGE)
            continue;
        ns_scene scene = scene_of(s, i);
        ns_diagnostic kind = ns_scan_diagnostic(s->scans[i].state, &scene, s->settings);
        if (kind == NS_DIAGNOSTIC_KINDS)
            continue;
        ns_error why = {"a picture could not be read on every host"};
        if (host->rank == 0 && diagnostics->counts[kind] < NS_KEPT_PLACES)
            ns_scan_scene(&scene, &why);
        ns_diagnostics_add(diagnostics, kind, &(ns_place){0}, "%s", why.message);
        if (ns_diagnostic_skips_image(kind))
            s->assignments[i].dropped = kind;
    }
    return ns_comm_agree(host, ns_diagnostics_check(diagnostics, err), err);
}

/* Whether it came with the training images, so that nesy chose its split. */
static bool is_pooled(const splitter *s, const assignment *a)
{
    return a->stored == NS_TRAIN || s->scenes->store->carved[a->stored];
}

/* By each image's earliest scene: the pooled scene of least draw, whatever their order; or −1. */
static int32_t *find_representatives(const splitter *s)
{
    int32_t *representatives =
        memset(NS_NEW(int32_t, s->count), -1, (size_t)s->count * sizeof *representatives);
    for (int32_t i = 0; i < s->count; i++) {
        int32_t *representative = &representatives[s->duplicates.first[i]];
        if (is_pooled(s, &s->assignments[i]) &&
            (*representative < 0 || s->assignments[i].draw < s->assignments[*representative].draw))
            *representative = i;
    }
    return representatives;
}

/* A split without an image that has relations takes one from the split that has most. Where
 * they do not go round, training comes before the test, and that before validation. */
static void fill_splits(splitter *s, const int32_t *representatives)
{
    static const ns_split_id order[] = {NS_TRAIN, NS_TEST, NS_VALIDATION};
    bool *useful = NS_NEW(bool, s->count);
    int64_t images[NS_SCENE_SPLITS] = {0};
    for (int32_t i = 0; i < s->count; i++) {
        const assignment *a = &s->assignments[i];
        int32_t representative = representatives[s->duplicates.first[i]];
        if (is_pooled(s, a) && a->related && !a->dropped && !useful[representative]) {
            useful[representative] = true;
            images[s->assignments[representative].split]++;
        }
    }
    for (int turn = 0; turn < NS_COUNT(order); turn++) {
        ns_split_id empty = order[turn];
        if (images[empty] > 0 || (empty != NS_TRAIN && !s->scenes->store->carved[empty]))
            continue;
        int source = -1;
        for (int other = 0; other < NS_COUNT(order); other++) {
            int64_t has = images[order[other]];
            if (has > (other < turn) && (source < 0 || has > images[source]))
                source = (int)order[other];
        }
        assignment *given = NULL;
        for (int32_t i = 0; i < s->count; i++) {
            assignment *a = &s->assignments[i];
            if (useful[i] && (int)a->split == source && (!given || a->draw < given->draw))
                given = a;
        }
        if (given) {
            images[given->split]--;
            images[given->split = empty]++;
        }
    }
    free(useful);
}

static void gather_duplicates(splitter *s)
{
    int32_t *representatives = find_representatives(s);
    fill_splits(s, representatives);
    for (int32_t i = 0; i < s->count; i++) {
        if (is_pooled(s, &s->assignments[i]))
            s->assignments[i].split = s->assignments[representatives[s->duplicates.first[i]]].split;
    }
    free(representatives);
}

/* Leaves out the scenes of a split whose image one of the other splits shows. */
static void drop_overlap(splitter *s, ns_split_id split, unsigned others)
{
    int32_t *shown = NS_NEW(int32_t, s->count); /* by image: 1 + a scene of the others */
    for (int32_t i = s->count - 1; i >= 0; i--) {
        if (others >> s->assignments[i].split & 1 && !s->assignments[i].dropped)
            shown[s->duplicates.first[i]] = 1 + i;
    }
    for (int32_t i = 0; i < s->count; i++) {
        int32_t other = shown[s->duplicates.first[i]] - 1;
        if (s->assignments[i].split != split || s->assignments[i].dropped || other < 0)
            continue;
        s->assignments[i].dropped = NS_FOUND_OVERLAP;
        ns_diagnostics_add(&s->scenes->store->diagnostics, NS_FOUND_OVERLAP, &(ns_place){0},
                           "%s image %s is %s image %s", ns_split_names[split], scene_of(s, i).id,
                           ns_split_names[s->assignments[other].split], scene_of(s, other).id);
    }
    free(shown);
}

/* The fingerprint stays the store's as long as training and validation do, since checkpoints of
 * the first edition hold that. */
static void mark_changes(const splitter *s)
{
    uint64_t *fingerprint = &s->scenes->fingerprint;
    for (int32_t i = 0; i < s->count; i++) {
        const assignment *a = &s->assignments[i];
        if (a->split != a->stored || (a->dropped && a->split != NS_TEST))
            *fingerprint =
                ns_subkey(ns_subkey(*fingerprint, (uint64_t)i), a->dropped ? NS_SPLITS : a->split);
    }
}

static void add_scene(const splitter *s, int32_t number, int64_t *offsets, ns_scenes *result,
                      ns_scene_tally *tally)
{
    const assignment *a = &s->assignments[number];
    int64_t place = result->counts[a->split] + result->unseen[a->split];
    offsets[place] = s->scenes->store->offsets[a->stored][a->index];
    if (a->dropped) {
        result->unseen[a->split]++;
        return;
    }
    result->contents[a->split][result->counts[a->split]++] = s->duplicates.contents[number];
    ns_scene scene = scene_of(s, number);
    ns_tally_scene(tally, &scene);
    if (s->scans)
        result->pixels[a->split] = ns_subkey(
            ns_subkey(result->pixels[a->split], s->scans[number].pixels), s->scans[number].mask);
}

static void apply_splits(const splitter *s)
{
    struct ns_scene_store *store = s->scenes->store;
    ns_scenes result = *s->scenes;
    for (ns_split_id split = NS_TRAIN; split <= NS_TEST; split++) {
        ns_scene_tally *tally = memset(&store->tallies[split], 0, sizeof *tally);
        store->own_offsets[split] = NS_NEW(int64_t, s->count);
        result.contents[split] = NS_NEW(uint64_t, s->count);
        result.counts[split] = 0;
        for (int32_t i = 0; i < s->count; i++) {
            if (s->assignments[i].split == split && !s->assignments[i].dropped)
                add_scene(s, i, store->own_offsets[split], &result, tally);
        }
        for (int32_t i = 0; i < s->count; i++) {
            const assignment *a = &s->assignments[i];
            if (a->split != split || !a->dropped)
                continue;
            tally->dropped[a->dropped - NS_FIRST_DROP]++;
            if (split != NS_TRAIN && a->dropped != NS_FOUND_OVERLAP)
                add_scene(s, i, store->own_offsets[split], &result, tally);
        }
    }
    for (ns_split_id split = NS_TRAIN; split <= NS_TEST; split++)
        store->offsets[split] = store->own_offsets[split];
    *s->scenes = result;
}

/* From the training images, unless only others have 16 bits. */
static ns_sample_levels measure_levels(const splitter *s)
{
    ns_sample_range *ranges = NS_NEW(ns_sample_range, s->count);
    ns_sample_levels levels = {0};
    for (ns_split_id split = NS_TRAIN; split <= NS_TEST && levels.white == 0; split++) {
        int32_t count = 0;
        for (int32_t i = 0; i < s->count; i++) {
            if (s->assignments[i].split == split && !s->assignments[i].dropped)
                ranges[count++] = s->scans[i].range;
        }
        levels = ns_levels_from(ranges, count);
    }
    free(ranges);
    return levels;
}

static ns_status hold_out(splitter *s, ns_comm *host, ns_error *err)
{
    const ns_scene_settings *settings = s->settings;
    start_from_store(s);
    if (settings->uses_images) {
        s->scans = ns_scan_scenes(s->scenes, settings, host);
        NS_TRY(diagnose_images(s, host, err));
    }
    s->duplicates = ns_find_duplicates(s->scenes, s->scans);
    ns_overlap overlap = settings->overlap;
    if (overlap == NS_OVERLAP_SPLIT)
        gather_duplicates(s);
    unsigned pool = 1U << NS_TRAIN | (unsigned)s->scenes->store->carved[NS_VALIDATION]
                                         << NS_VALIDATION;
    if (overlap != NS_OVERLAP_KEEP)
        drop_overlap(s, NS_TEST, pool);
    if (overlap == NS_OVERLAP_SPLIT)
        drop_overlap(s, NS_VALIDATION, 1U << NS_TRAIN | 1U << NS_TEST);
    mark_changes(s);
    apply_splits(s);
    if (s->scans)
        s->scenes->levels = measure_levels(s);
    if (s->scenes->counts[NS_TRAIN] > 0)
        return NS_OK;
    if (s->scenes->store->diagnostics.counts[NS_FOUND_BAD_IMAGE] > 0)
        return ns_config_fail(settings->config, "data.skip_bad_pictures", err,
                              "no image is left for training");
    return ns_config_fail(settings->config, "data.test_share", err,
                          "no image is left for training; see also data.validation_share");
}

ns_status ns_scenes_hold_out(ns_scenes *scenes, const ns_scene_settings *settings, ns_comm *host,
                             ns_error *err)
{
    splitter s = {.scenes = scenes, .settings = settings};
    ns_status status = hold_out(&s, host, err);
    free(s.assignments);
    free(s.scans);
    free(s.duplicates.first);
    free(s.duplicates.contents);
    return status;
}
