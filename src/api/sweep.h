/* Runs the cells of a sweep, or finds how far they have got. */
#ifndef NS_API_SWEEP_H
#define NS_API_SWEEP_H

#include "api/cell.h"

typedef struct {
    int count;            /* of the whole sweep; 0 if it was refused */
    int rounds;           /* 1 without successive halving */
    ns_cell_state *cells; /* [count], and right on rank 0 */
    /* For NS_SWEEP_PENDING, [count]: the cells, or the places in the request's round, with work. */
    bool *pending;
    ns_footprint memory; /* for NS_SWEEP_CHECK, on rank 0: enough for any cell */
} ns_sweep_result;

/* Collective. Failed cells do not keep the others from running. Free the result on failure too. */
ns_status ns_sweep_visit(ns_sweep_result *result, const ns_sweep_request *request, ns_error *err);
void ns_sweep_result_free(ns_sweep_result *result);

#endif
