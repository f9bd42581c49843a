/* One cell of a sweep: its config, its state, and its training. */
#ifndef NS_API_CELL_H
#define NS_API_CELL_H

#include "api/workspace.h"
#include "core/intern.h"

typedef enum {
    NS_SWEEP_RUN,
    NS_SWEEP_OVERWRITE,
    /* The rest run nothing. */
    NS_SWEEP_LIST,
    NS_SWEEP_PENDING, /* the same, and logs nothing of absent data */
    NS_SWEEP_COUNT,   /* looks at no cell */
    NS_SWEEP_CHECK    /* surveys the data of those that are not finished */
} ns_sweep_action;

typedef struct {
    const nesy_session *session;
    const char *path, *out;         /* `out` may be NULL to count or check */
    const char *const *assignments; /* end with NULL */
    ns_sweep_action action;
    const char *index, *index_source; /* a cell's or task's number as typed, or NULL; and where */
    /* Each of these is 0 unless given. */
    int tasks; /* among which the cells are shared out */
    int round; /* of successive halving, from 1 */
    int ranks_per_cell;
} ns_sweep_request;

typedef struct {
    bool visited;
    ns_run_state state;
    char *folder, *message; /* the folder is relative to `out`; a failed or dropped cell says why */
} ns_cell_state;

/* The ranks that visit cells together. */
typedef struct {
    const ns_sweep_request *request;
    const ns_sweep *sweep;
    ns_comm *ranks;
    ns_cell_state *cells; /* [all]; the messages are on the first of these ranks */
    bool single;          /* one cell was asked for by its number */
    bool has_trained;     /* so a request to stop is heeded before the next cell */
    /* A lone rank among others that work can outlive a fatal error, but visits no more cells. */
    bool may_retire, has_retired;
    ns_interner unchanged; /* data that has been compared with a finished cell's */
} ns_cell_visitor;

/* A cell, and how far to take it. */
typedef struct {
    int cell;
    int pause_epoch; /* 0: to its end */
    ns_sweep_action action;
} ns_cell_order;

/* Not collective. Free the workspace on failure too. */
ns_status ns_cell_configure(const ns_cell_visitor *visitor, int cell, ns_workspace *workspace,
                            ns_error *err);

/* Not collective. The caller frees it. */
char *ns_cell_path(const ns_cell_visitor *visitor, int cell);

/* Not collective. The message may be NULL. */
void ns_cell_note(const ns_cell_visitor *visitor, int cell, ns_run_state state,
                  const char *message);

/* Collective. Notes the cell's state, and trains it if that is ordered and due. A pause is NS_OK.
 */
ns_status ns_cell_visit(ns_cell_visitor *visitor, ns_cell_order order, ns_error *err);

#endif
