/* Where nesy predict streams its results: one format to standard output, or all to files in --out.
 */
#ifndef NS_CLI_OUTPUTS_H
#define NS_CLI_OUTPUTS_H

#include "cli/command.h"
#include "core/file.h"

#define NS_MAX_FORMATS 3

typedef struct {
    const char *name, *file;
    const char *mark; /* by which that file is known as nesy's */
    void (*write)(FILE *out, const void *item, bool first);
} ns_result_format;

typedef struct {
    const ns_result_format *formats; /* the usual one first; one is named json */
    int count;
    const char *noun;          /* for an item */
    const char *names, *files; /* for messages */
} ns_result_kinds;

typedef struct {
    const ns_result_kinds *kinds;
    const char *folder;
    int printed; /* the format of standard output, or −1 */
    ns_output files[NS_MAX_FORMATS];
    int64_t items;
} ns_outputs;

/* Reads --format, --json and --out. Close them on failure too. */
ns_status ns_outputs_choose(ns_outputs *outputs, const ns_result_kinds *kinds,
                            const ns_invocation *call, ns_error *err);
ns_status ns_outputs_open(ns_outputs *outputs, ns_error *err);
ns_status ns_outputs_write(ns_outputs *outputs, const void *item, ns_error *err);

/* No file takes its name unless all are on the disk. */
ns_status ns_outputs_commit(ns_outputs *outputs, ns_error *err);
void ns_outputs_close(ns_outputs *outputs);

#endif
