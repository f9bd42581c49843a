/* Headings, paragraphs and tables for people, written once for three media. Texts are escaped. */
#ifndef NS_RENDER_DOCUMENT_H
#define NS_RENDER_DOCUMENT_H

#include <stdbool.h>
#include <stdio.h>

#include "core/error.h"

typedef enum { NS_MEDIUM_TERMINAL, NS_MEDIUM_MARKDOWN, NS_MEDIUM_HTML } ns_medium;

typedef struct {
    FILE *out;
    ns_medium medium;
    bool begun;
} ns_document;

void ns_document_heading(ns_document *document, const char *text);

/* Begin it with your own words: Markdown reads more into the start of a line. */
void ns_document_paragraph(ns_document *document, const char *format, ...) NS_PRINTF(2);

/* Filled a column at a time, from {rows}. A column of numbers is set flush right, and its entries
 * may have a tail, such as "± 0.02", that hangs beyond that edge. */
typedef struct {
    int rows, columns;
    struct ns_text_column {
        char *title;
        bool numeric;
        char **texts, **tails; /* [rows]; NULL is blank. The table owns them */
    } * items;
} ns_text_table;

/* Valid until the next column is added. */
struct ns_text_column *ns_text_table_add(ns_text_table *table, const char *title, bool numeric);

/* Writes the table and frees it. */
void ns_document_table(ns_document *document, ns_text_table *table);

#endif
