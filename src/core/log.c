#include "core/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define REDRAW_SECONDS 0.2
#define QUIET_SECONDS 30.0
#define CLEAR_LINE "\r\033[K"

static ns_log_mode current_mode;
static ns_log_sink current_sink;
static double last_written;
static bool line_is_open;

double ns_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* mpirun hands its ranks a pipe and copies it to its own standard error. */
static bool mpirun_has_terminal(void)
{
    struct stat own;
    if (!getenv("OMPI_COMM_WORLD_SIZE") || fstat(STDERR_FILENO, &own) || !S_ISFIFO(own.st_mode))
        return false;
    char link[64], target[64] = "";
    snprintf(link, sizeof link, "/proc/%d/fd/2", (int)getppid());
    return readlink(link, target, sizeof target - 1) > 0 && strncmp(target, "/dev/pts/", 9) == 0;
}

bool ns_stderr_is_terminal(void)
{
    return isatty(STDERR_FILENO) || mpirun_has_terminal();
}

ns_log_mode ns_log_open(ns_log_mode mode)
{
    ns_log_mode previous = current_mode;
    if (line_is_open)
        fputs(CLEAR_LINE, stderr);
    line_is_open = false;
    current_mode = mode;
    last_written = ns_now();
    return previous;
}

void ns_log_redirect(ns_log_sink sink)
{
    current_sink = sink;
}

static void write_line(bool leave_open, const char *format, va_list args)
{
    char text[4096];
    vsnprintf(text, sizeof text, format, args);
    char *rest = text;
    while (current_sink.write && rest && *rest)
        current_sink.write(strsep(&rest, "\n"), current_sink.data);
    if (!current_sink.write)
        fprintf(stderr, "%s%s%s", line_is_open ? CLEAR_LINE : "", text, leave_open ? "" : "\n");
    line_is_open = leave_open;
    last_written = ns_now();
}

void ns_log(const char *format, ...)
{
    if (current_mode == NS_LOG_SILENT)
        return;
    va_list args;
    va_start(args, format);
    write_line(false, format, args);
    va_end(args);
}

void ns_log_progress(const char *format, ...)
{
    bool terminal = current_mode == NS_LOG_TERMINAL;
    double pause = !terminal ? QUIET_SECONDS : line_is_open ? REDRAW_SECONDS : 0;
    if (current_mode == NS_LOG_SILENT || ns_now() - last_written < pause)
        return;
    va_list args;
    va_start(args, format);
    write_line(terminal, format, args);
    va_end(args);
}
