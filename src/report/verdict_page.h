/* A verdict on a report's page: each value's gallery, and a form for the open questions. */
#ifndef NS_REPORT_VERDICT_PAGE_H
#define NS_REPORT_VERDICT_PAGE_H

#include <stdio.h>

#include "report/grouping.h"

/* Of the cell's first run that has questions, or else of its first. `number` is the cell's own on
 * the page. Returns whether it wrote a form. A file that cannot be read costs a warning. */
bool ns_draw_verdict(FILE *out, const ns_report_cell *cell, int number);

extern const char ns_verdict_style[];

/* What a page with a form needs at its end, and the source that its policy must allow for that. */
extern const char ns_form_script[], ns_form_script_source[];

#endif
