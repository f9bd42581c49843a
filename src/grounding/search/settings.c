#include "grounding/search/settings.h"

#include <string.h>

#include "grounding/egp/proxy.h"

#define PROXY_GROUP "egp.proxy."

const ns_key ns_search_keys[] = {
    {"egp.search", NS_KEY_BOOL, "true", .former = "false"},
    {"search.pictures", NS_KEY_INT, "6000", .low = 1, .high = 1e5},
    {"search.dims", NS_KEY_INT, "48", .low = 1, .high = 256},
    {"search.rounds", NS_KEY_INT, "12", .high = 1000},
    {"search.label_prior", NS_KEY_BOOL, .default_value = "true"},
    {"search.baselines", NS_KEY_CHOICE, "doubt", .choices = "doubt, always, never"},
    {"search.plain_share", NS_KEY_REAL, "0.25", .low = 0.001, .high = 1},
    {0},
};

ns_search_settings ns_search_settings_from(const ns_config *config)
{
    return (ns_search_settings){
        .sample = {.images = (int)ns_config_int(config, "search.pictures"),
                   .dims = (int)ns_config_int(config, "search.dims"),
                   .key = ns_subkey((uint64_t)ns_config_int(config, "seed"), NS_FOR_SEARCH)},
        .rounds = (int)ns_config_int(config, "search.rounds"),
        .baselines = (ns_baselines)ns_config_choice(config, "search.baselines"),
        .plain_share = ns_config_real(config, "search.plain_share")};
}

/* Who sets a key of the paper's proxy means it to be used. */
void ns_search_defaults(ns_config *config)
{
    for (const ns_key *key = ns_proxy_keys; key->name; key++) {
        if (strncmp(key->name, PROXY_GROUP, strlen(PROXY_GROUP)) == 0 &&
            ns_config_is_set(config, key->name))
            ns_config_set_default(config, "egp.search", "false");
    }
    if (!ns_searches(config))
        return;
    ns_config_set_default(config, "egp.weight", "0.3");
    if (ns_names_a_proxy(config)) {
        ns_config_set_default(config, "search.baselines", "always");
        return;
    }
    /* As one candidate among many, the paper's proxy gets a short recipe. */
    ns_config_set_default(config, "egp.proxy.epochs", "4");
    ns_config_set_default(config, "egp.proxy.sample", "2500");
    ns_config_set_default(config, "egp.proxy.umap_epochs", "100");
    ns_config_set_default(config, "egp.proxy.restarts", "5");
}

bool ns_searches(const ns_config *config)
{
    return ns_config_bool(config, "egp.search") && ns_config_bool(config, "egp.align");
}

bool ns_names_a_proxy(const ns_config *config)
{
    return ns_config_choice(config, "egp.proxy.encoder") != NS_ENCODER_N2D ||
           ns_config_table(config, "egp.proxy.bind")->columns > 0 ||
           *ns_config_text(config, "egp.proxy.embeddings");
}
