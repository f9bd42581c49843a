#include "grounding/settings.h"

#include "core/memory.h"

const ns_key ns_model_keys[] = {
    {"model.channels", NS_KEY_LIST, "[32, 64, 128]", .low = 1, .high = 4096},
    {"model.kernel", NS_KEY_INT, "4", .low = 2, .high = 15},
    {"model.pool", NS_KEY_BOOL, .default_value = "false"},
    {"model.max_side", NS_KEY_INT, "0", .high = 1e6},
    {"model.hidden", NS_KEY_LIST, "[]", .low = 1, .high = 65536},
    {"model.feature_hidden", NS_KEY_LIST, "[256, 256]", .low = 1, .high = 65536, .former = "[]"},
    {"model.standardise", NS_KEY_BOOL, "true", .former = "false"},
    {"model.activation", NS_KEY_CHOICE, "relu", .choices = NS_HIDDEN_ACTIVATION_NAMES},
    {"model.dropout", NS_KEY_REAL, "0.5", .high = 0.99},
    {"model.pretrained", NS_KEY_PATH, .default_value = "", .former = ""},
    {"model.pretrained_rate_scale", NS_KEY_REAL, "0", .high = 1e6, .former = "0"},
    {"model.resnet", NS_KEY_CHOICE, "none", .choices = NS_RESNET_NAMES},
    {"model.weights", NS_KEY_PATH, .default_value = ""},
    {"model.resnet_rate_scale", NS_KEY_REAL, "0", .high = 1e6},
    {"train.shift", NS_KEY_INT, "0", .high = 1000},
    {0},
};

static ns_model_settings model_settings(const ns_config *config)
{
    return (ns_model_settings){
        .channels = ns_config_table(config, "model.channels"),
        .hidden = ns_config_table(config, "model.hidden"),
        .feature_hidden = ns_config_table(config, "model.feature_hidden"),
        .kernel = (int)ns_config_int(config, "model.kernel"),
        .max_side = (int)ns_config_int(config, "model.max_side"),
        .pool = ns_config_bool(config, "model.pool"),
        .standardise = ns_config_bool(config, "model.standardise"),
        .activation = (ns_activation)ns_config_choice(config, "model.activation"),
        .dropout = (float)ns_config_real(config, "model.dropout"),
        .pretrained = ns_config_text(config, "model.pretrained"),
        .pretrained_lr_scale = ns_config_real(config, "model.pretrained_rate_scale"),
        .resnet = (ns_resnet_kind)ns_config_choice(config, "model.resnet"),
        .resnet_weights = ns_config_text(config, "model.weights"),
        .resnet_lr_scale = ns_config_real(config, "model.resnet_rate_scale"),
        .shift = (int)ns_config_int(config, "train.shift")};
}

const ns_key ns_egp_keys[] = {
    {"egp.mode", NS_KEY_CHOICE, "direct", .choices = NS_EGP_MODE_NAMES},
    {"egp.weight", NS_KEY_REAL, "1", .high = 1e6, .former = "1"},
    {"egp.exchange", NS_KEY_CHOICE, "global", .choices = NS_EGP_EXCHANGE_NAMES},
    {"egp.align", NS_KEY_BOOL, .default_value = "true"},
    {"egp.warm_start", NS_KEY_REAL, "0.2", .high = 1},
    {"egp.blind_warm_start", NS_KEY_REAL, "0.9", .high = 1, .former = "0"},
    {"egp.fade_by", NS_KEY_REAL, "0.5", .high = 1},
    {"egp.naming_budget", NS_KEY_INT, "50000000", .low = 1, .high = 1e15},
    {"egp.trace", NS_KEY_BOOL, .default_value = "false"},
    {0},
};

static ns_egp_settings egp_settings(const ns_config *config)
{
    return (ns_egp_settings){.mode = (ns_egp_mode)ns_config_choice(config, "egp.mode"),
                             .weight = ns_config_real(config, "egp.weight"),
                             .exchange = (ns_egp_exchange)ns_config_choice(config, "egp.exchange"),
                             .align = ns_config_bool(config, "egp.align"),
                             .warm_start = ns_config_real(config, "egp.warm_start"),
                             .blind_warm_start = ns_config_real(config, "egp.blind_warm_start"),
                             .fade_by = ns_config_real(config, "egp.fade_by"),
                             .naming_budget = ns_config_int(config, "egp.naming_budget"),
                             .trace = ns_config_bool(config, "egp.trace")};
}

/* Beside ns_train_keys. */
const ns_key ns_training_keys[] = {
    {"train.epochs", NS_KEY_INT, "0", .high = 1e7, .former = "20"},
    {"train.schedule", NS_KEY_CHOICE, "cosine", .choices = NS_SCHEDULE_NAMES, .former = "constant"},
    {"train.init", NS_KEY_PATH, .default_value = "", .former = ""},
    {"train.concept_weight", NS_KEY_REAL, "1", .high = 1e6},
    {0},
};

static ns_training_settings training_settings(const ns_config *config)
{
    return (ns_training_settings){.loop = ns_loop_settings_from(config),
                                  .optimizer = ns_optimizer_settings_from(config),
                                  .init = ns_config_text(config, "train.init"),
                                  .concept_weight = ns_config_real(config, "train.concept_weight")};
}

static ns_model_data_settings data_settings(const ns_config *config)
{
    return (ns_model_data_settings){.format = ns_data_format(config),
                                    .dir = ns_config_text(config, "data.dir"),
                                    .size = ns_config_table(config, "data.size"),
                                    .withheld_share =
                                        ns_config_real(config, "data.withheld_share")};
}

ns_grounding_settings ns_grounding_settings_from(const ns_config *config, const ns_method *method)
{
    ns_grounding_settings settings = {.config = config,
                                      .seed = (uint64_t)ns_config_int(config, "seed"),
                                      .data = data_settings(config),
                                      .model = model_settings(config),
                                      .method = method,
                                      .egp = egp_settings(config),
                                      .training = training_settings(config)};
    settings.proxy = ns_proxy_settings_from(config, settings.seed, &settings.training.loop);
    settings.search = ns_search_settings_from(config, settings.seed);
    if (method->read_settings) {
        settings.method_settings = ns_alloc(1, method->settings_size);
        method->read_settings(settings.method_settings, config);
    }
    return settings;
}

void ns_grounding_settings_free(ns_grounding_settings *settings)
{
    free(settings->method_settings);
    *settings = (ns_grounding_settings){0};
}
