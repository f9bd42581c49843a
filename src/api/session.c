#include "api/session.h"

#include <locale.h>
#include <omp.h>
#include <pthread.h>
#include <setjmp.h>

#include "core/memory.h"
#include "core/stop.h"
#include "core/version.h"
#include "cpu/cpu.h"
#include "mpi/world.h"

_Static_assert(NESY_FAILED == (int)NS_FAILED && NESY_BAD_INPUT == (int)NS_BAD_INPUT &&
                   NESY_STOPPED == (int)NS_STOPPED,
               "statuses pass unchanged");

static _Thread_local ns_error last_error;

/* The call that is under way. The lock guards it, and all other state of the process. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    const nesy_session *session;
    pthread_t thread;
    int openmp_level;
    jmp_buf exit;
} current;
static ns_error fatal_error; /* once set, no call runs */

/* No other thread or rank may be left waiting by the jump. */
static void leave_or_abort(const char *message)
{
    ns_comm *world = current.session->world;
    if (world->size > 1 || !pthread_equal(pthread_self(), current.thread) ||
        omp_get_level() != current.openmp_level)
        ns_comm_abort(world, message);
    ns_error_set(&fatal_error, "%s", message);
    longjmp(current.exit, 1);
}

static ns_status run_body(ns_call_body *body, void *arguments)
{
    if (*fatal_error.message)
        return ns_fail(&last_error, NS_FAILED, "nesy cannot go on in this process after: %s",
                       fatal_error.message);
    if (setjmp(current.exit))
        return ns_fail(&last_error, NS_FAILED, "%s", fatal_error.message);
    return body(arguments, &last_error);
}

static ns_status run_as_guest(const nesy_session *session, ns_call_body *body, void *arguments)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL), callers = uselocale(plain);
    ns_cpu_modes modes = ns_cpu_save_modes();
    current.session = session;
    current.thread = pthread_self();
    current.openmp_level = omp_get_level();
    ns_on_fatal(leave_or_abort);
    ns_log_redirect(session->log);
    ns_log_open(session->log.write && session->world->rank == 0 ? NS_LOG_PLAIN : NS_LOG_SILENT);
    ns_stop_start_clock();

    ns_status status = run_body(body, arguments);

    ns_log_open(NS_LOG_SILENT);
    ns_log_redirect((ns_log_sink){0});
    ns_on_fatal(NULL);
    ns_cpu_restore_modes(&modes);
    uselocale(callers);
    freelocale(plain);
    return status;
}

nesy_status ns_session_call(const nesy_session *session, ns_call_body *body, void *arguments)
{
    pthread_mutex_lock(&lock);
    ns_status status = session->program_started > 0 ? body(arguments, &last_error)
                                                    : run_as_guest(session, body, arguments);
    pthread_mutex_unlock(&lock);
    if (status == NS_OK)
        *last_error.message = '\0';
    return (nesy_status)status;
}

void ns_session_clean_up(const nesy_session *session, ns_call_body *body, void *arguments)
{
    ns_error before = last_error;
    ns_session_call(session, body, arguments);
    last_error = before;
}

ns_status ns_check_format(nesy_format format, ns_error *err)
{
    return format == NESY_JSON || format == NESY_TEXT
               ? NS_OK
               : ns_fail(err, NS_BAD_INPUT, "the format must be NESY_JSON or NESY_TEXT");
}

nesy_status ns_refuse_argument(const char *function, const char *cause)
{
    return ns_fail(&last_error, NESY_BAD_INPUT, "%s: %s", function, cause);
}

const char *nesy_error(void)
{
    return last_error.message;
}

const char *nesy_version(void)
{
    return NS_RELEASE;
}

void nesy_free(char *result)
{
    free(result);
}

void nesy_request_stop(void)
{
    ns_stop_ask();
}

void ns_session_alone(nesy_session *alone, const nesy_session *session)
{
    *alone = (nesy_session){&alone->alone, *ns_comm_solo(), session->log, session->program_started};
    if (session->program_started == 0)
        alone->alone.job = session->world->job;
}

double ns_session_started(const nesy_session *session)
{
    return session->program_started > 0 ? session->program_started : ns_now();
}

typedef struct {
    nesy_session **out;
    const int *communicator; /* NULL without MPI */
} opening;

static ns_status open_session(void *arguments, ns_error *err)
{
    const opening *o = arguments;
    ns_comm *world = NULL;
    if (o->communicator)
        NS_TRY(ns_world_join(&world, *o->communicator, err));
    nesy_session *session = *o->out = NS_NEW(nesy_session, 1);
    session->alone = *ns_comm_solo();
    session->world = world ? world : &session->alone;
    session->world->job = ns_place_in_job(session->world);
    return NS_OK;
}

static nesy_status open_with(nesy_session **session, const int *communicator)
{
    if (!session)
        return ns_refuse_argument("nesy_session_open", "session is NULL");
    *session = NULL;
    return ns_session_call(&(nesy_session){.world = ns_comm_solo()}, open_session,
                           &(opening){session, communicator});
}

nesy_status nesy_session_open(nesy_session **session)
{
    return open_with(session, NULL);
}

nesy_status nesy_session_open_fortran(nesy_session **session, int communicator)
{
    return open_with(session, &communicator);
}

static ns_status close_world(void *world, ns_error *err NS_UNUSED)
{
    ((ns_comm *)world)->close(world);
    return NS_OK;
}

void nesy_session_close(nesy_session *session)
{
    if (session)
        ns_session_clean_up(session, close_world, session->world);
    free(session);
}

void nesy_session_set_log(nesy_session *session, void (*log)(const char *line, void *data),
                          void *data)
{
    if (session)
        session->log = (ns_log_sink){log, data};
}

void ns_share_result(ns_comm *world, ns_text_builder *text, char **result)
{
    char *own = text->stream ? ns_text_end(text) : NULL;
    char *shared = ns_comm_broadcast_text(world, own ? own : "");
    free(own);
    if (result)
        *result = shared;
    else
        free(shared);
}

ns_status ns_await_first_rank(ns_comm *world, ns_status status, ns_error *err)
{
    double timeout = world->timeout;
    if (world->rank > 0)
        world->timeout = INFINITY;
    status = ns_comm_agree(world, status, err);
    world->timeout = timeout;
    return status;
}
