#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static ns_fatal_handler *fatal_handler;

/* Control characters from users' text would break the line or drive the terminal. */
static ns_error one_line(const char *format, va_list args)
{
    ns_error line;
    vsnprintf(line.message, sizeof line.message, format, args);
    for (char *c = line.message; *c; c++) {
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            *c = ' ';
    }
    return line;
}

void ns_error_set(ns_error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    *err = one_line(format, args);
    va_end(args);
}

ns_fatal_handler *ns_on_fatal(ns_fatal_handler *handler)
{
    ns_fatal_handler *before = fatal_handler;
    fatal_handler = handler;
    return before;
}

void ns_fatal(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    ns_error line = one_line(format, args);
    va_end(args);
    if (fatal_handler)
        fatal_handler(line.message);
    fprintf(stderr, "%s\n", line.message);
    abort();
}
