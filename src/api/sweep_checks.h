/* Finds the mistakes in a sweep before its first cell runs, or its jobs are submitted. */
#ifndef NS_API_SWEEP_CHECKS_H
#define NS_API_SWEEP_CHECKS_H

#include "api/cell.h"

/* Not collective. Tries every value on every config; or with `only` from 0, that cell's. */
ns_status ns_check_sweep_settings(const ns_cell_visitor *visitor, int only, ns_error *err);

#endif
