/* What run folders say about their runs, whichever model family wrote them. */
#ifndef NS_REPORT_RECORDS_H
#define NS_REPORT_RECORDS_H

#include <stdint.h>

#include "io/fields.h"

typedef enum {
    NS_RECORD_FINISHED,
    NS_RECORD_FAILED,
    NS_RECORD_UNFINISHED,
    NS_RECORD_DROPPED,    /* by successive halving */
    NS_RECORD_UNREADABLE, /* damaged, or from a newer release */
    NS_RECORD_STATES
} ns_record_state;

extern const char *const ns_record_state_names[NS_RECORD_STATES];

typedef struct {
    char *path; /* as reached from the folder that was given */
    ns_record_state state;
    char *message;     /* why it failed, was dropped or cannot be read; otherwise "" */
    ns_fields config;  /* empty if unreadable */
    uint64_t source;   /* of its data, as in ns_data_digest */
    ns_fields metrics; /* empty unless finished */
} ns_record;

typedef struct {
    ns_record *items; /* in the natural order of their paths */
    int count;
    int in_state[NS_RECORD_STATES];
} ns_records;

/* The text of a run's config with every key of this release; NULL if that cannot be told. The
 * caller frees it. */
typedef char *ns_config_completer(const char *path);

/* Finds each run in and below the folders once, and logs a warning for each that is unreadable.
 * Fails if a folder is missing or no run can be read. Free *records on failure too. */
ns_status ns_records_find(ns_records *records, const char *const *folders, int count,
                          ns_error *err);

/* Makes the configs comparable: keys that an older run lacks get the values that held then, and
 * runs that read the same data get the same paths. */
void ns_records_align(ns_records *records, ns_config_completer *complete);
void ns_records_free(ns_records *records);

/* Logs a message that may hold users' text. */
void ns_log_warning_text(const char *message);

/* As strcmp, but numbers go by value: 2 before 10, and 0.002 before 0.01. */
int ns_natural_order(const char *a, const char *b);

#endif
