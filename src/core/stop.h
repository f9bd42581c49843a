/* Requests to stop, as this process has received them. */
#ifndef NS_CORE_STOP_H
#define NS_CORE_STOP_H

typedef enum {
    NS_GO_ON,
    NS_STOP_USR1,
    NS_STOP_TERM,
    NS_STOP_INTERRUPT,
    NS_STOP_HANG_UP,
    NS_STOP_PIPE,
    NS_STOP_ASKED,
    NS_STOP_TIME,
    NS_STOP_CAUSES
} ns_stop_cause;

extern const char *const ns_stop_cause_names[NS_STOP_CAUSES];

/* From now on SIGUSR1, SIGTERM, SIGHUP, SIGPIPE and the first SIGINT are only noted. Starts the
 * budget's clock. */
void ns_stop_listen(void);

/* For a library's caller: the signal is only noted, unless it is ignored. The release restores the
 * handlers, withdraws the request, and returns the first signal that came, or 0. */
void ns_stop_hold(int number);
int ns_stop_release(void);

void ns_stop_start_clock(void);

/* A request without a signal, and its withdrawal. The first is safe in a signal handler. */
void ns_stop_ask(void);
void ns_stop_forget(void);

/* Takes on a request, such as another process's, unless this one has its own. */
void ns_stop_pass_on(ns_stop_cause cause);

/* The request received; or else NS_STOP_TIME if a budget above 0 has passed on the clock. */
ns_stop_cause ns_stop_request(double budget_seconds);

#endif
