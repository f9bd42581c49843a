#include "data/manifest_splits.h"

#include "core/file.h"
#include "core/log.h"
#include "core/memory.h"
#include "data/concept_labels.h"
#include "data/element_lists.h"
#include "data/format.h"
#include "data/manifest.h"
#include "data/voc_folder.h"

#define SPLIT_KEY 0x73706c6974 /* results depend on it */

typedef struct {
    const ns_config *config;
    const ns_knowledge *knowledge;
    ns_dataset *dataset;
    ns_selection *selection;
    ns_manifest manifests[NS_SPLITS]; /* without a path where the config names none */
    ns_concept_table truth;
    int32_t named_files;         /* those of the catalogue that the manifests name */
    bool *whole;                 /* [named_files] a manifest shows it without a box */
    int32_t *number[NS_SPLITS];  /* [catalogue's pictures] in the split, from 1; or 0 */
    int32_t numbered[NS_SPLITS]; /* their lengths */
    ns_text_map label_cells;     /* a training picture as scope, to its `image` cell */
} builder;

static const ns_manifest *manifest_of(const builder *b, ns_split_id id)
{
    return &b->manifests[b->manifests[id].path || id >= NS_OOD1 ? id : NS_TRAIN];
}

static int32_t number_in(const builder *b, ns_split_id id, int32_t picture)
{
    return picture < b->numbered[id] ? b->number[id][picture] - 1 : NS_UNKNOWN;
}

/* The picture's number in the split, which gets it if it lacks it. */
static int32_t include_picture(builder *b, ns_split_id id, int32_t picture)
{
    for (; b->numbered[id] <= picture; b->numbered[id]++) {
        NS_GROW(b->number[id], b->numbered[id]);
        b->number[id][b->numbered[id]] = 0;
    }
    if (b->number[id][picture] == 0) {
        ns_selection *selection = b->selection;
        NS_GROW(selection->pictures[id], selection->counts[id]);
        selection->pictures[id][selection->counts[id]++] = picture;
        b->dataset->splits[id].pictures.count = b->number[id][picture] = selection->counts[id];
    }
    return b->number[id][picture] - 1;
}

static void add_example(builder *b, ns_split_id id, const ns_manifest *m, int32_t example,
                        const int32_t *label)
{
    ns_split *split = &b->dataset->splits[id];
    int objects = b->knowledge->vocabulary.objects, label_size = b->knowledge->diagram.label_size;
    size_t label_bytes = (size_t)label_size * sizeof *label;
    int64_t at = split->examples++;
    split->labels = ns_grow(split->labels, at, label_bytes);
    split->picture_of = ns_grow(split->picture_of, at, (size_t)objects * sizeof(int32_t));
    memcpy(split->labels + at * label_size, label, label_bytes);
    for (int object = 0; object < objects; object++)
        split->picture_of[at * objects + object] =
            object < ns_manifest_size(m, example)
                ? include_picture(b, id, ns_manifest_object(m, example, object)->picture)
                : NS_PADDING;
}

/* What is known of a manifest's examples before they are dealt. */
typedef struct {
    int32_t *labels; /* [examples][label_size] */
    bool *skipped;
    bool *breaks_rules; /* its true concepts do, and it is skipped for that */
    uint8_t *split;
} verdicts;

static ns_status refuse_label(const ns_manifest *m, int32_t example, ns_error *err)
{
    int32_t row;
    const char *cell = ns_manifest_label_cell(m, example, 0, &row);
    ns_error_set(err,
                 "example %.80s has the label \"%.80s\", which no assignment satisfies; "
                 "data.skip_unsatisfiable = true leaves such examples out",
                 ns_manifest_id(m, example), cell);
    return ns_manifest_blame(m, example, row, err);
}

/* The diagram is walked once for each distinct label. */
static ns_status read_labels(const builder *b, const ns_manifest *m, verdicts *v, ns_error *err)
{
    int label_size = b->knowledge->diagram.label_size, words = (label_size + 1) / 2;
    bool skips = ns_config_bool(b->config, "data.skip_unsatisfiable");
    bool *satisfiable = NS_NEW(bool, m->examples);
    int64_t *tuple = NS_NEW(int64_t, words);
    ns_interner seen = {0};
    ns_status status = NS_OK;
    for (int32_t example = 0; status == NS_OK && example < m->examples; example++) {
        int32_t *label = v->labels + (int64_t)example * label_size;
        if ((status = ns_manifest_label(m, example, label, err)) != NS_OK)
            break;
        memcpy(tuple, label, (size_t)label_size * sizeof *label);
        int32_t known = seen.count, kind = ns_intern(&seen, tuple, words);
        if (kind == known)
            satisfiable[kind] = ns_knowledge_satisfiable(b->knowledge, label);
        v->skipped[example] = !satisfiable[kind];
        if (v->skipped[example] && !skips)
            status = refuse_label(m, example, err);
    }
    ns_interner_free(&seen);
    free(tuple);
    free(satisfiable);
    return status;
}

/* False if a true concept is missing. */
static bool true_assignment(const builder *b, const ns_manifest *m, int32_t example,
                            int32_t *assignment)
{
    int64_t concepts = b->knowledge->vocabulary.concepts;
    memset(assignment, 0, (size_t)b->knowledge->diagram.slots * sizeof *assignment);
    for (int slot = 0; slot < ns_manifest_size(m, example) * concepts; slot++) {
        int32_t picture = ns_manifest_object(m, example, (int)(slot / concepts))->picture;
        assignment[slot] = picture < b->truth.count
                               ? b->truth.values[picture * concepts + slot % concepts]
                               : NS_UNKNOWN;
        if (assignment[slot] == NS_UNKNOWN)
            return false;
    }
    return true;
}

static ns_status skip_nonconforming(const builder *b, const ns_manifest *m, verdicts *v,
                                    ns_error *err)
{
    const ns_diagram *diagram = &b->knowledge->diagram;
    int32_t *assignment = NS_NEW(int32_t, diagram->slots), judged = 0, broken = 0;
    for (int64_t example = 0; example < m->examples; example++) {
        if (v->skipped[example] || !true_assignment(b, m, (int32_t)example, assignment))
            continue;
        v->skipped[example] = v->breaks_rules[example] =
            !ns_diagram_holds(diagram, assignment, v->labels + example * diagram->label_size);
        judged++;
        broken += v->breaks_rules[example];
    }
    free(assignment);
    if (broken == m->examples)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: the true concepts of every example break the rules, "
                       "and data.skip_nonconforming leaves those out",
                       m->path);
    ns_log("%s: of %s with true concepts, %d break the rules and are left out", m->path,
           ns_plural(judged, "example").text, broken);
    return NS_OK;
}

/* Without the column `example`, all rows of a matrix have its file's name as their id. */
static double lot_of(const builder *b, const ns_manifest *m, int32_t example)
{
    const char *id = ns_manifest_id(m, example);
    uint64_t key = ns_hash(SPLIT_KEY, id, strlen(id));
    int32_t row = ns_catalogue_cutout(m->catalogue, ns_manifest_object(m, example, 0)->picture).row;
    if (m->ids.keys.count == 0 && row != NS_UNKNOWN && ns_config_bool(b->config, "data.split_rows"))
        key = ns_subkey(key, (uint64_t)row);
    return (double)(key >> 11) * 0x1p-53;
}

/* Test takes the lowest lots and validation the highest, so neither share moves the other split.
 * Where chance gives it nothing, a split takes the training example that came closest. */
static void hold_out(const builder *b, const ns_manifest *m, ns_split_id id, verdicts *v)
{
    const char *key = id == NS_TEST ? "data.test_share" : "data.validation_share";
    double share = ns_config_real(b->config, key), closest_lot = INFINITY;
    int32_t closest = NS_UNKNOWN, taken = 0;
    for (int32_t example = 0; share > 0 && example < m->examples; example++) {
        if (v->split[example] != NS_TRAIN)
            continue;
        double lot = id == NS_TEST ? lot_of(b, m, example) : 1 - lot_of(b, m, example);
        if (lot < share) {
            v->split[example] = (uint8_t)id;
            taken += !v->skipped[example];
        } else if (lot < closest_lot && !v->skipped[example]) {
            closest_lot = lot;
            closest = example;
        }
    }
    if (taken == 0 && closest != NS_UNKNOWN)
        v->split[closest] = (uint8_t)id;
}

static ns_status deal_examples(builder *b, ns_split_id id, ns_error *err)
{
    const ns_manifest *m = &b->manifests[id];
    int label_size = b->knowledge->diagram.label_size;
    verdicts v = {NS_NEW(int32_t, (int64_t)m->examples * label_size), NS_NEW(bool, m->examples),
                  NS_NEW(bool, m->examples), NS_NEW(uint8_t, m->examples)};
    memset(v.split, (int)id, (size_t)m->examples);
    ns_status status = read_labels(b, m, &v, err);
    if (status == NS_OK && ns_config_bool(b->config, "data.skip_nonconforming"))
        status = skip_nonconforming(b, m, &v, err);
    for (ns_split_id held = NS_VALIDATION; id == NS_TRAIN && held <= NS_TEST; held++) {
        if (!*ns_config_text(b->config, ns_manifest_keys[held]))
            hold_out(b, m, held, &v);
    }
    int32_t skipped = 0;
    for (int32_t example = 0; status == NS_OK && example < m->examples; example++) {
        skipped += v.skipped[example];
        if (v.skipped[example])
            b->dataset->splits[v.split[example]].skipped += !v.breaks_rules[example];
        else
            add_example(b, v.split[example], m, example, v.labels + (int64_t)example * label_size);
    }
    free(v.labels);
    free(v.skipped);
    free(v.breaks_rules);
    free(v.split);
    if (status != NS_OK || b->dataset->splits[id].examples > 0)
        return status;
    if (skipped == m->examples)
        return ns_fail(err, NS_BAD_INPUT, "%s: no assignment satisfies any of its labels", m->path);
    return ns_fail(err, NS_BAD_INPUT,
                   "%s: of its %s, none is left for training once validation and test are held "
                   "out; add more, lower data.validation_share and data.test_share, or give "
                   "data.validation and data.test",
                   m->path, ns_plural(m->examples, "example").text);
}

/* A cell that was copied from a manifest means what it means there. */
static int32_t find_file(builder *b, const ns_picture_sheet *sheet)
{
    const char *cell = sheet->cells[NS_COLUMN_IMAGE];
    ns_catalogue *catalogue = &b->selection->catalogue;
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        const char *path = b->manifests[id].path;
        int32_t file = path ? ns_catalogue_cell_file(catalogue, path, cell) : b->named_files;
        if (file < b->named_files)
            return file;
    }
    return ns_catalogue_cell_file(catalogue, sheet->path, cell);
}

static ns_status find_labelled(void *context, const ns_picture_sheet *sheet, int32_t *number,
                               ns_error *err)
{
    builder *b = context;
    ns_catalogue *catalogue = &b->selection->catalogue;
    const char *cell = sheet->cells[NS_COLUMN_IMAGE];
    ns_cutout cutout;
    NS_TRY(ns_picture_sheet_part(sheet, cutout.box, &cutout.row, err));
    cutout.file = find_file(b, sheet);
    if (cutout.file < b->named_files && !b->whole[cutout.file] && cutout.box[0] == cutout.box[2])
        return ns_fail(err, NS_BAD_INPUT,
                       "the manifests show only boxes of %.300s; give x1, y1, x2, y2 as they do",
                       cell);
    int32_t picture = ns_catalogue_add(
        catalogue, cutout, (ns_mention){sheet->path, ns_sheet_row(sheet->sheet), false});
    for (ns_split_id id = NS_TEST; number_in(b, NS_TRAIN, picture) < 0 && id < NS_SPLITS; id++) {
        if (number_in(b, id, picture) >= 0)
            return ns_fail(err, NS_BAD_INPUT,
                           "%.300s belongs to the %s split, whose concepts training must not see; "
                           "label a training picture instead",
                           cell, ns_split_names[id]);
    }
    *number = include_picture(b, NS_TRAIN, picture);
    *ns_text_slot(&b->label_cells, *number, "") = ns_text_number(&catalogue->cells, cell);
    return NS_OK;
}

static ns_status read_concept_labels(builder *b, ns_error *err)
{
    const ns_catalogue *catalogue = &b->selection->catalogue;
    b->named_files = catalogue->files.keys.count;
    b->whole = NS_NEW(bool, b->named_files);
    for (int32_t picture = 0; picture < catalogue->cutouts.count; picture++) {
        ns_cutout cutout = ns_catalogue_cutout(catalogue, picture);
        b->whole[cutout.file] |= cutout.box[0] == cutout.box[2];
    }
    return ns_concept_labels_read(&b->dataset->splits[NS_TRAIN], b->config, b->knowledge,
                                  find_labelled, b, err);
}

static void note_origins(builder *b, ns_split_id id)
{
    const ns_manifest *m = manifest_of(b, id);
    ns_split *split = &b->dataset->splits[id];
    int32_t count = b->selection->counts[id];
    split->file = ns_format("%s", m->path);
    split->places = m->count;
    split->place = NS_NEW(int32_t, count);
    split->origins = NS_NEW(ns_picture_origin, count);
    for (int32_t number = 0; number < count; number++)
        split->place[number] = NS_UNKNOWN;
    for (int32_t at = m->count - 1; at >= 0; at--) {
        int32_t number = number_in(b, id, m->objects[at].picture);
        if (number >= 0)
            split->place[number] = at;
    }
    for (int32_t number = 0; number < count; number++) {
        int32_t place = split->place[number];
        split->origins[number] = ns_catalogue_origin(
            &b->selection->catalogue, b->selection->pictures[id][number],
            place >= 0 ? m->objects[place].image : *ns_text_slot(&b->label_cells, number, ""));
    }
}

/* NULL if none of the split's pictures has a true concept. */
static int32_t *gather_truth(const builder *b, ns_split_id id)
{
    int concepts = b->knowledge->vocabulary.concepts;
    int32_t count = b->truth.count > 0 ? b->selection->counts[id] : 0;
    int32_t *truth = NS_NEW(int32_t, (int64_t)count * concepts), *to = truth;
    bool any = false;
    for (int32_t number = 0; number < count; number++) {
        int64_t picture = b->selection->pictures[id][number];
        for (int concept = 0; concept < concepts; concept ++, to++) {
            *to = picture < b->truth.count ? b->truth.values[picture * concepts + concept]
                                           : NS_UNKNOWN;
            any |= *to != NS_UNKNOWN;
        }
    }
    if (any)
        return truth;
    free(truth);
    return NULL;
}

static ns_status read_manifest(builder *b, ns_split_id id, const char *path, ns_error *err)
{
    ns_format_id format = ns_data_format(b->config);
    if (!ns_exists(path))
        return ns_config_fail(b->config, ns_manifest_keys[id], err, "%s: no such %s", path,
                              format == NS_VOC_FORMAT ? "folder" : "file");
    ns_manifest *m = &b->manifests[id];
    *m = (ns_manifest){
        .path = path, .knowledge = b->knowledge, .catalogue = &b->selection->catalogue};
    if (format == NS_VOC_FORMAT)
        return ns_voc_folder_read(m, b->config, &b->truth, err);
    if (format == NS_FACADES_FORMAT)
        return ns_element_lists_read(m, &b->truth, err);
    return ns_manifest_read(m, path, b->knowledge, m->catalogue, &b->truth, err);
}

static ns_status build(builder *b, ns_error *err)
{
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        const char *path = ns_config_text(b->config, ns_manifest_keys[id]);
        if (!*path)
            continue;
        NS_TRY(read_manifest(b, id, path, err));
        NS_TRY(deal_examples(b, id, err));
    }
    bool has_files = ns_data_format(b->config) != NS_FACADES_FORMAT;
    if (has_files)
        NS_TRY(read_concept_labels(b, err));
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        if (b->selection->counts[id] == 0)
            continue;
        if (has_files)
            note_origins(b, id);
        b->dataset->truth[id] = gather_truth(b, id);
    }
    return NS_OK;
}

ns_status ns_manifest_splits(ns_dataset *dataset, ns_selection *selection, const ns_config *config,
                             const ns_knowledge *knowledge, ns_error *err)
{
    *dataset = (ns_dataset){0};
    *selection = (ns_selection){0};
    if (!*ns_config_text(config, "data.train"))
        return ns_config_fail(config, "data.train", err, "is missing; the %s format needs %s here",
                              ns_config_text(config, "data.format"),
                              ns_data_format(config) == NS_VOC_FORMAT ? "a folder" : "a CSV file");
    builder b = {
        .config = config, .knowledge = knowledge, .dataset = dataset, .selection = selection};
    ns_status status = build(&b, err);
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        ns_manifest_free(&b.manifests[id]);
        free(b.number[id]);
    }
    ns_text_map_free(&b.label_cells);
    free(b.truth.values);
    free(b.whole);
    return status;
}

void ns_selection_free(ns_selection *selection)
{
    ns_catalogue_free(&selection->catalogue);
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++)
        free(selection->pictures[id]);
    *selection = (ns_selection){0};
}
