#include "train/settings.h"

const ns_key ns_run_keys[] = {
    {"name", NS_KEY_TEXT, .default_value = ""},
    {"family", NS_KEY_CHOICE, "grounding", .choices = NS_FAMILY_NAMES},
    {"seed", NS_KEY_INT, "1", .high = 1e15},
    {"device", NS_KEY_CHOICE, "auto", .choices = NS_DEVICE_NAMES},
    {"gpu.precision", NS_KEY_CHOICE, "fp32", .choices = NS_PRECISION_NAMES},
    {"gpu.graphs", NS_KEY_BOOL, .default_value = "false"},
    {"gpu.recompute", NS_KEY_BOOL, .default_value = "false"},
    {"threads", NS_KEY_INT, "0", .high = 1024},
    {"comm.timeout", NS_KEY_REAL, "600", .low = 0.001, .high = 1e9},
    {"comm.always_nccl", NS_KEY_BOOL, .default_value = "false"},
    {0},
};

const ns_key ns_train_keys[] = {
    {"train.max_steps", NS_KEY_INT, "0", .high = 1e15},
    {"train.max_seconds", NS_KEY_REAL, "0", .high = 1e9},
    {"train.batch", NS_KEY_INT, "64", .low = 1, .high = 1e6, .former = "64"},
    {"train.reference_batch", NS_KEY_INT, "0", .high = 1e6},
    {"train.micro_batch", NS_KEY_INT, "0", .high = 1e6},
    {"train.optimizer", NS_KEY_CHOICE, "adam", .choices = NS_OPTIMIZER_NAMES},
    {"train.rate", NS_KEY_REAL, "0.001", .high = 1e30, .former = "0.001"},
    {"train.rate_decay", NS_KEY_REAL, "1", .high = 1},
    {"train.warm_up_steps", NS_KEY_INT, "0", .high = 1e9},
    {"train.momentum", NS_KEY_REAL, "0", .high = 1},
    {"train.weight_decay", NS_KEY_REAL, "0", .high = 1e6},
    {"train.clip", NS_KEY_REAL, "0", .high = 1e30},
    {"train.patience", NS_KEY_INT, "10", .high = 1e7},
    {"train.keep", NS_KEY_CHOICE, "best", .choices = NS_KEEP_NAMES, .former = "best"},
    {"train.checkpoint_steps", NS_KEY_INT, "1000", .high = 1e15},
    {"train.untimed_steps", NS_KEY_INT, "0", .high = 1e15},
    {"train.timed_steps", NS_KEY_INT, "0", .high = 1e15},
    {"train.timed_seconds", NS_KEY_REAL, "0", .high = 1e9},
    {"train.time_to_accuracy", NS_KEY_BOOL, .default_value = "false"},
    {0},
};

ns_status ns_check_batch_feeds(const ns_config *config, int ranks, ns_error *err)
{
    int batch = (int)ns_config_int(config, "train.batch");
    if (batch >= ranks)
        return NS_OK;
    return ns_config_fail(config, "train.batch", err,
                          "a batch of %d cannot feed %d ranks, and %d would stay idle; use at most "
                          "%d, which gives the same results, or raise the batch",
                          batch, ranks, ranks - batch, batch);
}

ns_run_settings ns_run_settings_from(const ns_config *config)
{
    return (ns_run_settings){.family = (ns_family_id)ns_config_choice(config, "family"),
                             .device = (ns_device)ns_config_choice(config, "device"),
                             .gpu = {(ns_precision)ns_config_choice(config, "gpu.precision"),
                                     ns_config_bool(config, "gpu.graphs"),
                                     ns_config_bool(config, "gpu.recompute")},
                             .threads = (int)ns_config_int(config, "threads"),
                             .timeout = ns_config_real(config, "comm.timeout"),
                             .always_nccl = ns_config_bool(config, "comm.always_nccl")};
}

ns_loop_settings ns_loop_settings_from(const ns_config *config)
{
    return (ns_loop_settings){.epochs = (int)ns_config_int(config, "train.epochs"),
                              .batch = (int)ns_config_int(config, "train.batch"),
                              .reference_batch =
                                  (int)ns_config_int(config, "train.reference_batch"),
                              .micro_batch = (int)ns_config_int(config, "train.micro_batch"),
                              .patience = (int)ns_config_int(config, "train.patience"),
                              .keep = (ns_keep)ns_config_choice(config, "train.keep"),
                              .lr_decay = ns_config_real(config, "train.rate_decay"),
                              .schedule = (ns_schedule)ns_config_choice(config, "train.schedule"),
                              .warm_up_steps = ns_config_int(config, "train.warm_up_steps"),
                              .max_steps = ns_config_int(config, "train.max_steps"),
                              .max_seconds = ns_config_real(config, "train.max_seconds"),
                              .checkpoint_steps = ns_config_int(config, "train.checkpoint_steps"),
                              .timing = {ns_config_int(config, "train.untimed_steps"),
                                         ns_config_int(config, "train.timed_steps"),
                                         ns_config_real(config, "train.timed_seconds"),
                                         ns_config_bool(config, "train.time_to_accuracy")},
                              .is_main = true};
}

ns_optimizer_settings ns_optimizer_settings_from(const ns_config *config)
{
    return (ns_optimizer_settings){
        .kind = (ns_optimizer_kind)ns_config_choice(config, "train.optimizer"),
        .lr = (float)ns_config_real(config, "train.rate"),
        .momentum = (float)ns_config_real(config, "train.momentum"),
        .weight_decay = (float)ns_config_real(config, "train.weight_decay"),
        .clip = (float)ns_config_real(config, "train.clip")};
}
