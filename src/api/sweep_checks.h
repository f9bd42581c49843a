/* Finds the mistakes in a sweep before its first cell runs, or its jobs are submitted. */
#ifndef NS_API_SWEEP_CHECKS_H
#define NS_API_SWEEP_CHECKS_H

#include "api/cell.h"

/* Not collective. Tries every value on every config; or with `only` from 0, that cell's. */
ns_status ns_check_sweep_settings(const ns_cell_visitor *visitor, int only, ns_error *err);

/* Not collective. As ns_workspace_survey, once for each data set and model among the cells that
 * have no results yet. *most is enough for any of them. */
ns_status ns_survey_sweep(const ns_cell_visitor *visitor, int ranks, ns_footprint *most,
                          ns_error *err);

#endif
