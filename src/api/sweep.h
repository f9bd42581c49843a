/* Runs the cells of a sweep, or finds how far they have got. */
#ifndef NS_API_SWEEP_H
#define NS_API_SWEEP_H

#include "api/config.h"

typedef enum {
    NS_SWEEP_RUN,
    NS_SWEEP_OVERWRITE,
    /* The rest run nothing. */
    NS_SWEEP_LIST,
    NS_SWEEP_PENDING, /* the same, and logs nothing of absent data */
    NS_SWEEP_COUNT    /* looks at no cell */
} ns_sweep_action;

typedef struct {
    const nesy_session *session;
    const char *path, *out;         /* `out` may be NULL for a count */
    const char *const *assignments; /* end with NULL */
    ns_sweep_action action;
    const char *index, *index_source; /* one cell's number as typed, or NULL; and where */
} ns_sweep_request;

typedef struct {
    ns_run_state state;
    char *folder, *message; /* the folder is relative to `out`; a failed cell has a message */
} ns_cell_state;

typedef struct {
    int count;            /* of the whole sweep; 0 if it was refused */
    int first, end;       /* the cells that were visited */
    ns_cell_state *cells; /* by their numbers, and right on rank 0 */
} ns_sweep_result;

/* Collective. Failed cells do not keep the others from running. Free the result on failure too. */
ns_status ns_sweep_visit(ns_sweep_result *result, const ns_sweep_request *request, ns_error *err);
void ns_sweep_result_free(ns_sweep_result *result);

#endif
