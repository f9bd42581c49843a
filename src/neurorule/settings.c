#include "neurorule/settings.h"

#include "data/scenes/settings.h"
#include "neurorule/eval/recall.h"
#include "neurorule/model.h"
#include "train/edition.h"
#include "train/loop.h"

static const ns_key keys[] = {
    {"task", NS_KEY_CHOICE, "predcls", .choices = "predcls, sgcls, sgdet"},
    {"model.embedding", NS_KEY_INT, "64", .low = 1, .high = 4096},
    {"model.hidden", NS_KEY_LIST, "[256, 256]", .low = 1, .high = 8192},
    {"model.dropout", NS_KEY_REAL, "0", .high = 0.99},
    {"rules.count", NS_KEY_INT, "1000", .high = NS_MAX_RULES},
    {"rules.by_frequency", NS_KEY_BOOL, .default_value = "false"},
    {"rules.max_atoms", NS_KEY_INT, "4", .low = 2, .high = NS_RULE_ATOMS},
    {"rules.depth", NS_KEY_INT, "1", .low = 1, .high = 16},
    {"rules.file", NS_KEY_PATH, .default_value = ""},
    {"rules.mine", NS_KEY_BOOL, .default_value = "true"},
    {"rules.max_pairs", NS_KEY_INT, "0", .high = 1e6},
    {"rules.exists", NS_KEY_CHOICE, "power", .choices = "power, literal"},
    {"rules.bias", NS_KEY_BOOL, .default_value = "true"},
    {"rules.detach", NS_KEY_BOOL, .default_value = "true"},
    {"rules.rate", NS_KEY_REAL, "0.1", .high = 1e30},
    {"rules.trust", NS_KEY_REAL, "0", .high = 1},
    {"rules.learn_fusion", NS_KEY_BOOL, .default_value = "true"},
    {"rules.first_temperature", NS_KEY_REAL, "0.5", .low = 0.05, .high = 1},
    {"rules.last_temperature", NS_KEY_REAL, "0.1", .low = 0.05, .high = 1},
    {"rules.drop_below", NS_KEY_REAL, "0.01", .high = 1e6},
    {"loss.penalty", NS_KEY_REAL, "0.1", .high = 1e6},
    {"loss.sparsity", NS_KEY_CHOICE, "mean", .choices = "mean, sum"},
    {"loss.semantic", NS_KEY_REAL, "1", .high = 1e6},
    {"loss.negatives", NS_KEY_BOOL, .default_value = "true"},
    {"loss.choice", NS_KEY_REAL, "0", .high = 1e6},
    {"loss.class_weights", NS_KEY_BOOL, .default_value = "false"},
    {"loss.max_class_weight", NS_KEY_REAL, "10", .low = 1, .high = 1e6},
    {"phases.perception", NS_KEY_REAL, "0.2", .high = 1},
    {"phases.refine", NS_KEY_REAL, "0.15", .high = 1},
    {"phases.hardened", NS_KEY_REAL, "0.15", .high = 1},
    {"train.mirror", NS_KEY_BOOL, .default_value = "false"},
    {"train.mirror_swaps", NS_KEY_TEXT, .default_value = ""},
    {"train.epochs", NS_KEY_INT, "20", .low = 1, .high = 1e7},
    {"train.schedule", NS_KEY_CHOICE, "cosine", .choices = NS_SCHEDULE_NAMES},
    {0},
};

ns_config *ns_neurorule_config(void)
{
    const ns_key *const tables[] = {
        ns_run_keys,   ns_edition_keys, ns_scene_keys,     keys,           ns_open_keys,
        ns_train_keys, ns_recall_keys,  ns_frequency_keys, ns_vision_keys, ns_mask2former_keys,
        NULL};
    ns_config *config = ns_config_new();
    for (int i = 0; tables[i]; i++)
        ns_config_declare(config, tables[i]);
    return config;
}

ns_status ns_check_neurorule_keys(const ns_config *config, ns_error *err)
{
    double shares = ns_config_real(config, "phases.perception") +
                    ns_config_real(config, "phases.refine") +
                    ns_config_real(config, "phases.hardened");
    if (shares > 1 + 1e-9)
        return ns_config_fail(config, "phases.perception", err,
                              "with phases.refine and phases.hardened it makes %g of the steps; "
                              "they may make at most 1",
                              shares);
    if (ns_config_table(config, "model.hidden")->columns > NS_MAX_HIDDEN_LAYERS)
        return ns_config_fail(config, "model.hidden", err, "more than %d layers",
                              NS_MAX_HIDDEN_LAYERS);
    if (!ns_config_bool(config, "rules.learn_fusion") && ns_config_real(config, "rules.trust") == 0)
        return ns_config_fail(config, "rules.learn_fusion", err,
                              "with rules.trust at 0, the rules would never count");
    if (ns_config_real(config, "train.rate") < 1e-20)
        return ns_config_fail(config, "train.rate", err, "must be above 0");
    return ns_check_vision_keys(config, err);
}
