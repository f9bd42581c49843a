/* Errors as values. A status doubles as the program's exit code. */
#ifndef NS_CORE_ERROR_H
#define NS_CORE_ERROR_H

#define NS_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

typedef enum {
    NS_OK = 0,
    NS_FAILED = 1,
    NS_BAD_INPUT = 2,
    NS_STOPPED = 75 /* on request, with a checkpoint; EX_TEMPFAIL */
} ns_status;

typedef struct {
    char message[2048];
} ns_error;

/* Records a one-line message. The arguments may include err->message itself. */
void ns_error_set(ns_error *err, const char *format, ...) NS_PRINTF(2);

/* Records a message and yields the status. */
#define ns_fail(err, status, ...) (ns_error_set(err, __VA_ARGS__), (status))

#define NS_TRY(call)              \
    do {                          \
        ns_status tried = (call); \
        if (tried != NS_OK)       \
            return tried;         \
    } while (0)

/* For failures that strike one rank in the middle of collective work: memory, device, network.
 * Calls the handler, which must end every rank; without one, aborts. */
void ns_fatal(const char *format, ...) NS_PRINTF(1) __attribute__((noreturn));

/* Returns the handler before. */
typedef void ns_fatal_handler(const char *message);
ns_fatal_handler *ns_on_fatal(ns_fatal_handler *handler);

#endif
