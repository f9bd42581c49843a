/* One run for a notebook: its scores, verdict, gallery and open questions. Notebooks remove
 * scripts, styles and SVG from saved output, so it has only text, tables and embedded PNG. */
#ifndef NS_REPORT_RUN_SUMMARY_H
#define NS_REPORT_RUN_SUMMARY_H

#include <stdio.h>

#include "core/error.h"

/* Fails without metrics.json. A sheet that cannot be read costs its pictures and a warning. */
ns_status ns_write_run_summary(FILE *out, const char *folder, ns_error *err);

#endif
