#include "render/document.h"

#include <stdarg.h>

#include "core/memory.h"
#include "render/markup.h"

#define COLUMN_GAP 2

typedef struct ns_text_column column;

static void put(const ns_document *document, const char *text)
{
    if (!text)
        return;
    if (document->medium == NS_MEDIUM_HTML) {
        ns_put_xml(document->out, text);
    } else if (document->medium == NS_MEDIUM_MARKDOWN) {
        ns_put_markdown(document->out, text);
    } else {
        char *clean = ns_printable(text);
        fputs(clean, document->out);
        free(clean);
    }
}

static void begin_block(ns_document *document)
{
    if (document->begun)
        fputc('\n', document->out);
    document->begun = true;
}

void ns_document_heading(ns_document *document, const char *text)
{
    begin_block(document);
    fputs((const char *[]){"", "## ", "<h2>"}[document->medium], document->out);
    put(document, text);
    fputs(document->medium == NS_MEDIUM_HTML ? "</h2>\n" : "\n", document->out);
}

void ns_document_paragraph(ns_document *document, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = ns_vformat(format, arguments);
    va_end(arguments);
    begin_block(document);
    fputs(document->medium == NS_MEDIUM_HTML ? "<p>" : "", document->out);
    put(document, text);
    fputs(document->medium == NS_MEDIUM_HTML ? "</p>\n" : "\n", document->out);
    free(text);
}

column *ns_text_table_add(ns_text_table *table, const char *title, bool numeric)
{
    NS_GROW(table->items, table->columns);
    table->items[table->columns] = (column){
        ns_format("%s", title), numeric, NS_NEW(char *, table->rows), NS_NEW(char *, table->rows)};
    return &table->items[table->columns++];
}

static int width_of(const char *text)
{
    return text ? ns_text_width(text) : 0;
}

static int widest(char *const *texts, int count)
{
    int most = 0;
    for (int i = 0; i < count; i++) {
        int width = width_of(texts[i]);
        most = NS_MAX(most, width);
    }
    return most;
}

/* Pads from *at to the place first, so that no line ends in spaces. */
static void put_at(const ns_document *document, int *at, int place, const char *text)
{
    if (!text || !*text)
        return;
    fprintf(document->out, "%*s", place - *at, "");
    put(document, text);
    *at = place + width_of(text);
}

static void write_terminal(const ns_document *document, const ns_text_table *table)
{
    int *widths = NS_NEW(int, table->columns), *tails = NS_NEW(int, table->columns);
    for (int c = 0; c < table->columns; c++) {
        const column *each = &table->items[c];
        int tail = widest(each->tails, table->rows), title = width_of(each->title);
        tails[c] = tail + (tail > 0);
        int entries = widest(each->texts, table->rows) + tails[c];
        widths[c] = NS_MAX(entries, title);
    }
    for (int row = -1; row < table->rows; row++) {
        for (int c = 0, at = 0, left = 0; c < table->columns; left += widths[c++] + COLUMN_GAP) {
            const column *each = &table->items[c];
            const char *text = row < 0 ? each->title : each->texts[row];
            int edge = left + widths[c] - (row < 0 ? 0 : tails[c]);
            put_at(document, &at, each->numeric ? edge - width_of(text) : left, text);
            put_at(document, &at, edge + 1, row < 0 ? NULL : each->tails[row]);
        }
        fputc('\n', document->out);
    }
    free(widths);
    free(tails);
}

static void write_markdown(const ns_document *document, const ns_text_table *table)
{
    for (int row = -2; row < table->rows; row++) {
        for (const column *each = table->items; each < table->items + table->columns; each++) {
            fputs("| ", document->out);
            if (row == -1)
                fputs(each->numeric ? "---:" : "---", document->out);
            else
                put(document, row < 0 ? each->title : each->texts[row]);
            if (row >= 0 && each->tails[row]) {
                fputc(' ', document->out);
                put(document, each->tails[row]);
            }
            fputc(' ', document->out);
        }
        fputs("|\n", document->out);
    }
}

/* A number and its tail are two cells under one title. */
static void write_html(const ns_document *document, const ns_text_table *table)
{
    FILE *out = document->out;
    const column *end = table->items + table->columns;
    fputs("<div class=\"table\"><table>\n<tr>", out);
    for (const column *each = table->items; each < end; each++) {
        fputs(each->numeric ? "<th class=\"number\" colspan=\"2\">" : "<th>", out);
        put(document, each->title);
        fputs("</th>", out);
    }
    for (int row = 0; row < table->rows; row++) {
        fputs("</tr>\n<tr>", out);
        for (const column *each = table->items; each < end; each++) {
            fputs(each->numeric ? "<td class=\"number\">" : "<td>", out);
            put(document, each->texts[row]);
            fputs(each->numeric ? "</td><td class=\"tail\">" : "", out);
            put(document, each->tails[row]);
            fputs("</td>", out);
        }
    }
    fputs("</tr>\n</table></div>\n", out);
}

void ns_document_table(ns_document *document, ns_text_table *table)
{
    begin_block(document);
    if (document->medium == NS_MEDIUM_HTML)
        write_html(document, table);
    else if (document->medium == NS_MEDIUM_MARKDOWN)
        write_markdown(document, table);
    else
        write_terminal(document, table);
    for (column *each = table->items; each < table->items + table->columns; each++) {
        for (int row = 0; row < table->rows; row++) {
            free(each->texts[row]);
            free(each->tails[row]);
        }
        free(each->title);
        free(each->texts);
        free(each->tails);
    }
    free(table->items);
    *table = (ns_text_table){0};
}
