/* The ranks that a caller has given, and the frame around each call into the library. */
#ifndef NS_API_SESSION_H
#define NS_API_SESSION_H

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
};

/* A session of the same caller with this rank alone. It must not move, and needs no closing. */
void ns_session_alone(nesy_session *alone, const nesy_session *session);

/* When the work of a call begins, for its time and train.max_seconds. */
double ns_session_started(const nesy_session *session);

/* Runs the body of a public function, as nesy.h promises under "Errors" and "The process". */
typedef ns_status ns_call_body(void *arguments, ns_error *err);
nesy_status ns_session_call(const nesy_session *session, ns_call_body *body, void *arguments);

/* The same for a function without a status, which leaves nesy_error alone. */
void ns_session_clean_up(const nesy_session *session, ns_call_body *body, void *arguments);

/* Fails unless it is NESY_JSON or NESY_TEXT. */
ns_status ns_check_format(nesy_format format, ns_error *err);

/* For an argument that is wrong on its face: records the message, and returns NESY_BAD_INPUT. */
nesy_status ns_refuse_argument(const char *function, const char *cause);

/* Collective. Ends rank 0's text, which may not have been begun, and gives every rank a copy in
 * *result, unless that is NULL. */
void ns_share_result(ns_comm *world, ns_text_builder *text, char **result);

/* Collective. Gives every rank the status of work that rank 0 has done, however long it took. */
ns_status ns_await_first_rank(ns_comm *world, ns_status status, ns_error *err);

#endif
