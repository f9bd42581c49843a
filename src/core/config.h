/* Settings: libconfig files and --set assignments, checked against tables of keys. */
#ifndef NS_CORE_CONFIG_H
#define NS_CORE_CONFIG_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "core/config_key.h"
#include "core/error.h"

typedef struct ns_config ns_config;

/* Has no keys yet. */
ns_config *ns_config_new(void);
/* Adds keys at their defaults. The table must outlive the config. */
void ns_config_declare(ns_config *config, const ns_key *table);
/* The same keys, at their defaults. */
ns_config *ns_config_new_like(const ns_config *config);
/* The same keys, values and origins. */
ns_config *ns_config_copy(const ns_config *config);

void ns_config_free(ns_config *config);

/* Later sources override earlier ones. */
ns_status ns_config_read(ns_config *config, const char *path, ns_error *err);
/* The same for a file's text. */
ns_status ns_config_read_string(ns_config *config, const char *text, const char *path,
                                ns_error *err);
ns_status ns_config_set(ns_config *config, const char *assignment, ns_error *err);

/* Gives a key a value that libconfig parsed from `file`. The name "" takes a group of top-level
 * keys. */
struct config_setting_t;
ns_status ns_config_apply(ns_config *config, const char *name,
                          const struct config_setting_t *setting, const char *file, ns_error *err);

/* Sets a TEXT or PATH key to exactly this text. */
void ns_config_set_text(ns_config *config, const char *name, const char *text);

/* Whether a file or an assignment has given the key a value. */
bool ns_config_is_set(const ns_config *config, const char *name);

/* Whether that was --set. */
bool ns_config_is_assigned(const ns_config *config, const char *name);

/* Gives the key this value, as --set would, unless it is set. It stays unset. */
void ns_config_set_default(ns_config *config, const char *name, const char *text);

/* Keys that are not set take their former values. */
void ns_config_use_former(ns_config *config);

/* For a look at a few keys of a larger config. */
void ns_config_ignore_unknown_keys(ns_config *config);

bool ns_config_has(const ns_config *config, const char *name);

/* Fails if a required key has no value. */
ns_status ns_config_complete(const ns_config *config, ns_error *err);

/* Asking for a key that is in no table, or as another type, is a bug. */
int64_t ns_config_int(const ns_config *config, const char *name);
double ns_config_real(const ns_config *config, const char *name);
bool ns_config_bool(const ns_config *config, const char *name);
const char *ns_config_text(const ns_config *config, const char *name);
int ns_config_choice(const ns_config *config, const char *name); /* its place among the choices */
const ns_int_table *ns_config_table(const ns_config *config, const char *name);

/* The value of a key of any type, as a file would give it. The caller frees the text. */
char *ns_config_value_text(const ns_config *config, const char *name);

/* Puts "FILE:LINE: KEY: " before the message in err, and returns NS_BAD_INPUT. */
ns_status ns_config_blame(const ns_config *config, const char *name, ns_error *err);

#define ns_config_fail(config, name, err, ...) \
    (ns_error_set(err, __VA_ARGS__), ns_config_blame(config, name, err), NS_BAD_INPUT)

/* Writes every key, as a file that reads back to the same values from any folder. */
void ns_config_write(const ns_config *config, FILE *out);

/* The keys in the order of their tables; NULL after the last. */
const ns_key *ns_config_key(const ns_config *config, int index);

/* Whether the name is among these, which spaces separate. "egp.*" stands for all that begin so. */
bool ns_key_matches(const char *name, const char *patterns);

/* Whether both configs give the key one value. */
bool ns_config_same(const ns_config *a, const ns_config *b, const char *name);

typedef bool ns_key_filter(const ns_key *key);

/* Of the names and values of the keys that count. */
uint64_t ns_config_hash(const ns_config *config, ns_key_filter *counts);

/* Names the keys that count and whose values differ; NULL if none do. Both configs have the same
 * keys. The caller frees the text. */
char *ns_config_differences(const ns_config *a, const ns_config *b, ns_key_filter *counts);

#endif
