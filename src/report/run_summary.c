#include "report/run_summary.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "data/split_id.h"
#include "grounding/output/gallery.h"
#include "io/images/image_file.h"
#include "io/images/png.h"
#include "render/markup.h"
#include "report/gallery_index.h"
#include "report/records.h"
#include "train/folder.h"

#define TILE_HEIGHT 40

static double score(const ns_fields *metrics, ns_split_id split, const char *name)
{
    char *key = ns_format("%s.%s", ns_split_names[split], name);
    double value = ns_field_number(metrics, key);
    free(key);
    return value;
}

static void put_scores(FILE *out, const ns_fields *metrics)
{
    static const struct {
        const char *name, *title;
    } scores[] = {{"acc_y", "label accuracy"},
                  {"constant_acc_y", "that of a constant answer"},
                  {"acc_z", "concept accuracy"},
                  {"recall_50", "R@50"},
                  {"mean_recall_50", "mR@50"}};
    bool split_shown[NS_SPLITS] = {0}, score_shown[NS_COUNT(scores)] = {0};
    fputs("<table><tr><th></th>", out);
    for (int i = 0; i < NS_COUNT(scores); i++) {
        for (ns_split_id split = NS_VALIDATION; split < NS_SPLITS; split++) {
            if (!isnan(score(metrics, split, scores[i].name)))
                split_shown[split] = score_shown[i] = true;
        }
        if (score_shown[i])
            fprintf(out, "<th>%s</th>", scores[i].title);
    }
    for (ns_split_id split = NS_VALIDATION; split < NS_SPLITS; split++) {
        if (!split_shown[split])
            continue;
        fprintf(out, "</tr>\n<tr><th>%s</th>", ns_split_names[split]);
        for (int i = 0; i < NS_COUNT(scores); i++) {
            double value = score(metrics, split, scores[i].name);
            if (score_shown[i])
                fprintf(out, isnan(value) ? "<td></td>" : "<td>%.3f</td>", value);
        }
    }
    fputs("</tr></table>\n", out);
}

typedef struct {
    ns_contact_sheet_layout layout;
    ns_image image; /* without pixels if it cannot be shown */
} sheet;

static sheet read_sheet(const ns_fields *index, const char *name, const char *folder,
                        const char *file)
{
    sheet s = {.layout = ns_gallery_layout(index, name)};
    char *path = ns_run_path(folder, file);
    ns_error err;
    if (s.layout.width > 0 && ns_image_read(&s.image, path, false, &err) != NS_OK)
        ns_log_warning_text(err.message);
    free(path);
    return s;
}

static void put_tiles(FILE *out, const sheet *s, int row, int column, int count)
{
    const ns_image *image = &s->image;
    int across = s->layout.width + NS_TILE_GAP, height = s->layout.height;
    int left = column * across, top = row * (height + NS_TILE_GAP);
    int width = count * across - NS_TILE_GAP;
    if (!image->pixels || count < 1 || left + width > image->width || top + height > image->height)
        return;
    size_t line = (size_t)width * (size_t)image->channels, size;
    uint8_t *pixels = ns_alloc(height, line);
    for (int64_t y = 0; y < height; y++)
        memcpy(pixels + y * line,
               image->pixels + ((top + y) * image->width + left) * image->channels, line);
    uint8_t *png = ns_png_encode(pixels, height, width, image->channels, &size);
    fprintf(out, "<img alt=\"\" width=\"%d\" src=\"", NS_MAX(1, width * TILE_HEIGHT / height));
    ns_put_png_address(out, png, size);
    fputs("\"/>", out);
    free(png);
    free(pixels);
}

static void put_gallery(FILE *out, const ns_fields *index, const char *folder)
{
    sheet gallery = read_sheet(index, "gallery", folder, NS_RUN_GALLERY);
    int kinds = gallery.image.pixels ? NS_GALLERY_KINDS : 0;
    fputs("<table><tr><th>read as</th><th>share</th><th>finding</th>", out);
    for (int kind = 0; kind < kinds; kind++)
        fprintf(out, "<th>%s</th>", ns_gallery_kinds[kind]);
    for (int i = 0; ns_gallery_entry(index, "values", i, "name"); i++) {
        fputs("</tr>\n<tr><th>", out);
        ns_put_xml_format(out, "%s %s", ns_gallery_text(index, i, "concept"),
                          ns_gallery_text(index, i, "name"));
        fprintf(out, "</th><td>%.1f%%</td><td>",
                100 * strtod(ns_gallery_text(index, i, "share"), NULL));
        ns_put_xml(out, ns_gallery_text(index, i, "finding"));
        fputs("</td>", out);
        for (int kind = 0; kind < kinds; kind++) {
            fputs("<td>", out);
            put_tiles(out, &gallery, ns_gallery_count(index, i, "row"), kind * NS_TILES_OF_A_KIND,
                      ns_gallery_count(index, i, "tiles"));
            fputs("</td>", out);
        }
    }
    fputs("</tr></table>\n", out);
    free(gallery.image.pixels);
}

static void put_questions(FILE *out, const ns_fields *index, const char *folder)
{
    if (!ns_gallery_entry(index, "questions", 0, ""))
        return;
    sheet asked = read_sheet(index, "to_label", folder, NS_RUN_QUESTIONS);
    int columns = NS_MAX(asked.layout.columns, 1);
    fputs("<p><b>Open questions.</b> Train again with concept labels for these.</p>\n<table>\n",
          out);
    const char *question;
    for (int i = 0; (question = ns_gallery_entry(index, "questions", i, "")) != NULL; i++) {
        fputs("<tr><td>", out);
        put_tiles(out, &asked, i / columns, i % columns, 1);
        fputs("</td><td>", out);
        ns_put_xml(out, question);
        fputs("</td></tr>\n", out);
    }
    fputs("</table>\n", out);
    free(asked.image.pixels);
}

ns_status ns_write_run_summary(FILE *out, const char *folder, ns_error *err)
{
    ns_fields metrics;
    char *path = ns_run_path(folder, NS_RUN_METRICS);
    ns_status status = ns_fields_read_json(&metrics, path, err);
    free(path);
    NS_TRY(status);
    /* The classes keep MathJax from reading a name with $ as a formula. */
    fputs("<div class=\"tex2jax_ignore mathjax_ignore\">\n", out);
    const char *verdict = ns_field_text(&metrics, "naming.summary");
    if (verdict || (verdict = ns_field_text(&metrics, "naming.verdict")) != NULL) {
        fputs("<p><b>Verdict:</b> ", out);
        ns_put_xml(out, verdict);
        fputs("</p>\n", out);
    }
    put_scores(out, &metrics);
    ns_fields index = ns_gallery_index_read(folder);
    if (index.count > 0)
        put_gallery(out, &index, folder);
    put_questions(out, &index, folder);
    fputs("</div>\n", out);
    ns_fields_free(&index);
    ns_fields_free(&metrics);
    return NS_OK;
}
