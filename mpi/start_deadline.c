#include "mpi/start_deadline.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "comm/comm.h"

#define LONGEST_TIMEOUT 1000000
#define FIRST_WORD_SECONDS 5 /* the other ranks speak only if rank 0 is the one that is missing */

static ns_error overdue;
static struct sigaction callers_action;
static unsigned callers_seconds;

static void give_up(int signal NS_UNUSED)
{
    ssize_t written NS_UNUSED = write(STDERR_FILENO, overdue.message, strlen(overdue.message));
    _exit(NS_FAILED);
}

ns_status ns_start_deadline_set(long rank, ns_error *err)
{
    const char *text = getenv("NESY_START_TIMEOUT");
    char *end = NULL;
    long seconds = text ? strtol(text, &end, 10) : NS_DEFAULT_TIMEOUT;
    ns_status status = NS_OK;
    if (text && (*end || seconds < 1 || seconds > LONGEST_TIMEOUT)) {
        status = ns_fail(err, NS_BAD_INPUT,
                         "NESY_START_TIMEOUT is \"%.40s\"; expected whole seconds from 1 to %d",
                         text, LONGEST_TIMEOUT);
        seconds = NS_DEFAULT_TIMEOUT;
    }
    ns_error_set(&overdue,
                 "nesy: the ranks have not all met in %ld s (NESY_START_TIMEOUT); one has not "
                 "started, or MPI has no network between them; a command that only one rank starts "
                 "needs NESY_ALONE=1 (on rank %ld, %s)\n",
                 seconds, rank, ns_comm_solo()->hosts[0].text);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_up}, &callers_action);
    callers_seconds = alarm((unsigned)seconds + (rank > 0 ? FIRST_WORD_SECONDS : 0));
    return status;
}

void ns_start_deadline_clear(void)
{
    alarm(callers_seconds);
    sigaction(SIGALRM, &callers_action, NULL);
}
