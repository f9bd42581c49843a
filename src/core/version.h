/* What this program was built from and runs on, for the record of a run. */
#ifndef NS_CORE_VERSION_H
#define NS_CORE_VERSION_H

#include "core/error.h"

#define NS_RELEASE "0.1.0"

/* With "-dirty" if the tree had changes; "unknown" outside git and the archive of `make dist`. The
 * Makefile defines it. */
extern const char ns_commit[];

typedef struct {
    const char *name;
    char version[128];
} ns_library;

/* Whoever starts a library notes it. Only the first line of the version is kept. */
void ns_note_library(const char *name, const char *format, ...) NS_PRINTF(2);

/* From now on each note also goes to this function. */
void ns_on_library(void (*listener)(const ns_library *));

/* In the order of their first notes; NULL after the last. */
const ns_library *ns_library_at(int index);

#endif
