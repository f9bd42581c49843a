#include "core/version.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define MAX_LIBRARIES 24

static ns_library libraries[MAX_LIBRARIES];
static int count;
static void (*library_listener)(const ns_library *);

void ns_note_library(const char *name, const char *format, ...)
{
    int at = 0;
    while (at < count && strcmp(libraries[at].name, name) != 0)
        at++;
    assert(at < MAX_LIBRARIES);
    count += at == count;
    ns_library *library = &libraries[at];
    library->name = name;
    va_list args;
    va_start(args, format);
    vsnprintf(library->version, sizeof library->version, format, args);
    va_end(args);
    library->version[strcspn(library->version, "\n")] = '\0';
    if (library_listener)
        library_listener(library);
}

void ns_on_library(void (*listener)(const ns_library *))
{
    library_listener = listener;
}

const ns_library *ns_library_at(int index)
{
    return index < count ? &libraries[index] : NULL;
}
