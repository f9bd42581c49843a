/* Figures as a report's tables show them. The caller frees the texts. */
#ifndef NS_REPORT_NUMBERS_H
#define NS_REPORT_NUMBERS_H

#include "render/document.h"
#include "report/statistics.h"

#define NS_MISSING "-"

char *ns_number_text(double value, int decimals);

/* Never rounds a failure up to 100%, or a success down to 0%. */
char *ns_percent_text(double share);

/* Three decimals for shares; otherwise about three digits of the column's largest value. */
int ns_decimals_for(double largest);

/* `expected` values should be behind the mean; the tail says so if there are fewer. */
void ns_set_spread(struct ns_text_column *target, int row, ns_spread spread, int expected,
                   int decimals);

#endif
