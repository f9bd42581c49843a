#include "grounding/config.h"

#include "core/memory.h"
#include "data/images/load.h"
#include "grounding/input_shape.h"
#include "grounding/methods/list.h"
#include "grounding/methods/softensg.h"
#include "grounding/settings.h"
#include "train/edition.h"

#define USUAL_BATCH 64
#define SMALLEST_BATCH 8
#define BATCH_PICTURES 2048

/* A run's config.cfg has them in this order. */
ns_config *ns_grounding_config(void)
{
    const ns_key *tables[] = {ns_run_keys,       ns_edition_keys,  ns_data_keys,
                              ns_knowledge_keys, ns_model_keys,    ns_method_choice_keys,
                              ns_egp_keys,       ns_training_keys, ns_search_keys,
                              ns_proxy_keys,     ns_train_keys};
    ns_config *config = ns_config_new();
    for (int i = 0; i < NS_COUNT(tables); i++)
        ns_config_declare(config, tables[i]);
    ns_declare_method_keys(config);
    ns_config_set_default(config, "train.rate", "0.002");
    ns_config_set_default(config, "train.keep", "recent");
    return config;
}

static bool sets_any(const ns_config *config, const ns_key *table, const char *patterns)
{
    bool any = false;
    for (const ns_key *key = table; key->name; key++)
        any |= ns_key_matches(key->name, patterns) && ns_config_is_set(config, key->name);
    return any;
}

static void set_search_defaults(ns_config *config, bool names_a_proxy)
{
    ns_config_set_default(config, "egp.weight", "0.3");
    if (names_a_proxy) {
        ns_config_set_default(config, "search.baselines", "always");
        return;
    }
    /* As one candidate among many, the paper's proxy gets a short recipe. */
    ns_config_set_default(config, "egp.proxy.epochs", "4");
    ns_config_set_default(config, "egp.proxy.sample", "2500");
    ns_config_set_default(config, "egp.proxy.umap_epochs", "100");
    ns_config_set_default(config, "egp.proxy.restarts", "5");
}

/* Memory goes by a batch's pictures, and long examples need many steps. */
static void set_batch_default(ns_config *config)
{
    int64_t examples = BATCH_PICTURES / ns_config_int(config, "knowledge.objects");
    if (examples < USUAL_BATCH)
        ns_config_set_default(config, "train.batch",
                              ns_real_text((double)NS_MAX(examples, SMALLEST_BATCH)).text);
}

/* Setting a key of the paper's proxy, or of SoftenSG, selects it. */
void ns_grounding_finalize_config(ns_config *config)
{
    set_batch_default(config);
    if (ns_config_is_set(config, "train.rate_decay"))
        ns_config_set_default(config, "train.schedule", "constant");
    if (sets_any(config, ns_proxy_keys, "egp.proxy.*"))
        ns_config_set_default(config, "egp.search", "false");
    ns_grounding_settings so_far = ns_grounding_settings_from(config, ns_chosen_method(config));
    if (so_far.egp.mode == NS_EGP_SAMPLING || sets_any(config, ns_softensg_method.keys, "method.*"))
        ns_config_set_default(config, "method.name", ns_softensg_method.name);
    if (ns_searches(&so_far))
        set_search_defaults(config, ns_names_a_proxy(&so_far.proxy));
    ns_grounding_settings_free(&so_far);
}

/* The run's model file holds its backbone, so the folder that it came from may be gone. */
ns_status ns_grounding_restore_config(ns_config *config, const char *folder, ns_error *err)
{
    if (*ns_config_text(config, "model.pretrained"))
        ns_config_set_text(config, "model.pretrained", folder);
    return ns_restore_levels(config, folder, err);
}
