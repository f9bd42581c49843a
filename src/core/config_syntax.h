/* Parses libconfig text so that it means the same in every version of the library. */
#ifndef NS_CORE_CONFIG_SYNTAX_H
#define NS_CORE_CONFIG_SYNTAX_H

#include <libconfig.h>
#include <stdbool.h>

#include "core/error.h"

/* Parses into an initialised tree. On failure err has the cause and *line the place. */
ns_status ns_config_parse(config_t *tree, const char *text, int *line, ns_error *err);

/* ns_config_parse for a file; messages name file and line. */
ns_status ns_config_parse_file(config_t *tree, const char *path, ns_error *err);

/* `@include "x"` arrives as a string setting, for the caller to follow: the library would look in
 * the working folder, forbid overrides, and exit on a folder. */
bool ns_is_include(const config_setting_t *setting);

#endif
