/* Parses libconfig text so that it means the same in every version of the library. */
#ifndef NS_CORE_CONFIG_SYNTAX_H
#define NS_CORE_CONFIG_SYNTAX_H

#include <libconfig.h>

#include "core/config.h"

/* Parses into an initialised tree. On failure err has the cause and *line the place. */
ns_status ns_config_parse(config_t *tree, const char *text, int *line, ns_error *err);

/* A file's text without its byte-order mark. On success the caller frees it. */
ns_status ns_config_read_text(const char *path, size_t limit, char **text, ns_error *err);

/* ns_config_parse for a file; messages name file and line. */
ns_status ns_config_parse_file(config_t *tree, const char *path, ns_error *err);

/* `@include "x"` arrives as a string setting, for the caller to follow: the library would look in
 * the working folder, forbid overrides, and exit on a folder. */
bool ns_is_include(const config_setting_t *setting);

/* Gives a key of the config a value that was parsed from `file`. The name "" takes a group of
 * top-level keys. */
ns_status ns_config_apply(ns_config *config, const char *name, const config_setting_t *setting,
                          const char *file, ns_error *err);

#endif
