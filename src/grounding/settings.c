#include "grounding/settings.h"

#include "core/memory.h"

const ns_key ns_model_keys[] = {
    {"model.channels", NS_KEY_LIST, "[32, 64, 128]", .low = 1, .high = 4096,
     .meaning = "The classifier's convolutional layers, by their output channels. Each has stride "
                "2 and padding 1. Feature vectors get none."},
    {"model.kernel", NS_KEY_INT, "4", .low = 2, .high = 15,
     .meaning = "The convolutions' kernel size. It shrinks where a picture has become too small."},
    {"model.pool", NS_KEY_BOOL, .default_value = "false",
     .meaning = "Gives the convolutions stride 1 instead, and 2 × 2 pooling after each."},
    {"model.max_side", NS_KEY_INT, "0", .high = 1e6,
     .meaning = "The last convolution is repeated until neither side is longer than this. 0: no "
                "limit for the format `mnist`, and otherwise 8."},
    {"model.hidden", NS_KEY_LIST, "[]", .low = 1, .high = 65536,
     .meaning =
         "The widths of fully connected layers between the convolutions and the output layer."},
    {"model.feature_hidden", NS_KEY_LIST, "[256, 256]", .low = 1, .high = 65536, .former = "[]",
     .meaning =
         "The widths of the hidden layers on feature vectors and on the features of "
         "`model.pretrained`, unless `model.hidden` lists some. `[]` gives a linear classifier."},
    {"model.standardise", NS_KEY_BOOL, "true", .former = "false",
     .meaning = "Standardises each column of feature vectors and of a backbone's features, by its "
                "mean and standard deviation in training; and pictures, if their contrast is low."},
    {"model.activation", NS_KEY_CHOICE, "relu", .choices = NS_HIDDEN_ACTIVATION_NAMES,
     .meaning = "The activation function of the hidden layers."},
    {"model.dropout", NS_KEY_REAL, "0.5", .high = 0.99,
     .meaning = "The dropout probability after every hidden layer but the last."},
    {"model.pretrained", NS_KEY_PATH, .default_value = "", .former = "",
     .meaning = "The folder of a pretrained backbone (DINOv2, ViT, Swin or ResNet), which takes "
                "the place of the convolutions. A finished run that has one will do too."},
    {"model.pretrained_rate_scale", NS_KEY_REAL, "0", .high = 1e6, .former = "0",
     .meaning = "For fine-tuning: the learning rate of `model.pretrained`, as a multiple of "
                "`train.rate`. 0 freezes it."},
    {"model.resnet", NS_KEY_CHOICE, "none", .choices = NS_RESNET_NAMES,
     .meaning = "A pretrained ResNet in place of the convolutions, from `model.weights`."},
    {"model.weights", NS_KEY_PATH, .default_value = "",
     .meaning = "The folder of the weights for `model.resnet`."},
    {"model.resnet_rate_scale", NS_KEY_REAL, "0", .high = 1e6,
     .meaning =
         "The learning rate of `model.resnet`, as a multiple of `train.rate`. 0 freezes it."},
    {"train.shift", NS_KEY_INT, "0", .high = 1000,
     .meaning = "Data augmentation: moves each training picture at random by up to this many "
                "pixels each way."},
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
    {"egp.mode", NS_KEY_CHOICE, "direct", .choices = NS_EGP_MODE_NAMES,
     .meaning = "The EGP term, or pair term, which keeps pictures of different clusters from "
                "getting one value. `direct` and `pm` are the paper's two losses. `sampling` adds "
                "no loss, and reweights the method's sampler instead."},
    {"egp.weight", NS_KEY_REAL, "1", .high = 1e6, .former = "1",
     .meaning = "The weight of the EGP term. The search gives an unreliable proxy less of it. "
                "Without the search, the default is 1."},
    {"egp.exchange", NS_KEY_CHOICE, "global", .choices = NS_EGP_EXCHANGE_NAMES,
     .meaning = "`global` pairs the pictures of the whole batch. `local` pairs only a rank's own, "
                "so results then depend on the number of ranks."},
    {"egp.align", NS_KEY_BOOL, .default_value = "true",
     .meaning =
         "Naming: the labels decide which value each cluster stands for, through the search or "
         "else by cluster naming. It is independent of `egp.mode`, so a baseline turns off both."},
    {"egp.warm_start", NS_KEY_REAL, "0.2", .high = 1,
     .meaning = "With naming: the share of all steps in which the classifier learns the named "
                "clusters as pseudo-labels."},
    {"egp.blind_warm_start", NS_KEY_REAL, "0.9", .high = 1, .former = "0",
     .meaning =
         "The warm start's share where there are concept labels and the examples' labels are blind "
         "to most pictures, unless `egp.warm_start` is 0 or more than this. It needs the search."},
    {"egp.fade_by", NS_KEY_REAL, "0.5", .high = 1,
     .meaning =
         "With naming: the share of all steps by which the EGP term has faded out. 0: it stays."},
    {"egp.naming_budget", NS_KEY_INT, "50000000", .low = 1, .high = 1e15,
     .meaning = "Label checks before cluster naming's exact search gives way to annealing, and "
                "before a count of `nesy audit` becomes a bound. The verdict gets a share of it."},
    {"egp.trace", NS_KEY_BOOL, .default_value = "false",
     .meaning = "Writes `trace.csv`, and fits the proxy for it if nothing else does. It changes no "
                "result."},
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
    {"train.epochs", NS_KEY_INT, "0", .high = 1e7, .former = "20",
     .meaning = "The classifier's epochs, over all its phases. 0: 20, or as many as give a small "
                "data set 300 steps or 150,000 pictures; `train.patience` and `train.rate_decay` "
                "then stretch with them."},
    {"train.schedule", NS_KEY_CHOICE, "cosine", .choices = NS_SCHEDULE_NAMES, .former = "constant",
     .meaning = "The learning-rate schedule. With `cosine` the rate falls to 0 over all steps. If "
                "`train.rate_decay` is set, the default is `constant`."},
    {"train.init", NS_KEY_PATH, .default_value = "", .former = "",
     .meaning =
         "A finished run whose weights start the classifier, which must have the same shape."},
    {"train.concept_weight", NS_KEY_REAL, "1", .high = 1e6,
     .meaning = "The weight of the cross-entropy on concept labels. At 0 they only serve naming."},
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
