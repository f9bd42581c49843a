#include "data/manifest/manifest_hold_out.h"

#include <math.h>

#include "core/memory.h"
#include "core/random.h"
#include "data/content.h"

#define SPLIT_KEY 0x73706c6974 /* results depend on it */
/* With fewer, holding out a pool's images would leave training without some values. */
#define FEWEST_OF_A_VALUE 5
/* Vectors of no more kinds than that are symbols, if each is shown so often on average. */
#define FEWEST_REPEATS 5
#define KEEP_HINT "; data.overlap = \"keep\" scores on pictures that training has seen"

int32_t ns_find_symbols(const ns_manifest_set *set, ns_image_facts *facts)
{
    const ns_manifest *m = &set->manifests[NS_TRAIN];
    const ns_vocabulary *vocabulary = &set->knowledge->vocabulary;
    int32_t most = NS_MIN(m->count / FEWEST_REPEATS,
                          FEWEST_OF_A_VALUE * ns_first_value(vocabulary, vocabulary->concepts));
    ns_interner distinct = {0};
    for (int32_t at = 0; at < m->count && distinct.count <= most; at++) {
        const ns_image_facts *own = &facts[m->objects[at].image];
        if (own->is_vector && own->content != NS_ANONYMOUS)
            ns_intern(&distinct, &(int64_t){(int64_t)own->content}, 1);
    }
    int32_t symbols = distinct.count <= most ? distinct.count : 0;
    for (int32_t image = 0; symbols > 0 && image < set->image_index->regions.count; image++) {
        if (ns_intern_find(&distinct, &(int64_t){(int64_t)facts[image].content}, 1) >= 0)
            facts[image].content = NS_ANONYMOUS;
    }
    ns_interner_free(&distinct);
    return symbols;
}

/* NumPy and spreadsheets write the id 12 as 1.2e+01. */
static uint64_t hash_id(const char *id, bool by_value)
{
    char *end = "", whole[32];
    double value = by_value && strchr(id, '+') ? strtod(id, &end) : NAN;
    if (value >= 0 && value < 1e15 && value == floor(value) && !*end) {
        snprintf(whole, sizeof whole, "%.0f", value);
        id = whole;
    }
    return ns_hash(SPLIT_KEY, id, strlen(id));
}

/* Without the column `example`, the parts of a file have its name as their id. The boxes of an
 * image stay together, unless it is a contact sheet. */
static double *draw_for_examples(const ns_manifest_set *set)
{
    const ns_manifest *m = &set->manifests[NS_TRAIN];
    bool by_part = m->ids.keys.count == 0 && set->settings->split_rows;
    int32_t *parts = NS_NEW(int32_t, set->image_index->files.keys.count);
    for (int32_t at = 0; by_part && at < m->count; at++)
        parts[ns_image_index_region(set->image_index, m->objects[at].image).file]++;
    double *draws = NS_NEW(double, m->examples);
    for (int32_t example = 0; example < m->examples; example++) {
        uint64_t key =
            hash_id(ns_manifest_id(m, example), set->settings->overlap == NS_OVERLAP_SPLIT);
        ns_image_region part =
            ns_image_index_region(set->image_index, ns_manifest_object(m, example, 0)->image);
        if (by_part && part.row != NS_UNKNOWN)
            key = ns_subkey(key, (uint64_t)part.row);
        else if (by_part && part.box[0] != part.box[2] && parts[part.file] > m->count / 10)
            key = ns_hash(key, part.box, sizeof part.box);
        draws[example] = (double)(key >> 11) * 0x1p-53;
    }
    free(parts);
    return draws;
}

/* Numbers the contents that the examples show; without facts they show none. */
static void list_contents(const ns_manifest *m, const ns_image_facts *facts, ns_interner *contents,
                          int32_t *begin, int32_t *shown)
{
    int32_t *last_user = NS_NEW(int32_t, m->count); /* from 1 */
    for (int32_t example = 0, end = 0; facts && example < m->examples; begin[++example] = end) {
        for (int object = 0; object < ns_manifest_size(m, example); object++) {
            int64_t content = (int64_t)facts[ns_manifest_object(m, example, object)->image].content;
            int32_t number =
                content == NS_ANONYMOUS ? NS_UNKNOWN : ns_intern(contents, &content, 1);
            if (number != NS_UNKNOWN && last_user[number] <= example) {
                last_user[number] = example + 1;
                shown[end++] = number;
            }
        }
    }
    free(last_user);
}

static bool *pin_labelled(const ns_manifest_set *set, const ns_image_facts *facts,
                          const ns_interner *contents)
{
    bool *pinned = NS_NEW(bool, contents->count);
    for (int32_t at = 0; facts && at < set->labelled_count; at++) {
        int64_t content = (int64_t)facts[set->labelled[at].image].content;
        int32_t number = ns_intern_find(contents, &content, 1);
        if (number >= 0)
            pinned[number] = true;
    }
    return pinned;
}

static ns_status check_outcome(const ns_manifest_set *set, const ns_pool *pool,
                               const uint8_t *split, int32_t divided, ns_error *err)
{
    const char *path = set->manifests[NS_TRAIN].path;
    const ns_vocabulary *vocabulary = &set->knowledge->vocabulary;
    int32_t counts[NS_BETWEEN_SPLITS + 1] = {0}, kept = 0, values = 0;
    for (int32_t example = 0; example < pool->examples; example++) {
        counts[split[example]] += !pool->skipped[example];
        kept += !pool->skipped[example];
    }
    for (int c = 0; c < vocabulary->concepts; c++)
        values = NS_MAX(values, vocabulary->sizes[c]);
    bool lacks = counts[NS_TRAIN] == 0;
    for (ns_split_id id = NS_VALIDATION; id <= NS_TEST; id++)
        lacks |= pool->shares[id] > 0 && counts[id] == 0;
    if (divided > 0 && pool->images < FEWEST_OF_A_VALUE * values && pool->images < kept)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: its %d examples show only %s, too few to hold any out" KEEP_HINT, path,
                       kept, ns_plural(pool->images, "distinct picture").text);
    double due = kept * (1 - pool->shares[NS_VALIDATION] - pool->shares[NS_TEST]);
    if (divided > 0 && (lacks || counts[NS_TRAIN] < due / 4))
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: its %d examples share so many pictures that holding some out leaves %d "
                       "for training; give data.validation and data.test with pictures of their "
                       "own" KEEP_HINT,
                       path, kept, counts[NS_TRAIN]);
    if (lacks && pool->shares[NS_VALIDATION] > 0 && set->manifests[NS_VALIDATION].path)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: training has a picture of every validation example, and too few "
                       "examples to hold others out" KEEP_HINT,
                       set->manifests[NS_VALIDATION].path);
    if (lacks)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: of its %s, none is left for training once validation and test are held "
                       "out; add more, lower data.validation_share and data.test_share, or give "
                       "data.validation and data.test",
                       path, ns_plural(kept, "example").text);
    return NS_OK;
}

ns_status ns_manifest_hold_out(const ns_manifest_set *set, const ns_image_facts *facts,
                               const uint8_t *drop_causes, const bool wanted[NS_SPLITS],
                               uint8_t *split, ns_error *err)
{
    const ns_manifest *m = &set->manifests[NS_TRAIN];
    ns_pool pool = {.examples = m->examples};
    if (wanted[NS_VALIDATION])
        pool.shares[NS_VALIDATION] = set->settings->validation_share;
    if (wanted[NS_TEST])
        pool.shares[NS_TEST] = set->settings->test_share;
    if (set->settings->overlap != NS_OVERLAP_SPLIT ||
        pool.shares[NS_VALIDATION] + pool.shares[NS_TEST] == 0)
        facts = NULL;
    int32_t *begin = NS_NEW(int32_t, m->examples + 1), *shown = NS_NEW(int32_t, m->count);
    ns_interner contents = {0};
    list_contents(m, facts, &contents, begin, shown);
    bool *skipped = NS_NEW(bool, m->examples), *pinned = pin_labelled(set, facts, &contents);
    for (int32_t example = 0; example < m->examples; example++)
        skipped[example] = drop_causes[example] != NS_KEPT;
    double *draws = draw_for_examples(set);
    pool.images = contents.count;
    pool.begin = begin;
    pool.shown = shown;
    pool.draws = draws;
    pool.skipped = skipped;
    pool.pinned = pinned;
    ns_status status = check_outcome(set, &pool, split, ns_hold_out(&pool, split), err);
    ns_interner_free(&contents);
    free(begin);
    free(shown);
    free(draws);
    free(skipped);
    free(pinned);
    return status;
}
