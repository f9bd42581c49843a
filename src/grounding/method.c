#include "grounding/method.h"

#include "grounding/search/settings.h"
#include "train/edition.h"

#include "core/memory.h"
#include "data/images/load.h"
#include "grounding/task.h"

#define METHOD_ADDRESS(name) &ns_##name##_method,
#define METHOD_NAME(name) ", " #name

static const ns_method *const methods[] = {NS_METHODS(METHOD_ADDRESS)};

static const ns_key choice_keys[] = {
    {"method.name", NS_KEY_CHOICE, "semantic", .choices = &NS_METHODS(METHOD_NAME)[2],
     .former = "softensg"},
    {0},
};

const ns_method *ns_chosen_method(const ns_config *config)
{
    return methods[ns_config_choice(config, "method.name")];
}

ns_status ns_method_check(const ns_classifier *classifier, const ns_split *train, ns_error *err)
{
    const ns_config *config = classifier->config;
    const ns_method *method = ns_chosen_method(config);
    if (ns_egp_mode_of(config) == NS_EGP_SAMPLING && !method->samples)
        return ns_config_fail(config, "egp.mode", err, "the method %s has no sampler to guide",
                              ns_config_text(config, "method.name"));
    return method->check ? method->check(classifier, train, err) : NS_OK;
}

ns_config *ns_grounding_config(void)
{
    const ns_key *tables[] = {ns_run_keys,        ns_edition_keys, ns_data_keys, ns_knowledge_keys,
                              ns_classifier_keys, choice_keys,     ns_egp_keys,  ns_search_keys,
                              ns_proxy_keys,      ns_train_keys};
    ns_config *config = ns_config_new();
    for (int i = 0; i < NS_COUNT(tables); i++)
        ns_config_declare(config, tables[i]);
    for (int i = 0; i < NS_COUNT(methods); i++) {
        if (methods[i]->keys)
            ns_config_declare(config, methods[i]->keys);
    }
    ns_config_set_default(config, "train.rate", "0.002");
    ns_config_set_default(config, "train.keep", "recent");
    return config;
}

static bool asks_for_softensg(const ns_config *config)
{
    bool asks = ns_egp_mode_of(config) == NS_EGP_SAMPLING;
    for (const ns_key *key = ns_softensg_method.keys; key->name; key++)
        asks |= ns_config_is_set(config, key->name);
    return asks;
}

void ns_grounding_finalize_config(ns_config *config)
{
    if (asks_for_softensg(config))
        ns_config_set_default(config, "method.name", "softensg");
    if (ns_config_is_set(config, "train.rate_decay"))
        ns_config_set_default(config, "train.schedule", "constant");
    ns_search_defaults(config);
}
