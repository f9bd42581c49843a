/* Several cells at a time in one job: groups of ranks take the next cell as they become free. */
#ifndef NS_API_PACKING_H
#define NS_API_PACKING_H

#include "api/cell.h"
#include "train/tickets.h"

typedef struct {
    ns_cell_visitor group;
    ns_comm *world;
    ns_tickets *tickets;
    int issued; /* tickets, in the calls so far */
} ns_pack;

/* All are collective over the visitor's ranks, which the request's ranks_per_cell must divide. */

/* Close it on failure too. */
ns_status ns_pack_open(ns_pack *pack, const ns_cell_visitor *visitor, ns_error *err);
void ns_pack_close(ns_pack *pack);

/* Visits the cells, in an order of its own, and notes their states on every rank. A failed cell is
 * NS_OK. */
ns_status ns_pack_visit(ns_pack *pack, const ns_cell_order *orders, int count, ns_error *err);

#endif
