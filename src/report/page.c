#include "report/page.h"

#include "core/memory.h"
#include "core/text.h"
#include "render/markup.h"
#include "report/figures.h"
#include "report/scaling_tables.h"
#include "report/tables.h"
#include "report/verdict_page.h"

#define PLOT_BYTES (16 << 20) /* further cells get no plots */
#define MAX_SERIES 40
#define MAX_OPEN_CELLS 8

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\"/>\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\"/>\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src %s\"/>\n"
    "<title>nesy report</title>\n<style>\n%s%s</style>\n</head>\n<body>\n<h1>nesy report</h1>\n";

static const char style[] =
    ":root { color-scheme: light dark; }\n"
    "body { font: 14px/1.45 sans-serif; max-width: 1400px; margin: 0 auto; padding: 8px 24px; }\n"
    "h2 { margin: 1.6em 0 .5em; }\n"
    "p { margin: .6em 0; }\n"
    "p, summary, h3 { overflow-wrap: anywhere; }\n"
    ".table { overflow-x: auto; margin: .6em 0 1.2em; }\n"
    "table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }\n"
    "th, td { padding: 4px 8px; text-align: left; border-bottom: 1px solid #8884; }\n"
    "th { border-color: #888; vertical-align: bottom; }\n"
    "tr:hover td { background: #8882; }\n"
    "th.number { text-align: center; }\n"
    "td.number { text-align: right; padding-right: 0; white-space: nowrap; }\n"
    "td.tail { padding-left: .3em; white-space: nowrap; }\n"
    "td.tail, .note { color: color-mix(in srgb, CanvasText 68%, Canvas); }\n"
    "details { border-top: 1px solid #8884; padding: 6px 0; }\n"
    "summary { font-weight: bold; cursor: pointer; }\n"
    "summary span { font-weight: normal; margin-left: 1em; }\n"
    ".plots { display: flex; flex-wrap: wrap; align-items: start; gap: 8px 20px; margin: 10px 0; "
    "}\n"
    "svg { max-width: 100%; height: auto; }\n";

static void write_scaling_plots(ns_document *document, const ns_scaling *scaling)
{
    for (int s = 0; s < NS_MIN(scaling->count, MAX_SERIES); s++) {
        const ns_scaling_series *series = &scaling->items[s];
        fputs("<h3>", document->out);
        ns_put_xml_format(document->out, "%s scaling of %s", series->weak ? "Weak" : "Strong",
                          series->label);
        fputs("</h3>\n", document->out);
        ns_draw_scaling(document->out, series);
    }
    if (scaling->count > MAX_SERIES)
        ns_document_paragraph(document, "Left out: the plots of the last %d series.",
                              scaling->count - MAX_SERIES);
}

/* Returns the bytes of its plots, and sets *forms if it has one. */
static size_t write_cell_plots(FILE *out, const ns_report *report, const ns_report_cell *cell,
                               bool *forms)
{
    ns_text_builder text;
    FILE *buffer = ns_text_begin(&text);
    *forms |= ns_draw_verdict(buffer, cell, (int)(cell - report->cells.items));
    ns_draw_curves(buffer, cell);
    ns_draw_confusions(buffer, cell);
    ns_draw_clusters(buffer, cell);
    char *plots = ns_text_end(&text);
    bool open = report->cells.count <= MAX_OPEN_CELLS || cell == report->cells.items;
    ns_success success = ns_cell_success(report, cell);
    fprintf(out, "<details%s><summary>", open ? " open=\"\"" : "");
    ns_put_xml(out, cell->label);
    fprintf(out, " <span class=\"note\">%d of %d succeeded</span></summary>\n%s</details>\n",
            success.succeeded, success.ended,
            *plots ? plots : "<p class=\"note\">Its runs have nothing to plot.</p>\n");
    free(plots);
    return text.size;
}

void ns_report_html(FILE *out, const ns_report *report)
{
    ns_document document = {out, NS_MEDIUM_HTML, false};
    fprintf(out, head, ns_form_script_source, style, ns_verdict_style);
    ns_write_cells(&document, report);
    ns_write_scaling(&document, &report->scaling);
    write_scaling_plots(&document, &report->scaling);
    ns_write_problems(&document, report);
    ns_document_heading(&document, "Verdicts, learning curves, confusions and clusters");
    int drawn = 0;
    bool forms = false;
    for (size_t bytes = 0; drawn < report->cells.count && bytes < PLOT_BYTES; drawn++)
        bytes += write_cell_plots(out, report, &report->cells.items[drawn], &forms);
    if (drawn < report->cells.count)
        ns_document_paragraph(&document,
                              "Left out to keep this page small: the plots of the last %d of %d "
                              "cells, from %s on. Report their folders alone to see them.",
                              report->cells.count - drawn, report->cells.count,
                              report->cells.items[drawn].label);
    if (forms)
        fprintf(out, "<script>%s</script>\n", ns_form_script);
    fputs("</body>\n</html>\n", out);
}
