/* Messages for people, on standard error or to a sink. Silent until opened, so only rank 0 speaks.
 */
#ifndef NS_CORE_LOG_H
#define NS_CORE_LOG_H

#include <stdbool.h>

#include "core/error.h"

typedef enum { NS_LOG_SILENT, NS_LOG_PLAIN, NS_LOG_TERMINAL } ns_log_mode;

/* Returns the previous mode. */
ns_log_mode ns_log_open(ns_log_mode mode);

/* Takes lines without their newlines. {0} is standard error. */
typedef struct {
    void (*write)(const char *line, void *data);
    void *data;
} ns_log_sink;

void ns_log_redirect(ns_log_sink sink);

/* Whether a person is watching standard error, directly or through mpirun on this host. */
bool ns_stderr_is_terminal(void);

void ns_log(const char *format, ...) NS_PRINTF(1);

/* A passing state. A terminal redraws one line a few times a second; a log gets a plain line when
 * it has been quiet for half a minute. */
void ns_log_progress(const char *format, ...) NS_PRINTF(1);

/* Monotonic seconds. */
double ns_now(void);

#endif
