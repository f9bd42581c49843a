/* Whether a sweep's finished cell is still the result of its data. */
#ifndef NS_API_FINISHED_CELLS_H
#define NS_API_FINISHED_CELLS_H

#include "api/workspace.h"
#include "core/intern.h"

/* Collective; rank 0's resumption counts. Gives the cell's state, and on rank 0 the reason of a
 * failure. `unchanged` remembers what was compared, so that cells with the same data read it once.
 * A cell whose data is not on this machine stays finished, which is logged unless `quiet`. */
ns_run_state ns_recheck_finished(const ns_workspace *cell, const char *folder, bool quiet,
                                 ns_resumption *resumption, ns_interner *unchanged, ns_error *why);

#endif
