/* Every key with its defaults, in the sections of docs/reference/keys.md. */
#ifndef NS_CLI_KEY_CATALOG_H
#define NS_CLI_KEY_CATALOG_H

#include <stdbool.h>

#include "core/config_key.h"
#include "train/settings.h"

/* Who reads a key: the families, by ns_family_id, and then nesy bench. */
enum { NS_BENCH_READER = NS_FAMILIES, NS_KEY_READERS };

extern const char *const ns_key_reader_names[NS_KEY_READERS];

typedef struct {
    const char *title;
    unsigned readers;     /* a bit for each */
    const char *patterns; /* as for ns_key_matches; a later section's keys are left out */
    const char *page;     /* that explains the topic, below docs/ */
    const char *note;     /* a sentence on all its keys, or NULL */
} ns_key_section;

/* The values are those of a config that sets only the required keys, as a file would give them.
 * They are NULL for a required key, and for one who does not read it. */
typedef struct {
    const ns_key *key;
    const ns_key_section *section;
    char *value[NS_KEY_READERS];
    char *former[NS_KEY_READERS]; /* with defaults = 1; NULL if that changes nothing */
} ns_key_entry;

typedef struct {
    ns_key_entry *entries; /* section by section */
    int count;
} ns_key_catalog;

ns_key_catalog ns_key_catalog_new(void);
void ns_key_catalog_free(ns_key_catalog *catalog);

static inline bool ns_reads_section(int reader, const ns_key_section *section)
{
    return section->readers >> reader & 1;
}

#endif
