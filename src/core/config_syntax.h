/* Parses libconfig text so that it means the same in every version of the library. */
#ifndef NS_CORE_CONFIG_SYNTAX_H
#define NS_CORE_CONFIG_SYNTAX_H

#include <libconfig.h>

#include "core/error.h"

/* `@include "x"` arrives as a string setting whose name starts with this, for the caller to follow:
 * the library would look in the working folder, forbid overrides, and exit on a folder. */
#define NS_INCLUDE_PREFIX "*include"

/* Parses into an initialised tree. On failure err has the cause and *line the place. */
ns_status ns_config_parse(config_t *tree, const char *text, int *line, ns_error *err);

#endif
