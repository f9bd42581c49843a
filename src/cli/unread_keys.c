#include "cli/unread_keys.h"

const char *ns_why_unread(const ns_workspace *workspace, const char *key)
{
    if (ns_key_matches(key, "threads device gpu.* comm.timeout data.cache egp.cache"))
        return NULL;
    if (workspace->purpose >= NS_TO_EVALUATE && ns_key_matches(key, "name family defaults"))
        return "the run has its own";
    return workspace->family->unread(workspace->task, workspace->config, workspace->purpose, key);
}

ns_status ns_fail_unread(const char *key, const char *why, ns_error *err)
{
    return ns_fail(err, NS_BAD_INPUT, "--set %s: would have no effect: %s", key, why);
}

ns_status ns_refuse_unread(const ns_workspace *workspace, ns_error *err)
{
    const ns_config *config = workspace->config, *own = workspace->own;
    const ns_key *key;
    for (int i = 0; (key = ns_config_key(config, i)) != NULL; i++) {
        if (!ns_config_is_assigned(config, key->name) ||
            (own && ns_config_same(own, config, key->name)))
            continue;
        const char *why = ns_why_unread(workspace, key->name);
        if (why)
            return ns_fail_unread(key->name, why, err);
    }
    return NS_OK;
}
