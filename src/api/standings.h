/* Where successive halving stands, as the cells' folders tell it. It is worked out anew each time,
 * so every job finds the same. Nothing here is collective. */
#ifndef NS_API_STANDINGS_H
#define NS_API_STANDINGS_H

#include "api/cell.h"

#define NS_HALVING_RECORD "halving.csv"

typedef struct {
    ns_contender *cells; /* [all] */
    bool *finished;      /* [all] */
    int count;
    ns_decisions decisions;
} ns_standings;

/* Fails if the figure is not one of every family's, or no two settings can be compared. */
ns_status ns_standings_check(const ns_cell_visitor *visitor, ns_error *err);

ns_standings ns_standings_read(const ns_cell_visitor *visitor);
void ns_standings_free(ns_standings *standings);

/* Whether the cell is in that round, and has not got to its end. */
bool ns_standings_is_due(const ns_standings *standings, int cell, int round);

/* Writes the decisions to NS_HALVING_RECORD and the cells' folders, and logs what is new. */
ns_status ns_standings_record(const ns_standings *standings, const ns_cell_visitor *visitor,
                              ns_error *err);

/* Notes which of the visited cells are paused or dropped. */
void ns_standings_note(const ns_standings *standings, const ns_cell_visitor *visitor);

#endif
