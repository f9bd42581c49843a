#include "data/scenes/splits.h"

#include <string.h>

#include "core/memory.h"
#include "core/random.h"
#include "data/scenes/duplicates.h"
#include "data/scenes/store_file.h"

typedef struct {
    ns_split_id home, split; /* in the store, and for the run */
    int32_t index;           /* in its home */
    ns_diagnostic dropped;   /* why it is left out; 0 if it is not */
    bool related;
    uint64_t draw;
} card;

typedef struct {
    ns_scenes *scenes;
    const ns_scene_settings *settings;
    int32_t count;
    card *cards;
    ns_scene_scan *scans; /* NULL without vision */
    ns_scene_duplicates duplicates;
} dealer;

static ns_scene scene_of(const dealer *d, int32_t number)
{
    return ns_scene_at(d->scenes, d->cards[number].home, d->cards[number].index);
}

static void make_cards(dealer *d)
{
    const int64_t *counts = d->scenes->counts;
    d->cards = NS_NEW(card, counts[NS_TRAIN] + counts[NS_VALIDATION] + counts[NS_TEST]);
    for (ns_split_id split = NS_TRAIN; split <= NS_TEST; split++) {
        for (int32_t i = 0; i < counts[split]; i++) {
            ns_scene scene = ns_scene_at(d->scenes, split, i);
            d->cards[d->count++] = (card){split, split, i,
                                          .related = scene.annotated.count > 1 &&
                                                     scene.relation_count + scene.lost_count > 0,
                                          .draw = ns_hash(NS_SPLITS, scene.id, strlen(scene.id))};
        }
    }
}

/* Only rank 0 speaks, so only it reads an image again for the reason. */
static ns_status judge_images(dealer *d, ns_comm *host, ns_error *err)
{
    ns_diagnostics *diagnostics = &d->scenes->store->diagnostics;
    for (int32_t i = 0; i < d->count; i++) {
        if (d->scans[i].state == NS_SOUND_IMAGE)
            continue;
        ns_scene scene = scene_of(d, i);
        ns_diagnostic kind = ns_scan_diagnostic(d->scans[i].state, &scene, d->settings);
        if (kind == NS_DIAGNOSTIC_KINDS)
            continue;
        ns_error why = {"a picture could not be read on every host"};
        if (host->rank == 0 && diagnostics->counts[kind] < NS_KEPT_PLACES)
            ns_scan_scene(&scene, &why);
        ns_diagnostics_add(diagnostics, kind, &(ns_place){0}, "%s", why.message);
        if (ns_diagnostic_skips_image(kind))
            d->cards[i].dropped = kind;
    }
    return ns_comm_agree(host, ns_diagnostics_check(diagnostics, err), err);
}

/* Whether it came with the training images, so that nesy chose its split. */
static bool is_pooled(const dealer *d, const card *c)
{
    return c->home == NS_TRAIN || d->scenes->store->carved[c->home];
}

/* By each image's earliest scene: the pooled scene of least draw, whatever their order; or −1. */
static int32_t *find_leaders(const dealer *d)
{
    int32_t *leaders = memset(NS_NEW(int32_t, d->count), -1, (size_t)d->count * sizeof *leaders);
    for (int32_t i = 0; i < d->count; i++) {
        int32_t *leader = &leaders[d->duplicates.first[i]];
        if (is_pooled(d, &d->cards[i]) &&
            (*leader < 0 || d->cards[i].draw < d->cards[*leader].draw))
            *leader = i;
    }
    return leaders;
}

/* A split without an image that has relations takes one from the split that has most. Where
 * they do not go round, training comes before the test, and that before validation. */
static void fill_splits(dealer *d, const int32_t *leaders)
{
    static const ns_split_id order[] = {NS_TRAIN, NS_TEST, NS_VALIDATION};
    bool *useful = NS_NEW(bool, d->count);
    int64_t images[NS_SCENE_SPLITS] = {0};
    for (int32_t i = 0; i < d->count; i++) {
        const card *c = &d->cards[i];
        int32_t leader = leaders[d->duplicates.first[i]];
        if (is_pooled(d, c) && c->related && !c->dropped && !useful[leader]) {
            useful[leader] = true;
            images[d->cards[leader].split]++;
        }
    }
    for (int turn = 0; turn < NS_COUNT(order); turn++) {
        ns_split_id needy = order[turn];
        if (images[needy] > 0 || (needy != NS_TRAIN && !d->scenes->store->carved[needy]))
            continue;
        int donor = -1;
        for (int other = 0; other < NS_COUNT(order); other++) {
            int64_t has = images[order[other]];
            if (has > (other < turn) && (donor < 0 || has > images[donor]))
                donor = (int)order[other];
        }
        card *given = NULL;
        for (int32_t i = 0; i < d->count; i++) {
            card *c = &d->cards[i];
            if (useful[i] && (int)c->split == donor && (!given || c->draw < given->draw))
                given = c;
        }
        if (given) {
            images[given->split]--;
            images[given->split = needy]++;
        }
    }
    free(useful);
}

static void gather_duplicates(dealer *d)
{
    int32_t *leaders = find_leaders(d);
    fill_splits(d, leaders);
    for (int32_t i = 0; i < d->count; i++) {
        if (is_pooled(d, &d->cards[i]))
            d->cards[i].split = d->cards[leaders[d->duplicates.first[i]]].split;
    }
    free(leaders);
}

/* Leaves out the scenes of a split whose image one of the rival splits shows. */
static void drop_overlap(dealer *d, ns_split_id split, unsigned rivals)
{
    int32_t *shown = NS_NEW(int32_t, d->count); /* by image: 1 + a rival's scene */
    for (int32_t i = d->count - 1; i >= 0; i--) {
        if (rivals >> d->cards[i].split & 1 && !d->cards[i].dropped)
            shown[d->duplicates.first[i]] = 1 + i;
    }
    for (int32_t i = 0; i < d->count; i++) {
        int32_t rival = shown[d->duplicates.first[i]] - 1;
        if (d->cards[i].split != split || d->cards[i].dropped || rival < 0)
            continue;
        d->cards[i].dropped = NS_FOUND_OVERLAP;
        ns_diagnostics_add(&d->scenes->store->diagnostics, NS_FOUND_OVERLAP, &(ns_place){0},
                           "%s image %s is %s image %s", ns_split_names[split], scene_of(d, i).id,
                           ns_split_names[d->cards[rival].split], scene_of(d, rival).id);
    }
    free(shown);
}

/* The fingerprint stays the store's as long as training and validation do, since checkpoints of
 * the first edition hold that. */
static void mark_changes(const dealer *d)
{
    uint64_t *fingerprint = &d->scenes->fingerprint;
    for (int32_t i = 0; i < d->count; i++) {
        const card *c = &d->cards[i];
        if (c->split != c->home || (c->dropped && c->split != NS_TEST))
            *fingerprint =
                ns_subkey(ns_subkey(*fingerprint, (uint64_t)i), c->dropped ? NS_SPLITS : c->split);
    }
}

static void add_scene(const dealer *d, int32_t number, int64_t *offsets, ns_scenes *dealt,
                      ns_scene_tally *tally)
{
    const card *c = &d->cards[number];
    int64_t place = dealt->counts[c->split] + dealt->unseen[c->split];
    offsets[place] = d->scenes->store->offsets[c->home][c->index];
    if (c->dropped) {
        dealt->unseen[c->split]++;
        return;
    }
    dealt->contents[c->split][dealt->counts[c->split]++] = d->duplicates.contents[number];
    ns_scene scene = scene_of(d, number);
    ns_tally_scene(tally, &scene);
    if (d->scans)
        dealt->pixels[c->split] = ns_subkey(
            ns_subkey(dealt->pixels[c->split], d->scans[number].image), d->scans[number].mask);
}

static void deal(const dealer *d)
{
    struct ns_scene_store *store = d->scenes->store;
    ns_scenes dealt = *d->scenes;
    for (ns_split_id split = NS_TRAIN; split <= NS_TEST; split++) {
        ns_scene_tally *tally = memset(&store->tallies[split], 0, sizeof *tally);
        store->dealt[split] = NS_NEW(int64_t, d->count);
        dealt.contents[split] = NS_NEW(uint64_t, d->count);
        dealt.counts[split] = 0;
        for (int32_t i = 0; i < d->count; i++) {
            if (d->cards[i].split == split && !d->cards[i].dropped)
                add_scene(d, i, store->dealt[split], &dealt, tally);
        }
        for (int32_t i = 0; i < d->count; i++) {
            const card *c = &d->cards[i];
            if (c->split != split || !c->dropped)
                continue;
            tally->dropped[c->dropped - NS_FIRST_DROP]++;
            if (split != NS_TRAIN && c->dropped != NS_FOUND_OVERLAP)
                add_scene(d, i, store->dealt[split], &dealt, tally);
        }
    }
    for (ns_split_id split = NS_TRAIN; split <= NS_TEST; split++)
        store->offsets[split] = store->dealt[split];
    *d->scenes = dealt;
}

/* From the training images, unless only others have 16 bits. */
static ns_sample_levels measure_levels(const dealer *d)
{
    ns_sample_range *ranges = NS_NEW(ns_sample_range, d->count);
    ns_sample_levels levels = {0};
    for (ns_split_id split = NS_TRAIN; split <= NS_TEST && levels.white == 0; split++) {
        int32_t count = 0;
        for (int32_t i = 0; i < d->count; i++) {
            if (d->cards[i].split == split && !d->cards[i].dropped)
                ranges[count++] = d->scans[i].range;
        }
        levels = ns_levels_from(ranges, count);
    }
    free(ranges);
    return levels;
}

static ns_status hold_out(dealer *d, ns_comm *host, ns_error *err)
{
    const ns_scene_settings *settings = d->settings;
    make_cards(d);
    if (settings->uses_images) {
        d->scans = ns_scan_scenes(d->scenes, settings, host);
        NS_TRY(judge_images(d, host, err));
    }
    d->duplicates = ns_find_duplicates(d->scenes, d->scans);
    ns_overlap overlap = settings->overlap;
    if (overlap == NS_OVERLAP_SPLIT)
        gather_duplicates(d);
    unsigned pool = 1U << NS_TRAIN | (unsigned)d->scenes->store->carved[NS_VALIDATION]
                                         << NS_VALIDATION;
    if (overlap != NS_OVERLAP_KEEP)
        drop_overlap(d, NS_TEST, pool);
    if (overlap == NS_OVERLAP_SPLIT)
        drop_overlap(d, NS_VALIDATION, 1U << NS_TRAIN | 1U << NS_TEST);
    mark_changes(d);
    deal(d);
    if (d->scans)
        d->scenes->levels = measure_levels(d);
    if (d->scenes->counts[NS_TRAIN] > 0)
        return NS_OK;
    if (d->scenes->store->diagnostics.counts[NS_FOUND_BAD_IMAGE] > 0)
        return ns_config_fail(settings->config, "data.skip_bad_pictures", err,
                              "no image is left for training");
    return ns_config_fail(settings->config, "data.test_share", err,
                          "no image is left for training; see also data.validation_share");
}

ns_status ns_scenes_hold_out(ns_scenes *scenes, const ns_scene_settings *settings, ns_comm *host,
                             ns_error *err)
{
    dealer d = {.scenes = scenes, .settings = settings};
    ns_status status = hold_out(&d, host, err);
    free(d.cards);
    free(d.scans);
    free(d.duplicates.first);
    free(d.duplicates.contents);
    return status;
}
