#include "report/verdict_page.h"

#include <math.h>
#include <string.h>

#include "core/file.h"
#include "core/memory.h"
#include "grounding/output/gallery.h"
#include "render/contact_sheet.h"
#include "render/markup.h"
#include "report/gallery_index.h"
#include "train/folder.h"

#define MAX_PNG_BYTES (8 << 20)

const char ns_verdict_style[] =
    ".sheet { position: absolute; width: 0; height: 0; }\n"
    ".sheet image, .tiles { image-rendering: pixelated; }\n"
    "td .tiles { height: 48px; max-width: none; display: block; }\n"
    ".questions { display: flex; flex-wrap: wrap; gap: 10px; margin: 10px 0; }\n"
    ".question { display: grid; gap: 2px; width: 112px; align-content: start; font-size: 12px; "
    "overflow-wrap: anywhere; }\n"
    ".question .tiles, .question select { width: 112px; }\n";

/* An image's line of the file is its `data-start` and a cell for each concept. */
const char ns_form_script[] =
    "for (const form of document.forms) {\n"
    "  const all = (within, what) => Array.from(within.querySelectorAll(what));\n"
    "  const lists = all(form, 'template');\n"
    "  for (const question of all(form, '.question'))\n"
    "    for (const list of lists) question.append(list.content.cloneNode(true));\n"
    "  const menus = all(form, 'select');\n"
    "  const count = () => menus.filter(menu => menu.value).length;\n"
    "  form.onchange = () => form.querySelector('output').value = count() + ' of ' + "
    "menus.length;\n"
    "  form.onchange();\n"
    "  form.querySelector('button').onclick = () => {\n"
    "    const lines = all(form, '[data-start]').map(row =>\n"
    "      [row.dataset.start, ...all(row, 'select').map(menu => menu.value)].join(',') + '\\n');\n"
    "    const link = document.createElement('a');\n"
    "    link.href = URL.createObjectURL(new Blob(lines, {type: 'text/csv'}));\n"
    "    link.download = 'concept-labels.csv';\n"
    "    link.click();\n"
    "  };\n"
    "}\n";
/* Its hash, so that no other script can run. A test checks it. */
const char ns_form_script_source[] = "'sha256-KDu/CUvjcS0/DKZEE+IGAAhs8Lrmows2qKIWQ84LdSs='";

typedef struct {
    FILE *out;
    const ns_record *run;
    ns_fields index;
    int number;
} view;

typedef struct {
    const char *name;
    ns_contact_sheet_layout layout; /* its width is 0 if it cannot be shown */
} sheet;

/* Percent-encoded, so no byte of the file can end the attribute. */
static sheet embed_sheet(const view *v, const char *name, const char *file)
{
    ns_contact_sheet_layout layout = ns_gallery_layout(&v->index, name);
    if (layout.width == 0)
        return (sheet){0};
    char *path = ns_run_path(v->run->path, file), *bytes;
    size_t size;
    ns_error err;
    ns_status status = ns_read_file(path, MAX_PNG_BYTES, &bytes, &size, &err);
    free(path);
    if (status != NS_OK) {
        ns_log_warning_text(err.message);
        return (sheet){0};
    }
    fprintf(v->out,
            "<svg class=\"sheet\"><defs><image id=\"%s%d\" width=\"%d\" height=\"%d\" href=\"",
            name, v->number, layout.columns * (layout.width + NS_TILE_GAP) - NS_TILE_GAP,
            layout.rows * (layout.height + NS_TILE_GAP) - NS_TILE_GAP);
    ns_put_png_address(v->out, bytes, size);
    fputs("\"/></defs></svg>\n", v->out);
    free(bytes);
    return (sheet){name, layout};
}

static void put_tiles(const view *v, sheet s, int row, int column, int count)
{
    int across = s.layout.width + NS_TILE_GAP;
    if (s.layout.width > 0 && count > 0)
        fprintf(
            v->out,
            "<svg class=\"tiles\" role=\"img\" viewBox=\"%d %d %d %d\"><use href=\"#%s%d\"/></svg>",
            column * across, row * (s.layout.height + NS_TILE_GAP), count * across - NS_TILE_GAP,
            s.layout.height, s.name, v->number);
}

static void put_values(const view *v)
{
    FILE *out = v->out;
    sheet gallery = embed_sheet(v, "gallery", NS_RUN_GALLERY);
    int kinds = gallery.layout.width > 0 ? NS_GALLERY_KINDS : 0;
    fputs("<div class=\"table\"><table>\n<tr><th>read as</th><th>share</th><th>finding</th>", out);
    for (int kind = 0; kind < kinds; kind++)
        fprintf(out, "<th>%s</th>", ns_gallery_kinds[kind]);
    for (int i = 0; ns_gallery_entry(&v->index, "values", i, "name"); i++) {
        fputs("</tr>\n<tr><td>", out);
        ns_put_xml_format(out, "%s %s", ns_gallery_text(&v->index, i, "concept"),
                          ns_gallery_text(&v->index, i, "name"));
        fprintf(out, "</td><td class=\"number\">%.1f%%</td><td>",
                100 * strtod(ns_gallery_text(&v->index, i, "share"), NULL));
        ns_put_xml(out, ns_gallery_text(&v->index, i, "finding"));
        fputs("</td>", out);
        for (int kind = 0; kind < kinds; kind++) {
            fputs("<td>", out);
            put_tiles(v, gallery, ns_gallery_count(&v->index, i, "row"), kind * NS_TILES_OF_A_KIND,
                      ns_gallery_count(&v->index, i, "tiles"));
            fputs("</td>", out);
        }
    }
    fputs("</tr>\n</table></div>\n", out);
}

/* A menu for each concept, which the script copies to each image. Returns how many. */
static int put_menus(const view *v)
{
    int concepts = 0;
    for (int i = 0; ns_gallery_entry(&v->index, "values", i, "name"); i++) {
        const char *concept = ns_gallery_text(&v->index, i, "concept");
        if (i == 0 || strcmp(concept, ns_gallery_text(&v->index, i - 1, "concept")) != 0) {
            fputs("<template><select aria-label=\"", v->out);
            ns_put_xml(v->out, concept);
            fputs("\"><option value=\"\">", v->out);
            ns_put_xml_format(v->out, "(%s)", concept);
            fputs("</option>", v->out);
            concepts++;
        }
        fputs("<option value=\"", v->out);
        ns_put_xml(v->out, ns_gallery_text(&v->index, i, "cell"));
        fputs("\">", v->out);
        ns_put_xml(v->out, ns_gallery_text(&v->index, i, "name"));
        fputs("</option>", v->out);
        if (strcmp(concept, ns_gallery_text(&v->index, i + 1, "concept")) != 0)
            fputs("</select></template>\n", v->out);
    }
    return concepts;
}

/* The file has a header, a line for each question, whose last cells are empty, and then the labels
 * given so far. The form does not show the model's own readings, which would sway the answers. */
static void put_form(const view *v, const char *csv)
{
    FILE *out = v->out;
    fputs("<form><p><b>Open questions.</b> Say what each picture shows, and leave out any that you "
          "cannot tell. Then save the file, and train again with <code>data.concept_labels</code> "
          "set to it and <code>train.init</code> to ",
          out);
    ns_put_xml(out, v->run->path);
    fputs(".</p>\n", out);
    sheet images = embed_sheet(v, "to_label", NS_RUN_QUESTIONS);
    int concepts = put_menus(v), columns = NS_MAX(images.layout.columns, 1);
    fputs("<div class=\"questions\">\n", out);
    for (int line = -1; *csv; line++) {
        const char *question = ns_gallery_entry(&v->index, "questions", line, "");
        int length = (int)strcspn(csv, "\n");
        fputs(question ? "<div class=\"question\" data-start=\"" : "<div hidden=\"\" data-start=\"",
              out);
        ns_put_xml_format(out, "%.*s", question ? NS_MAX(0, length - concepts) : length, csv);
        if (question) {
            fputs("\" title=\"", out);
            ns_put_xml(out, question);
        }
        fputs("\">", out);
        if (question && images.layout.width > 0)
            put_tiles(v, images, line / columns, line % columns, 1);
        else if (question)
            ns_put_xml(out, question);
        fputs("</div>\n", out);
        csv += length + (csv[length] == '\n');
    }
    fputs("</div>\n<p><button type=\"button\">Save concept-labels.csv</button> Answered: "
          "<output>this needs JavaScript; nesy audit RUN --format csv prints the same file</output>"
          "</p></form>\n",
          out);
}

static const ns_record *choose_run(const ns_report_cell *cell)
{
    const ns_record *chosen = NULL;
    for (int i = 0; i < cell->runs.count; i++) {
        const ns_record *run = cell->runs.items[i];
        if (ns_field_text(&run->metrics, "naming.request"))
            return run;
        if (!chosen && ns_field_text(&run->metrics, "naming.summary"))
            chosen = run;
    }
    return chosen;
}

bool ns_draw_verdict(FILE *out, const ns_report_cell *cell, int number)
{
    view v = {out, choose_run(cell), .number = number};
    if (!v.run)
        return false;
    const char *summary = ns_field_text(&v.run->metrics, "naming.summary");
    fputs("<p><b>", out);
    ns_put_xml_format(out, "The verdict of seed %s:", ns_record_seed(v.run));
    fputs("</b> ", out);
    ns_put_xml(out, summary ? summary : "the labels cannot identify the concepts.");
    fputs("</p>\n", out);
    v.index = ns_gallery_index_read(v.run->path);
    const char *csv = ns_field_text(&v.index, "csv");
    const char *request = ns_field_text(&v.run->metrics, "naming.request");
    if (v.index.count > 0)
        put_values(&v);
    if (csv) {
        put_form(&v, csv);
    } else if (request) {
        fputs("<p>", out);
        ns_put_xml_format(out, "It asks for %s.", request);
        fputs("</p>\n", out);
    }
    ns_fields_free(&v.index);
    return csv != NULL;
}
