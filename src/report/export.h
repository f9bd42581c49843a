/* A report for programs: CSV with a row for each cell, and JSON. */
#ifndef NS_REPORT_EXPORT_H
#define NS_REPORT_EXPORT_H

#include "report/report.h"

void ns_report_csv(FILE *out, const ns_report *report);
void ns_report_json(FILE *out, const ns_report *report);

#endif
