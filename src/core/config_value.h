/* One typed value of a config: its conversion from libconfig and back to text. */
#ifndef NS_CORE_CONFIG_VALUE_H
#define NS_CORE_CONFIG_VALUE_H

#include <libconfig.h>
#include <stdbool.h>

#include "core/config_key.h"
#include "core/error.h"

typedef struct {
    const ns_key *key;
    char *origin; /* "FILE:LINE" or "--set"; NULL while the default holds */
    bool present;
    int64_t integer; /* also a flag, and a choice's place */
    double real;
    char *text;
    ns_int_table table;
} ns_config_value;

bool ns_key_is_textual(const ns_key *key);
bool ns_key_has_members(const ns_key *key);

/* Fails for a path in Windows' spelling, unless a file has that very name. `typed` led to `path`.
 */
ns_status ns_check_slashes(const char *typed, const char *path, ns_error *err);

/* Messages give the cause alone. A path is relative to `file`; NULL means the working folder. */
ns_status ns_value_from_text(ns_config_value *value, const char *text, const char *file,
                             ns_error *err);
ns_status ns_value_from_setting(ns_config_value *value, const config_setting_t *setting,
                                const char *file, ns_error *err);

/* Adds or replaces one member of a NAMED or NAMED_TEXT value. */
ns_status ns_value_set_member(ns_config_value *value, const char *name,
                              const config_setting_t *setting, ns_error *err);

ns_status ns_value_set_text_member(ns_config_value *value, const char *name, const char *text,
                                   ns_error *err);

/* In libconfig syntax. The caller frees the text. */
char *ns_value_text(const ns_config_value *value);

/* It shares only the key. */
ns_config_value ns_value_copy(const ns_config_value *value);

void ns_value_clear(ns_config_value *value);

#endif
