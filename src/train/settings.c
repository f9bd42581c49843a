#include "train/settings.h"

const ns_key ns_run_keys[] = {
    {"name", NS_KEY_TEXT, .default_value = "",
     .meaning = "The run's label in reports. Empty: the config file's name, without its ending."},
    {"family", NS_KEY_CHOICE, "grounding", .choices = NS_FAMILY_NAMES,
     .meaning = "The kind of model, which decides the other keys: `grounding` learns concepts from "
                "logical labels, and `neurorule` generates scene graphs."},
    {"seed", NS_KEY_INT, "1", .high = 1e15,
     .meaning = "The random seed of every draw: initial weights, shuffles, dropout, the splits of "
                "the format `mnist`, grounding's generated pictures, and planted scenes. It "
                "changes no split of a manifest or of real scenes."},
    {"device", NS_KEY_CHOICE, "auto", .choices = NS_DEVICE_NAMES,
     .meaning = "Where to compute. `auto` takes GPUs if every rank has one."},
    {"gpu.precision", NS_KEY_CHOICE, "fp32", .choices = NS_PRECISION_NAMES,
     .meaning = "`tf32` runs matrix products and convolutions on tensor cores. `bf16` is mixed "
                "precision: activations and their gradients are bfloat16, and weights stay "
                "float32. The CPU ignores it."},
    {"gpu.graphs", NS_KEY_BOOL, .default_value = "false",
     .meaning = "Captures recurring steps as CUDA graphs, and replays them. The CPU ignores it."},
    {"gpu.recompute", NS_KEY_BOOL, .default_value = "false",
     .meaning = "Gradient checkpointing of all blocks of a transformer on a GPU, whatever memory "
                "is free. It takes the least memory, and changes no result."},
    {"threads", NS_KEY_INT, "0", .high = 1024,
     .meaning = "CPU threads of each rank. 0 takes the cores that the rank may use, divided among "
                "the ranks that share them, and at most `OMP_NUM_THREADS`."},
    {"comm.timeout", NS_KEY_REAL, "600", .low = 0.001, .high = 1e9,
     .meaning = "Seconds that a rank waits for the others before it ends the job."},
    {"comm.always_nccl", NS_KEY_BOOL, .default_value = "false",
     .meaning = "A single rank on a GPU also sends its collectives through NCCL, to test it."},
    {0},
};

const ns_key ns_train_keys[] = {
    {"train.max_steps", NS_KEY_INT, "0", .high = 1e15,
     .meaning = "Stops training after this many steps, and leaves the schedules as they are. "
                "Grounding counts the classifier's steps. NeuroRule then hardens its rules as they "
                "are, without inducing or dropping any. 0: no limit."},
    {"train.max_seconds", NS_KEY_REAL, "0", .high = 1e9,
     .meaning = "Stops with a checkpoint and exit status 75 this long after the program started. "
                "0: no limit."},
    {"train.batch", NS_KEY_INT, "64", .low = 1, .high = 1e6, .former = "64",
     .meaning = "The global batch size: examples or scenes in a step, over all ranks, and at least "
                "one for each. In grounding with over 32 objects, the default is as many examples "
                "as make about 2,048 pictures, and at least 8."},
    {"train.reference_batch", NS_KEY_INT, "0", .high = 1e6,
     .meaning = "The batch size for which the learning rates and the warm-up are given. Another "
                "`train.batch` then scales the rates: linearly for `sgd`, and by the square root "
                "for the others. It scales the warm-up too. 0: no scaling."},
    {"train.micro_batch", NS_KEY_INT, "0", .high = 1e6,
     .meaning = "Gradient accumulation: the most examples or scenes that a rank runs at once. It "
                "only limits memory. While the EGP term is on, it costs one more forward pass. 0: "
                "the rank's whole share of the batch."},
    {"train.optimizer", NS_KEY_CHOICE, "adam", .choices = NS_OPTIMIZER_NAMES,
     .meaning = "The optimiser. In NeuroRule it serves the rules too."},
    {"train.rate", NS_KEY_REAL, "0.001", .high = 1e30, .former = "0.001",
     .meaning = "The learning rate. In NeuroRule it is that of perception, and must be above 0."},
    {"train.rate_decay", NS_KEY_REAL, "1", .high = 1,
     .meaning =
         "Exponential decay: multiplies the learning rate each epoch, on top of `train.schedule`."},
    {"train.warm_up_steps", NS_KEY_INT, "0", .high = 1e9,
     .meaning = "Learning-rate warm-up: the rate rises from 0 over this many steps. NeuroRule does "
                "so in each of its first two phases."},
    {"train.momentum", NS_KEY_REAL, "0", .high = 1, .meaning = "The momentum of `sgd`."},
    {"train.weight_decay", NS_KEY_REAL, "0", .high = 1e6,
     .meaning = "L2 regularisation. It is added to the gradient, but `adamw` decouples it. "
                "NeuroRule applies it to vision and perception only."},
    {"train.clip", NS_KEY_REAL, "0", .high = 1e30,
     .meaning =
         "Gradient clipping: scales the whole gradient down to at most this norm. 0: never."},
    {"train.patience", NS_KEY_INT, "10", .high = 1e7,
     .meaning = "Early stopping: ends a phase after this many epochs without a better validation. "
                "NeuroRule's `joint` phase never ends early. 0: never."},
    {"train.keep", NS_KEY_CHOICE, "best", .choices = NS_KEEP_NAMES, .former = "best",
     .meaning = "Which weights a phase keeps. `last`: the final ones. `best`: those of the highest "
                "validation score, which is label accuracy in grounding and R@50 in NeuroRule, and "
                "then the lowest loss. `recent`: the latest within one standard error of that "
                "accuracy, which also count as better for `train.patience`. In NeuroRule `recent` "
                "is `best`, but for ties."},
    {"train.checkpoint_steps", NS_KEY_INT, "1000", .high = 1e15,
     .meaning = "Steps between checkpoints. 0: only at the end."},
    {"train.untimed_steps", NS_KEY_INT, "0", .high = 1e15,
     .meaning =
         "This many steps at the start of each job are left out of the timing in `metrics.json`."},
    {"train.timed_steps", NS_KEY_INT, "0", .high = 1e15,
     .meaning = "For a scaling study: training ends once a job has timed this many steps, and "
                "`train.timed_seconds` is met too. Both 0: no such end."},
    {"train.timed_seconds", NS_KEY_REAL, "0", .high = 1e9,
     .meaning = "The least time that a job times before `train.timed_steps` ends training."},
    {"train.time_to_accuracy", NS_KEY_BOOL, .default_value = "false",
     .meaning = "Records when validation first reached each accuracy or recall, for `nesy report`. "
                "Checkpoints then hold times, so they differ between equal runs."},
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
