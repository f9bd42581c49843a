/* A --set that nothing will read must not look as if it were obeyed. */
#ifndef NS_CLI_UNREAD_KEYS_H
#define NS_CLI_UNREAD_KEYS_H

#include "cli/workspace.h"

/* Why nothing will read the key, or NULL. It knows more once the task is loaded. */
const char *ns_why_unread(const ns_workspace *workspace, const char *key);

/* Fails for the first key of a --set that nothing will read. The value that an opened or resumed
 * run has already changes nothing, and passes. */
ns_status ns_refuse_unread(const ns_workspace *workspace, ns_error *err);

ns_status ns_fail_unread(const char *key, const char *why, ns_error *err);

#endif
