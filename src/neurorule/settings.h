/* The keys of a NeuroRule config; docs/neurorule.md describes them. */
#ifndef NS_NEURORULE_SETTINGS_H
#define NS_NEURORULE_SETTINGS_H

#include "core/config.h"

typedef enum { NS_PREDCLS, NS_SGCLS, NS_SGDET } ns_sgg_mode;

/* Every key, at its default. */
ns_config *ns_neurorule_config(void);

static inline ns_sgg_mode ns_sgg_mode_of(const ns_config *config)
{
    return (ns_sgg_mode)ns_config_choice(config, "task");
}

/* Such a run must train on as it began. */
static inline bool ns_is_first_edition(const ns_config *config)
{
    return ns_config_int(config, "defaults") == 1;
}

/* Refuses values that do not go together. */
ns_status ns_check_neurorule_keys(const ns_config *config, ns_error *err);

#endif
