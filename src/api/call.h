/* The frame around each call into the library, and the caller's session that it runs in. */
#ifndef NS_API_CALL_H
#define NS_API_CALL_H

#include "api/nesy.h"
#include "comm/comm.h"
#include "core/log.h"
#include "core/text.h"

struct nesy_session {
    ns_comm *world;
    ns_comm alone; /* `world` points here without MPI */
    ns_log_sink log;
    /* The program logs to standard error and handles fatal errors itself, and its clock starts with
     * the process. 0 for other callers. */
    double program_started;
    bool launched; /* by nesy_session_open_launched */
};

/* A session of the same caller with this rank alone. It must not move, and needs no closing. */
void ns_session_alone(nesy_session *alone, const nesy_session *session);

/* When the work of a call begins, for its time and train.max_seconds. */
double ns_session_started(const nesy_session *session);

/* Runs the body of a public function, as nesy.h promises under "Errors" and "The process". */
typedef ns_status ns_call_body(void *arguments, ns_error *err);
nesy_status ns_call(const nesy_session *session, ns_call_body *body, void *arguments);

/* The same for a function without a status, which leaves nesy_error alone. */
void ns_call_to_clean_up(const nesy_session *session, ns_call_body *body, void *arguments);

/* The same for a collective function. The body runs only if no rank has a `fault` in its arguments,
 * and all describe the call alike, as "FUNCTION(what they must share)". */
nesy_status ns_call_collectively(const nesy_session *session, const char *fault, ns_call_body *body,
                                 void *arguments, const char *format, ...) NS_PRINTF(5);

/* Collective: how such a call begins. Fails on all ranks with the first `failure` that is not NULL,
 * or if their `call` differs. */
ns_status ns_begin_together(const nesy_session *session, const char *failure, const char *call,
                            ns_error *err);

static inline bool ns_wants_json(nesy_format format)
{
    return format == NESY_JSON || format == NESY_JSON_AND_TEXT;
}

static inline bool ns_wants_text(nesy_format format)
{
    return format == NESY_TEXT || format == NESY_JSON_AND_TEXT;
}

/* NULL for a format that is one of those, or both. */
const char *ns_format_fault(nesy_format format);

/* For an argument that is wrong on its face: records the message, and returns NESY_BAD_INPUT. */
nesy_status ns_refuse_argument(const char *function, const char *cause);

/* Collective. Ends rank 0's text, which may not have been begun, and gives every rank a copy in
 * *result, unless that is NULL. */
void ns_share_result(ns_comm *world, ns_text_builder *text, char **result);

/* Collective. Gives every rank the status of work that rank 0 has done, however long it took. */
ns_status ns_await_first_rank(ns_comm *world, ns_status status, ns_error *err);

#endif
