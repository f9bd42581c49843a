/* The functions of nesy.h that open, close and steer a session. */
#include "api/call.h"
#include "core/memory.h"
#include "core/stop.h"
#include "core/version.h"
#include "mpi/world.h"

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

void nesy_hold_signal(int number)
{
    ns_stop_hold(number);
}

void nesy_release_signals(int *arrived)
{
    int number = ns_stop_release();
    if (arrived)
        *arrived = number;
}

typedef struct {
    nesy_session **out;
    const int *communicator; /* or NULL */
    bool launched;
} opening;

static ns_status open_session(void *arguments, ns_error *err)
{
    const opening *o = arguments;
    ns_comm *world = ns_comm_solo();
    ns_status status = o->communicator ? ns_world_join(&world, *o->communicator, err)
                       : o->launched   ? ns_world_open_in_library(&world, err)
                                       : NS_OK;
    if (status != NS_OK) {
        world->close(world);
        return status;
    }
    nesy_session *session = *o->out = NS_NEW(nesy_session, 1);
    session->alone = *ns_comm_solo();
    session->world = world == ns_comm_solo() ? &session->alone : world;
    session->world->job = ns_place_in_job(session->world);
    session->launched = o->launched;
    return NS_OK;
}

static nesy_status open_with(opening request)
{
    if (!request.out)
        return ns_refuse_argument("nesy_session_open", "session is NULL");
    *request.out = NULL;
    return ns_call(&(nesy_session){.world = ns_comm_solo()}, open_session, &request);
}

nesy_status nesy_session_open(nesy_session **session)
{
    return open_with((opening){session, NULL, false});
}

nesy_status nesy_session_open_fortran(nesy_session **session, int communicator)
{
    return open_with((opening){session, &communicator, false});
}

nesy_status nesy_session_open_launched(nesy_session **session)
{
    return open_with((opening){session, NULL, true});
}

void nesy_session_place(const nesy_session *session, int *rank, int *size)
{
    *rank = session->world->rank;
    *size = session->world->size;
}

typedef struct {
    const nesy_session *session;
    const char *failure;
} agreement;

static ns_status agree(void *arguments, ns_error *err)
{
    const agreement *a = arguments;
    return ns_begin_together(a->session, a->failure, "a further call", err);
}

nesy_status nesy_session_agree(nesy_session *session, const char *failure)
{
    if (!session)
        return ns_refuse_argument(__func__, "the session is NULL");
    return ns_call(session, agree, &(agreement){session, failure});
}

static ns_status close_world(void *arguments, ns_error *err)
{
    const nesy_session *session = arguments;
    ns_comm *world = session->world;
    /* A rank that leaves early fails each call of the others, until they leave too. */
    while (session->launched && world->size > 1 &&
           ns_begin_together(session, NULL, "the end of the session", err) != NS_OK)
        continue;
    world->close(world);
    return NS_OK;
}

void nesy_session_close(nesy_session *session)
{
    if (session)
        ns_call_to_clean_up(session, close_world, session);
    free(session);
}

void nesy_session_set_log(nesy_session *session, void (*log)(const char *line, void *data),
                          void *data)
{
    if (session)
        session->log = (ns_log_sink){log, data};
}
