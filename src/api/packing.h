/* Several cells at a time in one job: groups of ranks take the next cell as they become free. */
#ifndef NS_API_PACKING_H
#define NS_API_PACKING_H

#include "api/cell.h"
#include "train/tickets.h"

typedef struct {
    ns_cell_visitor own;
    ns_comm *world;
    ns_tickets *tickets;
    int issued; /* tickets, in the calls so far */
} ns_groups;

/* All are collective over the visitor's ranks, which the request's ranks_per_cell must divide. */

/* Close it on failure too. */
ns_status ns_groups_open(ns_groups *groups, const ns_cell_visitor *visitor, ns_error *err);
void ns_groups_close(ns_groups *groups);

/* Visits the cells, in an order of its own, and notes their states on every rank. A failed cell is
 * NS_OK. */
ns_status ns_groups_visit(ns_groups *groups, const ns_cell_order *orders, int count, ns_error *err);

#endif
