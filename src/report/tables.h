/* The parts of a report that read the same in a terminal, Markdown and HTML. */
#ifndef NS_REPORT_TABLES_H
#define NS_REPORT_TABLES_H

#include "render/document.h"
#include "report/report.h"

/* The count of runs, a table of cells for each model family, and what is needed to read them. */
void ns_write_cells(ns_document *document, const ns_report *report);

/* Writes nothing if there are none. */
void ns_write_problems(ns_document *document, const ns_report *report);

/* Both, with any scaling study between them. */
void ns_report_terminal(FILE *out, const ns_report *report);
void ns_report_markdown(FILE *out, const ns_report *report);

#endif
