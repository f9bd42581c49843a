/* A report as one HTML page that needs no other file. */
#ifndef NS_REPORT_PAGE_H
#define NS_REPORT_PAGE_H

#include "report/report.h"

/* Also reads the logs and clusters of the runs that it draws. */
void ns_report_html(FILE *out, const ns_report *report);

#endif
