#include "core/stop.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "core/log.h"

const char *const ns_stop_cause_names[NS_STOP_CAUSES] = {
    "",           "SIGUSR1",          "SIGTERM", "Ctrl-C", "SIGHUP", "a closed output pipe",
    "the caller", "train.max_seconds"};

static atomic_int received; /* the handler may run on any thread */
static atomic_bool asked;
static double clock_started;

static void note(int number)
{
    received = number == SIGUSR1   ? NS_STOP_USR1
               : number == SIGTERM ? NS_STOP_TERM
               : number == SIGHUP  ? NS_STOP_HANG_UP
               : number == SIGPIPE ? NS_STOP_PIPE
               : number == SIGINT  ? NS_STOP_INTERRUPT
                                   : NS_STOP_ASKED;
}

void ns_stop_start_clock(void)
{
    clock_started = ns_now();
}

void ns_stop_ask(void)
{
    asked = true;
}

void ns_stop_forget(void)
{
    asked = false;
}

void ns_stop_pass_on(ns_stop_cause cause)
{
    if (cause != NS_GO_ON && received == NS_GO_ON)
        received = cause;
}

void ns_stop_listen(void)
{
    ns_stop_start_clock();
    struct sigaction action = {.sa_handler = note, .sa_flags = SA_RESTART};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGPIPE, &action, NULL);
    struct sigaction before; /* nohup ignores it */
    if (sigaction(SIGHUP, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
    action.sa_flags |= (int)SA_RESETHAND;
    sigaction(SIGINT, &action, NULL);
}

static struct {
    bool held;
    struct sigaction callers;
} signals[NSIG];
static atomic_int first_held;

static void note_held(int number)
{
    if (first_held == 0)
        first_held = number;
    note(number);
}

void ns_stop_hold(int number)
{
    if (number < 1 || number >= NSIG || signals[number].held ||
        sigaction(number, NULL, &signals[number].callers) != 0 ||
        signals[number].callers.sa_handler == SIG_IGN)
        return;
    struct sigaction action = {.sa_handler = note_held, .sa_flags = SA_RESTART};
    signals[number].held = sigaction(number, &action, NULL) == 0;
}

int ns_stop_release(void)
{
    for (int number = 1; number < NSIG; number++) {
        if (signals[number].held)
            sigaction(number, &signals[number].callers, NULL);
        signals[number].held = false;
    }
    received = NS_GO_ON;
    int first = first_held;
    first_held = 0;
    return first;
}

ns_stop_cause ns_stop_request(double budget_seconds)
{
    if (received != NS_GO_ON)
        return (ns_stop_cause)received;
    if (asked)
        return NS_STOP_ASKED;
    return budget_seconds > 0 && ns_now() - clock_started >= budget_seconds ? NS_STOP_TIME
                                                                            : NS_GO_ON;
}
