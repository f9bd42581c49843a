#include "data/manifest/manifest_splits.h"

#include "core/memory.h"
#include "data/content.h"
#include "data/manifest/manifest_hold_out.h"

typedef struct {
    const ns_manifest_set *set;
    const ns_image_facts *facts;
    ns_dataset *dataset;
    ns_selection *selection;
    bool held_out[NS_SPLITS]; /* from the training manifest */
    /* [examples] of each manifest: where it goes, and an ns_drop_cause or NS_KEPT */
    uint8_t *split_of[NS_SPLITS], *drop_causes[NS_SPLITS];
    int32_t *number[NS_SPLITS]; /* [indexed images] in the split, from 1; or 0 */
    int32_t *label_cells;       /* [indexed images] its `image` cell among the concept labels */
    ns_interner contents[NS_VALIDATION + 1];
} builder;

/* The manifest that a split's examples come from. */
static ns_split_id source_of(const builder *b, ns_split_id id)
{
    return b->held_out[id] ? NS_TRAIN : id;
}

static int32_t number_in(const builder *b, ns_split_id id, int32_t image)
{
    return b->number[id][image] - 1;
}

static void note_content(ns_interner *contents, const builder *b, int32_t image)
{
    if (b->facts && b->facts[image].content != NS_ANONYMOUS)
        ns_intern(contents, &(int64_t){(int64_t)b->facts[image].content}, 1);
}

static bool shows_one_of(const ns_interner *contents, const builder *b, const ns_manifest *m,
                         int32_t example)
{
    for (int object = 0; b->facts && object < ns_manifest_size(m, example); object++) {
        uint64_t content = b->facts[ns_manifest_object(m, example, object)->image].content;
        if (ns_intern_find(contents, &(int64_t){(int64_t)content}, 1) >= 0)
            return true;
    }
    return false;
}

/* The image's number in the split, which gets it if it lacks it. */
static int32_t include_image(builder *b, ns_split_id id, int32_t image)
{
    if (b->number[id][image] == 0) {
        ns_selection *selection = b->selection;
        NS_GROW(selection->images[id], selection->counts[id]);
        selection->images[id][selection->counts[id]++] = image;
        b->dataset->splits[id].images.count = b->number[id][image] = selection->counts[id];
        if (id <= NS_VALIDATION)
            note_content(&b->contents[id], b, image);
    }
    return b->number[id][image] - 1;
}

static void add_source(ns_example_origin **sources, int64_t count, const ns_manifest *m,
                       int32_t example)
{
    NS_GROW(*sources, count);
    ns_example_origin *own = *sources + count;
    own->id = ns_format("%s", ns_manifest_id(m, example));
    own->label = ns_format("%s", ns_manifest_label_cell(m, example, 0, &own->row));
}

static void add_example(builder *b, ns_split_id id, const ns_manifest *m, int32_t example,
                        const int32_t *label)
{
    ns_split *split = &b->dataset->splits[id];
    int objects = b->set->knowledge->vocabulary.objects,
        label_size = b->set->knowledge->diagram.label_size;
    size_t label_bytes = (size_t)label_size * sizeof *label;
    int64_t at = split->examples++;
    add_source(&split->example_origins, at, m, example);
    split->labels = ns_grow(split->labels, at, label_bytes);
    split->image_of = ns_grow(split->image_of, at, (size_t)objects * sizeof(int32_t));
    memcpy(split->labels + at * label_size, label, label_bytes);
    for (int object = 0; object < objects; object++)
        split->image_of[at * objects + object] =
            object < ns_manifest_size(m, example)
                ? include_image(b, id, ns_manifest_object(m, example, object)->image)
                : NS_PADDING;
}

static bool shows_bad_image(const builder *b, const ns_manifest *m, int32_t example)
{
    bool bad = false;
    for (int object = 0; b->facts && object < ns_manifest_size(m, example); object++)
        bad |= !b->facts[ns_manifest_object(m, example, object)->image].is_sound;
    return bad;
}

static ns_status assign_examples(builder *b, ns_split_id id, ns_error *err)
{
    const ns_manifest *m = &b->set->manifests[id];
    uint8_t *drop_causes = b->drop_causes[id] =
        ns_duplicate(b->set->drop_causes[id], m->examples, 1);
    bool any = false;
    for (int32_t example = 0; example < m->examples; example++) {
        if (drop_causes[example] == NS_KEPT && shows_bad_image(b, m, example))
            drop_causes[example] = NS_BAD_IMAGE;
        any |= drop_causes[example] == NS_KEPT;
    }
    if (!any)
        return ns_fail(err, NS_BAD_INPUT, "%s: every example shows a bad picture", m->path);
    b->dataset->splits[id].dropped[NS_WITHOUT_OBJECTS] = m->without_objects;
    uint8_t *split_of = b->split_of[id] =
        memset(NS_NEW(uint8_t, m->examples), (int)id, (size_t)m->examples);
    if (id != NS_TRAIN)
        return NS_OK;
    NS_TRY(ns_manifest_hold_out(b->set, b->facts, drop_causes, b->held_out, split_of, err));
    for (int32_t example = 0; example < m->examples; example++) {
        if (split_of[example] == NS_BETWEEN_SPLITS) {
            split_of[example] = NS_TRAIN;
            drop_causes[example] = NS_SPANS_SPLITS;
        }
    }
    return NS_OK;
}

/* Validation has chosen the model, so it counts too, unless the user gave one file for both. */
static bool shows_seen_image(const builder *b, ns_split_id id, const ns_manifest *m,
                             int32_t example)
{
    const char *validation = b->set->manifests[NS_VALIDATION].path;
    bool apart =
        id > NS_VALIDATION && (b->held_out[NS_VALIDATION] || strcmp(validation, m->path) != 0);
    return shows_one_of(&b->contents[NS_TRAIN], b, m, example) ||
           (apart && shows_one_of(&b->contents[NS_VALIDATION], b, m, example));
}

static void fill_split(builder *b, ns_split_id id)
{
    ns_split_id source = source_of(b, id);
    const ns_manifest *m = &b->set->manifests[source];
    ns_split *split = &b->dataset->splits[id];
    int64_t label_size = b->set->knowledge->diagram.label_size;
    bool drops = ns_drops_overlap(b->set->settings->overlap, id);
    for (int32_t example = 0; example < m->examples; example++) {
        if (b->split_of[source][example] != id)
            continue;
        int cause = b->drop_causes[source][example];
        bool seen = cause == NS_KEPT && id != NS_TRAIN && shows_seen_image(b, id, m, example);
        if (cause == NS_UNSATISFIABLE)
            add_source(&split->unsatisfiable, split->dropped[cause], m, example);
        if (cause != NS_KEPT || (seen && drops)) {
            split->dropped[seen ? NS_OVERLAPPING : cause]++;
            continue;
        }
        split->seen += seen;
        add_example(b, id, m, example, b->set->labels[source] + example * label_size);
    }
}

/* [images] the first split from test on that shows each, or NS_TRAIN. */
static uint8_t *find_scored(const builder *b)
{
    uint8_t *scored = NS_NEW(uint8_t, b->selection->image_index.regions.count);
    for (int id = NS_SPLITS - 1; id >= NS_TEST; id--) {
        ns_split_id source = source_of(b, id);
        const ns_manifest *m = &b->set->manifests[source];
        for (int32_t at = 0; at < m->count; at++) {
            const ns_object *o = &m->objects[at];
            if (b->split_of[source][o->example] == id &&
                b->drop_causes[source][o->example] == NS_KEPT)
                scored[o->image] = (uint8_t)id;
        }
    }
    return scored;
}

/* Validation gives way to concept labels of its images, unless it would lose over half of its
 * examples. Then it keeps them, and this gives their contents. */
static ns_interner find_spared(const builder *b)
{
    ns_split_id source = source_of(b, NS_VALIDATION);
    const ns_manifest *m = &b->set->manifests[source];
    ns_interner labelled = {0}, spared = {0};
    for (int32_t at = 0; at < b->set->labelled_count; at++)
        note_content(&labelled, b, b->set->labelled[at].image);
    int32_t examples = 0, lost = 0;
    for (int32_t example = 0; example < m->examples; example++) {
        if (b->split_of[source][example] != NS_VALIDATION ||
            b->drop_causes[source][example] != NS_KEPT ||
            shows_one_of(&b->contents[NS_TRAIN], b, m, example))
            continue;
        examples++;
        lost += shows_one_of(&labelled, b, m, example);
        for (int object = 0; object < ns_manifest_size(m, example); object++)
            note_content(&spared, b, ns_manifest_object(m, example, object)->image);
    }
    if (2 * lost <= examples || !ns_drops_overlap(b->set->settings->overlap, NS_VALIDATION))
        ns_interner_free(&spared);
    ns_interner_free(&labelled);
    return spared;
}

static ns_status include_labelled(builder *b, const uint8_t *scored, const ns_interner *spared,
                                  ns_error *err)
{
    const ns_manifest_set *set = b->set;
    for (const ns_labelled_row *l = set->labelled; l < set->labelled + set->labelled_count; l++) {
        if (number_in(b, NS_TRAIN, l->image) < 0 && scored[l->image] != NS_TRAIN)
            return ns_row_fail(
                set->settings->concept_labels, l->row, err,
                "%.300s belongs to the %s split, whose concepts training must not see; "
                "label a training picture instead%s",
                ns_numbered_text(&set->image_index->cells, l->cell),
                ns_split_names[scored[l->image]],
                source_of(b, scored[l->image]) == NS_TRAIN ? ", or give a test split of your own"
                                                           : "");
        if (b->facts &&
            ns_intern_find(spared, &(int64_t){(int64_t)b->facts[l->image].content}, 1) >= 0)
            b->dataset->splits[NS_TRAIN].dropped[NS_VALIDATION_LABELS] +=
                b->label_cells[l->image] == NS_UNKNOWN;
        else if (!b->facts || b->facts[l->image].is_sound)
            include_image(b, NS_TRAIN, l->image);
        b->label_cells[l->image] = l->cell;
    }
    return NS_OK;
}

static ns_status add_concept_labels(builder *b, ns_error *err)
{
    if (b->set->labelled_count == 0)
        return NS_OK;
    uint8_t *scored = find_scored(b);
    ns_interner spared = find_spared(b);
    memset(b->label_cells, NS_UNKNOWN,
           (size_t)b->selection->image_index.regions.count * sizeof *b->label_cells);
    ns_status status = include_labelled(b, scored, &spared, err);
    ns_interner_free(&spared);
    free(scored);
    NS_TRY(status);
    int64_t concepts = b->set->knowledge->vocabulary.concepts,
            count = b->selection->counts[NS_TRAIN];
    int32_t *given = b->dataset->splits[NS_TRAIN].given = NS_NEW(int32_t, count * concepts);
    for (int64_t at = 0; at < count * concepts; at++)
        given[at] =
            b->set->given[b->selection->images[NS_TRAIN][at / concepts] * concepts + at % concepts];
    return NS_OK;
}

static void note_origins(builder *b, ns_split_id id)
{
    const ns_manifest *m = &b->set->manifests[source_of(b, id)];
    ns_split *split = &b->dataset->splits[id];
    int32_t count = b->selection->counts[id];
    split->file = ns_format("%s", m->path);
    split->places = m->count;
    split->place = NS_NEW(int32_t, count);
    split->contents = NS_NEW(uint64_t, count);
    split->origins = NS_NEW(ns_image_origin, count);
    for (int32_t number = 0; number < count; number++)
        split->place[number] = NS_UNKNOWN;
    for (int32_t at = m->count - 1; at >= 0; at--) {
        int32_t number = number_in(b, id, m->objects[at].image);
        if (number >= 0)
            split->place[number] = at;
    }
    for (int32_t number = 0; number < count; number++) {
        int32_t place = split->place[number];
        int32_t image = b->selection->images[id][number];
        split->origins[number] =
            ns_image_index_origin(&b->selection->image_index, image,
                                  place >= 0 ? m->objects[place].cell : b->label_cells[image]);
        split->contents[number] = b->facts ? b->facts[image].content : NS_ANONYMOUS;
    }
}

/* NULL if none of the split's images has a true concept. */
static int32_t *gather_truth(const builder *b, ns_split_id id)
{
    int concepts = b->set->knowledge->vocabulary.concepts;
    int32_t count = b->set->truth.count > 0 ? b->selection->counts[id] : 0;
    int32_t *truth = NS_NEW(int32_t, (int64_t)count * concepts), *to = truth;
    bool any = false;
    for (int32_t number = 0; number < count; number++) {
        int64_t image = b->selection->images[id][number];
        for (int concept = 0; concept < concepts; concept ++, to++) {
            *to = image < b->set->truth.count ? b->set->truth.values[image * concepts + concept]
                                              : NS_UNKNOWN;
            any |= *to != NS_UNKNOWN;
        }
    }
    if (any)
        return truth;
    free(truth);
    return NULL;
}

/* Whether every example of data.validation shows an image of the training manifest. */
static bool validation_is_all_seen(const builder *b)
{
    const ns_manifest *train = &b->set->manifests[NS_TRAIN], *m = &b->set->manifests[NS_VALIDATION];
    if (!b->facts || !ns_drops_overlap(b->set->settings->overlap, NS_VALIDATION))
        return false;
    ns_interner contents = {0};
    for (const ns_object *o = train->objects; o < train->objects + train->count; o++)
        note_content(&contents, b, o->image);
    bool all = true;
    for (int32_t example = 0; all && example < m->examples; example++)
        all = shows_one_of(&contents, b, m, example);
    ns_interner_free(&contents);
    return all;
}

static void choose_sources(builder *b)
{
    const ns_manifest *validation = &b->set->manifests[NS_VALIDATION];
    b->held_out[NS_TEST] = !b->set->manifests[NS_TEST].path;
    b->held_out[NS_VALIDATION] = !validation->path || validation_is_all_seen(b);
    if (b->held_out[NS_VALIDATION])
        b->dataset->splits[NS_VALIDATION].dropped[NS_OVERLAPPING] = validation->examples;
}

static ns_status build(builder *b, ns_error *err)
{
    choose_sources(b);
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        if (b->set->manifests[id].path)
            NS_TRY(assign_examples(b, id, err));
    }
    fill_split(b, NS_TRAIN);
    NS_TRY(add_concept_labels(b, err));
    for (ns_split_id id = NS_VALIDATION; id < NS_SPLITS; id++)
        fill_split(b, id);
    if (b->dataset->splits[NS_VALIDATION].examples == 0)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: every validation example shows a picture that training has",
                       b->set->manifests[source_of(b, NS_VALIDATION)].path);
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        if (b->selection->counts[id] == 0)
            continue;
        if (b->set->settings->format != NS_FACADES_FORMAT)
            note_origins(b, id);
        b->dataset->truth[id] = gather_truth(b, id);
    }
    return NS_OK;
}

ns_status ns_manifest_splits(ns_dataset *dataset, ns_selection *selection,
                             const ns_manifest_set *set, const ns_image_facts *facts, ns_error *err)
{
    *dataset = (ns_dataset){0};
    int32_t images = selection->image_index.regions.count;
    builder b = {set, facts, dataset, selection, .label_cells = NS_NEW(int32_t, images)};
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++)
        b.number[id] = NS_NEW(int32_t, images);
    ns_status status = build(&b, err);
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        free(b.split_of[id]);
        free(b.drop_causes[id]);
        free(b.number[id]);
    }
    ns_interner_free(&b.contents[NS_TRAIN]);
    ns_interner_free(&b.contents[NS_VALIDATION]);
    free(b.label_cells);
    return status;
}

ns_status ns_manifest_splits_without_images(ns_dataset *dataset, ns_selection *selection,
                                            const ns_dataset_settings *settings,
                                            const ns_knowledge *knowledge, ns_error *err)
{
    *dataset = (ns_dataset){0};
    *selection = (ns_selection){0};
    ns_manifest_set set;
    ns_status status =
        ns_manifest_set_read(&set, &selection->image_index, settings, knowledge, err);
    if (status == NS_OK)
        status = ns_manifest_splits(dataset, selection, &set, NULL, err);
    ns_manifest_set_free(&set);
    return status;
}

void ns_selection_free(ns_selection *selection)
{
    ns_image_index_free(&selection->image_index);
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++)
        free(selection->images[id]);
    *selection = (ns_selection){0};
}
