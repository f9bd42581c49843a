/* The plots of a report's page. Each function writes rows of charts and says what it left out. */
#ifndef NS_REPORT_FIGURES_H
#define NS_REPORT_FIGURES_H

#include <stdio.h>

#include "report/scaling.h"

/* A file that cannot be read costs its plot and a warning. */
void ns_draw_curves(FILE *out, const ns_report_cell *cell);
void ns_draw_confusions(FILE *out, const ns_report_cell *cell);
void ns_draw_clusters(FILE *out, const ns_report_cell *cell);

void ns_draw_scaling(FILE *out, const ns_scaling_series *series);

#endif
