#include "grounding/search/settings.h"

#include "core/random.h"

const ns_key ns_search_keys[] = {
    {"egp.search", NS_KEY_BOOL, "true", .former = "false"},
    {"search.pictures", NS_KEY_INT, "6000", .low = 1, .high = 1e5},
    {"search.dims", NS_KEY_INT, "48", .low = 1, .high = 256},
    {"search.rounds", NS_KEY_INT, "12", .high = 1000},
    {"search.label_prior", NS_KEY_BOOL, .default_value = "true"},
    {"search.baselines", NS_KEY_CHOICE, "doubt", .choices = NS_BASELINES_NAMES},
    {"search.plain_share", NS_KEY_REAL, "0.25", .low = 0.001, .high = 1},
    {0},
};

ns_search_settings ns_search_settings_from(const ns_config *config, uint64_t seed)
{
    return (ns_search_settings){.enabled = ns_config_bool(config, "egp.search"),
                                .sample = {.images = (int)ns_config_int(config, "search.pictures"),
                                           .dims = (int)ns_config_int(config, "search.dims"),
                                           .key = ns_subkey(seed, NS_FOR_SEARCH)},
                                .rounds = (int)ns_config_int(config, "search.rounds"),
                                .label_prior = ns_config_bool(config, "search.label_prior"),
                                .baselines =
                                    (ns_baselines)ns_config_choice(config, "search.baselines"),
                                .plain_share = ns_config_real(config, "search.plain_share")};
}
