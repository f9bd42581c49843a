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
    return ns_call(&(nesy_session){.world = ns_comm_solo()}, open_session,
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
        ns_call_to_clean_up(session, close_world, session->world);
    free(session);
}

void nesy_session_set_log(nesy_session *session, void (*log)(const char *line, void *data),
                          void *data)
{
    if (session)
        session->log = (ns_log_sink){log, data};
}
