#include "api/call.h"

#include <locale.h>
#include <omp.h>
#include <pthread.h>
#include <setjmp.h>

#include "api/ranks_agree.h"
#include "core/memory.h"
#include "core/printable.h"
#include "core/stop.h"
#include "cpu/cpu.h"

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

/* A child has none of OpenMP's threads, and would wait for them. */
static void before_fork(void)
{
#if __GNUC__ >= 9 || defined(__clang__)
    omp_pause_resource_all(omp_pause_soft);
#endif
}

static void after_fork_in_child(void)
{
    if (pthread_mutex_trylock(&lock) != 0)
        ns_error_set(&fatal_error, "a fork in the middle of a call");
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, NULL, after_fork_in_child);
}

/* Paths may be any bytes, and a long name may have been cut inside a character. */
static void log_as_utf8(const char *line, void *data NS_UNUSED)
{
    char *text = ns_printable(line);
    current.session->log.write(text, current.session->log.data);
    free(text);
}

static void make_utf8(ns_error *error)
{
    char *text = ns_printable(error->message);
    size_t length = strnlen(text, sizeof error->message - 1);
    while ((text[length] & 0xc0) == 0x80)
        length--;
    ns_error_set(error, "%.*s", (int)length, text);
    free(text);
}

static ns_status run_with_own_modes(const nesy_session *session, ns_call_body *body,
                                    void *arguments)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL), callers = uselocale(plain);
    ns_cpu_modes modes = ns_cpu_save_modes();
    current.session = session;
    current.thread = pthread_self();
    current.openmp_level = omp_get_level();
    ns_on_fatal(leave_or_abort);
    ns_log_redirect((ns_log_sink){log_as_utf8, NULL});
    ns_log_open(session->log.write && session->world->rank == 0 ? NS_LOG_PLAIN : NS_LOG_SILENT);
    ns_stop_start_clock();

    ns_status status = run_body(body, arguments);

    ns_log_open(NS_LOG_SILENT);
    ns_log_redirect((ns_log_sink){0});
    ns_on_fatal(NULL);
    if (status != NS_OK)
        make_utf8(&last_error);
    ns_cpu_restore_modes(&modes);
    uselocale(callers);
    freelocale(plain);
    return status;
}

nesy_status ns_call(const nesy_session *session, ns_call_body *body, void *arguments)
{
    pthread_mutex_lock(&lock);
    ns_status status = session->program_started > 0 ? body(arguments, &last_error)
                                                    : run_with_own_modes(session, body, arguments);
    pthread_mutex_unlock(&lock);
    if (status == NS_OK)
        *last_error.message = '\0';
    return (nesy_status)status;
}

typedef struct {
    const nesy_session *session;
    const char *call, *fault;
    ns_call_body *body;
    void *arguments;
} collective_call;

ns_status ns_begin_together(const nesy_session *session, const char *failure, const char *call,
                            ns_error *err)
{
    ns_comm *world = session->world;
    /* Between calls a caller's rank may work as long as it likes. */
    if (session->program_started == 0)
        world->timeout = INFINITY;
    ns_status status =
        ns_comm_agree(world, failure ? ns_fail(err, NS_BAD_INPUT, "%s", failure) : NS_OK, err);
    world->timeout = NS_DEFAULT_TIMEOUT;
    NS_TRY(status);
    return ns_ranks_agree_on_text(world, "the call", call, err);
}

static ns_status agree_and_run(void *self, ns_error *err)
{
    const collective_call *c = self;
    ns_error fault;
    if (c->fault)
        ns_error_set(&fault, "%.*s: %s", (int)strcspn(c->call, "("), c->call, c->fault);
    NS_TRY(ns_begin_together(c->session, c->fault ? fault.message : NULL, c->call, err));
    return c->body(c->arguments, err);
}

nesy_status ns_call_collectively(const nesy_session *session, const char *fault, ns_call_body *body,
                                 void *arguments, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *call = ns_vformat(format, values);
    va_end(values);
    nesy_status status =
        ns_call(session, agree_and_run, &(collective_call){session, call, fault, body, arguments});
    free(call);
    return status;
}

void ns_call_to_clean_up(const nesy_session *session, ns_call_body *body, void *arguments)
{
    ns_error before = last_error;
    ns_call(session, body, arguments);
    last_error = before;
}

const char *ns_format_fault(nesy_format format)
{
    return ns_wants_json(format) || ns_wants_text(format)
               ? NULL
               : "the format must be NESY_JSON or NESY_TEXT, or both";
}

nesy_status ns_refuse_argument(const char *function, const char *cause)
{
    return ns_fail(&last_error, NESY_BAD_INPUT, "%s: %s", function, cause);
}

const char *nesy_error(void)
{
    return last_error.message;
}

void ns_session_alone(nesy_session *alone, const nesy_session *session)
{
    *alone = (nesy_session){&alone->alone, *ns_comm_solo(), session->log, session->program_started,
                            false};
    if (session->program_started == 0)
        alone->alone.job = session->world->job;
}

double ns_session_started(const nesy_session *session)
{
    return session->program_started > 0 ? session->program_started : ns_now();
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
