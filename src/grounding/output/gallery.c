#include "grounding/output/gallery.h"

#include "core/memory.h"
#include "core/text.h"
#include "grounding/output/questions.h"
#include "grounding/output/verdict.h"
#include "render/contact_sheet.h"
#include "render/markup.h"
#include "train/folder.h"

#define ROW (NS_GALLERY_KINDS * NS_TILES_OF_A_KIND)
#define MAX_ROWS 100
/* The tiles of a sheet get smaller as they get more, to about so many bytes together. */
#define GALLERY_BYTES 1.5e6
#define QUESTION_BYTES 4e6
#define MAX_SIDE 128
#define QUESTIONS_PER_ROW 10

const char *const ns_gallery_kinds[NS_GALLERY_KINDS] = {"typical", "random", "doubtful"};

typedef struct {
    ns_tile tile;
    double confidence;
    int order; /* random, with the held-out images first */
} candidate;

static int by_falling_confidence(const void *a, const void *b)
{
    const candidate *first = a, *second = b;
    double gap = second->confidence - first->confidence;
    return gap != 0 ? (gap > 0) - (gap < 0) : first->order - second->order;
}

/* Each image once. Training images only fill up, since the model is too sure of them. */
static int gather(const ns_grounding_task *task, const ns_observations *o, int value,
                  candidate *list)
{
    const ns_readings *samples[] = {[NS_TRAIN] = &o->train, [NS_VALIDATION] = &o->held_out};
    int count = 0, concept = ns_concept_of(o, value);
    ns_interner listed = {0};
    for (int id = NS_VALIDATION; id >= NS_TRAIN; id--) {
        const ns_readings *sample = samples[id];
        for (int row = 0; row < sample->rows && (id == NS_VALIDATION || count < 2 * ROW); row++) {
            int32_t image = sample->image_of[row];
            if (image == NS_PADDING || ns_read_as(o, sample, row, concept) != value ||
                ns_intern(&listed, (int64_t[]){id, image}, 2) < count)
                continue;
            list[count] =
                (candidate){{&task->dataset.splits[id].images, image},
                            ns_confidence(sample, &o->knowledge->vocabulary, row, concept),
                            count};
            count++;
        }
    }
    ns_interner_free(&listed);
    return count;
}

/* Fills tiles[ROW], and returns how many there are of each kind. */
static int fill_row(const ns_grounding_task *task, const ns_observations *o, int value,
                    ns_tile *tiles)
{
    candidate *list = NS_NEW(candidate, o->held_out.rows + 2 * ROW);
    int count = gather(task, o, value, list);
    int each = (int)NS_MIN(NS_TILES_OF_A_KIND, ns_ceil_div(count, NS_GALLERY_KINDS));
    for (int i = 0; i < each; i++)
        tiles[NS_TILES_OF_A_KIND + i] = list[i].tile;
    qsort(list, (size_t)count, sizeof *list, by_falling_confidence);
    for (int i = 0; i < each; i++) {
        tiles[i] = list[i].tile;
        tiles[2 * NS_TILES_OF_A_KIND + i] = list[count - 1 - i].tile;
    }
    free(list);
    return each;
}

static ns_status write_sheet(const char *folder, const char *file, ns_json *json, const char *name,
                             const ns_tile *tiles, int count, int columns, double bytes,
                             ns_error *err)
{
    ns_contact_sheet_layout layout = {0};
    if (count > 0) {
        double side = sqrt(bytes / (count * tiles->images->channels));
        layout = ns_lay_out_tiles(tiles->images, count, columns, (int)fmin(MAX_SIDE, ceil(side)));
    }
    size_t size;
    uint8_t *png = ns_contact_sheet_png(layout, tiles, count, &size);
    if (!png)
        return ns_folder_remove(folder, file, err);
    ns_json_object(json, name);
    ns_json_int(json, "columns", layout.columns);
    ns_json_int(json, "rows", layout.rows);
    ns_json_int(json, "height", layout.height);
    ns_json_int(json, "width", layout.width);
    ns_json_end_object(json);
    ns_status status = ns_folder_write_png(folder, file, png, size, err);
    free(png);
    return status;
}

static void add_value(ns_json *json, const ns_vocabulary *vocabulary, const ns_value_finding *own)
{
    ns_text_builder cell;
    ns_short_text name = ns_value_name(vocabulary, own->concept, own->value);
    ns_put_csv(ns_text_begin(&cell), name.text);
    char *finding = ns_value_finding_text(vocabulary, own);
    ns_json_text(json, "concept", vocabulary->names[own->concept]);
    ns_json_text(json, "name", name.text);
    ns_json_text(json, "cell", ns_text_end(&cell));
    ns_json_text(json, "finding", finding);
    ns_json_real(json, "share", own->share);
    free(finding);
    free(cell.text);
}

static ns_status write_values(const char *folder, ns_json *json, const ns_grounding_task *task,
                              const ns_outcome *outcome, ns_error *err)
{
    ns_tile *tiles = NS_NEW(ns_tile, MAX_ROWS * ROW);
    int64_t rows = 0;
    ns_json_object(json, "values");
    for (int v = 0; v < outcome->verdict.value_count; v++) {
        ns_json_object(json, ns_real_text(v).text);
        add_value(json, &task->knowledge.vocabulary, &outcome->verdict.values[v]);
        int each =
            rows < MAX_ROWS ? fill_row(task, &outcome->observations, v, tiles + rows * ROW) : 0;
        ns_json_int(json, "row", rows);
        ns_json_int(json, "tiles", each);
        rows += each > 0;
        ns_json_end_object(json);
    }
    ns_json_end_object(json);
    ns_status status = write_sheet(folder, NS_RUN_GALLERY, json, "gallery", tiles, (int)rows * ROW,
                                   ROW, GALLERY_BYTES, err);
    free(tiles);
    return status;
}

static ns_status write_questions(const char *folder, ns_json *json, const ns_grounding_task *task,
                                 const ns_verdict *verdict, ns_error *err)
{
    const ns_split *train = &task->dataset.splits[NS_TRAIN];
    int count;
    int32_t *asked = ns_asked_images(verdict, &count);
    ns_tile *tiles = NS_NEW(ns_tile, count);
    ns_json_object(json, "questions");
    for (int i = 0; i < count; i++) {
        char *text = ns_image_text(train, asked[i]);
        ns_json_text(json, ns_real_text(i).text, text);
        free(text);
        tiles[i] = (ns_tile){&train->images, asked[i]};
    }
    ns_json_end_object(json);
    if (count > 0) {
        ns_text_builder csv;
        ns_write_questions_csv(ns_text_begin(&csv), task, verdict);
        ns_json_text(json, "csv", ns_text_end(&csv));
        free(csv.text);
    }
    ns_status status = write_sheet(folder, NS_RUN_QUESTIONS, json, "to_label", tiles, count,
                                   QUESTIONS_PER_ROW, QUESTION_BYTES, err);
    free(tiles);
    free(asked);
    return status;
}

ns_status ns_write_gallery(const char *folder, const ns_grounding_task *task,
                           const ns_outcome *outcome, ns_error *err)
{
    ns_json *json = ns_json_new(false);
    ns_json_int(json, "format_version", NS_JSON_VERSION);
    ns_status status = write_values(folder, json, task, outcome, err);
    if (status == NS_OK)
        status = write_questions(folder, json, task, &outcome->verdict, err);
    char *text = ns_json_finish(json);
    if (status == NS_OK)
        status = ns_folder_write(folder, NS_RUN_GALLERY_INDEX, text, err);
    free(text);
    return status;
}
