#include "data/images/export.h"

#include <inttypes.h>

#include "core/file.h"
#include "core/memory.h"
#include "data/synthetic/generate.h"
#include "io/csv.h"
#include "io/images/png.h"
#include "logic/labels.h"

#define SHEET_SIDE 1024
#define GAP 2
#define SCENES 24

/* Images fill the sheets row by row, in the order of their numbers. */
typedef struct {
    int width, height; /* of an image */
    int columns, rows;
} grid;

static grid grid_for(int width, int height, int group)
{
    int columns = NS_MAX(1, SHEET_SIDE / (width + GAP));
    return (grid){width, height, columns < group ? columns : columns / group * group,
                  NS_MAX(1, SHEET_SIDE / (height + GAP))};
}

static void corner_of(const grid *g, int64_t image, int *x, int *y)
{
    *x = GAP + (int)(image % g->columns) * (g->width + GAP);
    *y = GAP + (int)(image / g->columns % g->rows) * (g->height + GAP);
}

static ns_image blank_sheet(const grid *g, int64_t images, int channels)
{
    ns_image sheet = {GAP + g->columns * (g->width + GAP),
                      GAP + (int)ns_ceil_div(images, g->columns) * (g->height + GAP), channels, 1,
                      .pixels = NULL};
    size_t size = (size_t)sheet.width * sheet.height * channels;
    sheet.pixels = memset(ns_alloc(1, size), 64, size);
    return sheet;
}

static void paste(const ns_image *sheet, const grid *g, int64_t image, const ns_image *from)
{
    int x, y;
    corner_of(g, image, &x, &y);
    size_t pixel = (size_t)sheet->channels, line = from->width * pixel;
    for (int row = 0; row < from->height; row++)
        memcpy(sheet->pixels + ((size_t)(y + row) * sheet->width + x) * pixel,
               from->pixels + row * line, line);
}

/* Frees the path and the pixels. */
static ns_status save(ns_image sheet, char *path, ns_error *err)
{
    size_t size;
    uint8_t *png = ns_png_encode(sheet.pixels, sheet.height, sheet.width, sheet.channels, &size);
    ns_output output;
    ns_status status = ns_output_open(&output, path, err);
    if (status == NS_OK) {
        fwrite(png, 1, size, output.stream);
        status = ns_output_commit(&output, err);
    }
    free(png);
    free(path);
    free(sheet.pixels);
    return status;
}

static ns_status write_sheets(const ns_image_set *images, const grid *g, const char *folder,
                              ns_split_id id, ns_error *err)
{
    int64_t each = (int64_t)g->columns * g->rows;
    for (int64_t first = 0; first < images->count; first += each) {
        int64_t end = NS_MIN(images->count, first + each);
        ns_image sheet = blank_sheet(g, end - first, images->channels);
        for (int64_t image = first; image < end; image++) {
            uint8_t *pixels = ns_pixels_of(images, image);
            paste(
                &sheet, g, image,
                &(ns_image){images->width, images->height, images->channels, 1, .pixels = pixels});
            free(pixels);
        }
        NS_TRY(save(
            sheet, ns_format("%s/%s-%" PRId64 ".png", folder, ns_split_names[id], first / each + 1),
            err));
    }
    return NS_OK;
}

static void put_cell(FILE *out, const char *text)
{
    fputc(',', out);
    if (strpbrk(text, ",\""))
        ns_csv_put_quoted(out, text);
    else
        fputs(text, out);
}

static void put_example(FILE *out, const ns_dataset *dataset, const ns_knowledge *knowledge,
                        const grid *g, ns_split_id id, int64_t example)
{
    const ns_vocabulary *vocabulary = &knowledge->vocabulary;
    const ns_split *split = &dataset->splits[id];
    const int32_t *label = split->labels + example * knowledge->diagram.label_size;
    for (int object = 0; object < ns_label_objects(knowledge, label); object++) {
        int64_t image = split->image_of[example * vocabulary->objects + object];
        int x, y;
        corner_of(g, image, &x, &y);
        fprintf(out, "%" PRId64 ",%s-%" PRId64 ".png,%d,%d,%d,%d", example, ns_split_names[id],
                image / g->columns / g->rows + 1, x, y, x + g->width, y + g->height);
        for (int column = 0; column < ns_label_columns(knowledge); column++) {
            char *text = ns_label_text(knowledge, label, column);
            put_cell(out, text);
            free(text);
        }
        for (int concept = 0; concept < vocabulary->concepts; concept ++) {
            const int32_t *truth = dataset->truth[id];
            int32_t value = truth ? truth[image * vocabulary->concepts + concept] : NS_UNKNOWN;
            put_cell(out, value < 0 ? "" : ns_value_name(vocabulary, concept, value).text);
        }
        fputc('\n', out);
    }
}

static ns_status write_manifest(const ns_dataset *dataset, const ns_knowledge *knowledge,
                                const grid *g, const char *folder, ns_split_id id, ns_error *err)
{
    char *path = ns_format("%s/%s.csv", folder, ns_split_names[id]);
    ns_output output;
    ns_status status = ns_output_open(&output, path, err);
    free(path);
    NS_TRY(status);
    fputs("example,image,x1,y1,x2,y2", output.stream);
    for (int column = 0; column < ns_label_columns(knowledge); column++)
        put_cell(output.stream, ns_label_column_name(knowledge, column));
    for (int concept = 0; concept < knowledge->vocabulary.concepts; concept ++)
        put_cell(output.stream, knowledge->vocabulary.names[concept]);
    fputc('\n', output.stream);
    for (int64_t example = 0; example < dataset->splits[id].examples; example++)
        put_example(output.stream, dataset, knowledge, g, id, example);
    return ns_output_commit(&output, err);
}

static void outline(const ns_image *scene, const int32_t box[4])
{
    for (int y = box[1]; y < box[3]; y++) {
        for (int x = box[0]; x < box[2]; x++) {
            if (y == box[1] || y == box[3] - 1 || x == box[0] || x == box[2] - 1)
                memset(scene->pixels + ((size_t)y * scene->width + x) * 3, 0, 3);
        }
    }
}

static ns_status write_scenes(const ns_dataset *dataset, const ns_dataset_settings *settings,
                              const ns_knowledge *knowledge, const char *folder, ns_error *err)
{
    const ns_split *train = &dataset->splits[NS_TRAIN];
    int count = (int)NS_MIN(SCENES, train->examples), width = 0, height = 0;
    int32_t(*boxes)[4] = ns_alloc(knowledge->vocabulary.objects, sizeof *boxes);
    ns_image scenes[SCENES];
    for (int64_t at = 0; at < count; at++) {
        scenes[at] = ns_generated_scene(dataset, settings, knowledge, NS_TRAIN, at, boxes);
        const int32_t *label = train->labels + at * knowledge->diagram.label_size;
        for (int object = 0; object < ns_label_objects(knowledge, label); object++)
            outline(&scenes[at], boxes[object]);
        width = NS_MAX(width, scenes[at].width);
        height = NS_MAX(height, scenes[at].height);
    }
    grid g = grid_for(width, height, 1);
    g.rows = count;
    ns_image sheet = blank_sheet(&g, count, 3);
    for (int at = 0; at < count; at++) {
        paste(&sheet, &g, at, &scenes[at]);
        free(scenes[at].pixels);
    }
    free(boxes);
    return save(sheet, ns_format("%s/scenes.png", folder), err);
}

ns_status ns_dataset_export(const ns_dataset *dataset, const ns_config *config,
                            const ns_knowledge *knowledge, const char *folder, ns_error *err)
{
    const ns_split *train = &dataset->splits[NS_TRAIN];
    const ns_image_set *like = &train->images;
    if (like->features || (like->channels != 1 && like->channels != 3))
        return ns_fail(err, NS_BAD_INPUT, "%s: has no grey or RGB pictures to write", train->file);
    if (NS_MAX(like->width, like->height) > NS_PNG_MAX_SIDE - 2 * GAP)
        return ns_fail(err, NS_BAD_INPUT, "%s: its pictures are %d x %d, too large for a PNG file",
                       train->file, like->width, like->height);
    NS_TRY(ns_make_folder(folder, err));
    grid g = grid_for(like->width, like->height, knowledge->vocabulary.objects);
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        if (dataset->splits[id].examples == 0)
            continue;
        NS_TRY(write_sheets(&dataset->splits[id].images, &g, folder, id, err));
        NS_TRY(write_manifest(dataset, knowledge, &g, folder, id, err));
    }
    ns_dataset_settings settings = ns_dataset_settings_from(config);
    return settings.generator ? write_scenes(dataset, &settings, knowledge, folder, err) : NS_OK;
}
