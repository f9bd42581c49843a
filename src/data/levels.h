/* The key data.levels: the 16-bit samples that become black and white. */
#ifndef NS_DATA_LEVELS_H
#define NS_DATA_LEVELS_H

#include "core/config.h"
#include "io/images/levels.h"

/* None if the key is empty, or fails ns_check_levels. */
static inline ns_sample_levels ns_levels_of_config(const ns_config *config)
{
    const ns_int_table *given = ns_config_table(config, "data.levels");
    return given->columns == 2 && given->values[0] < given->values[1]
               ? (ns_sample_levels){given->values[0], given->values[1]}
               : (ns_sample_levels){0};
}

static inline ns_status ns_check_levels(const ns_config *config, ns_error *err)
{
    if (ns_levels_of_config(config).white > 0 ||
        ns_config_table(config, "data.levels")->columns == 0)
        return NS_OK;
    return ns_config_fail(config, "data.levels", err,
                          "expected [black, white], the first below the second");
}

#endif
