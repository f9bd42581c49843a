#include "neurorule/vision/settings.h"

const ns_key ns_vision_keys[] = {
    {"vision.model", NS_KEY_CHOICE, "none", .choices = NS_VISION_MODEL_NAMES,
     .meaning = "With `mask2former`, entities and their features come from the pixels. That "
                "excludes `data.detections`, `data.features` and `data.regions`."},
    {"vision.size", NS_KEY_LIST, "[512]", .low = 16, .high = 2048,
     .meaning = "Pictures are resized to `[height, width]` or `[side]`."},
    {"vision.rate_scale", NS_KEY_REAL, "1", .low = 1e-6, .high = 1e6,
     .meaning = "The decoders' learning rate, as a multiple of `train.rate`."},
    {"vision.backbone_rate_scale", NS_KEY_REAL, "0.1", .high = 1e6,
     .meaning = "The Swin backbone's learning rate, as a multiple of `train.rate`. 0 freezes it."},
    {"vision.frozen", NS_KEY_BOOL, .default_value = "false",
     .meaning = "Nothing of vision learns. It needs `vision.weights` or `train.init`."},
    {"vision.drop_path", NS_KEY_REAL, "0.3", .high = 0.9,
     .meaning = "Stochastic depth: the probability that the last block's attention skips a "
                "picture. It falls to 0 towards the first block."},
    {"vision.points", NS_KEY_INT, "12544", .low = 4, .high = 100000,
     .meaning = "The number of sampled points at which the loss compares masks."},
    {"vision.recompute", NS_KEY_BOOL, .default_value = "false",
     .meaning =
         "Gradient checkpointing on the CPU, which trades time for memory. It changes no result."},
    {"vision.threshold", NS_KEY_REAL, "0.8", .high = 1,
     .meaning = "The class probability that a detected entity must exceed."},
    {0},
};

ns_vision_settings ns_vision_settings_from(const ns_config *config)
{
    ns_vision_settings settings = {
        .model = (ns_vision_model)ns_config_choice(config, "vision.model"),
        .weights = ns_mask2former_weights(config),
        .lr_scale = (float)ns_config_real(config, "vision.rate_scale"),
        .backbone_lr_scale = (float)ns_config_real(config, "vision.backbone_rate_scale"),
        .frozen = ns_config_bool(config, "vision.frozen"),
        .drop_path = (float)ns_config_real(config, "vision.drop_path"),
        .points = (int)ns_config_int(config, "vision.points"),
        .recompute = ns_config_bool(config, "vision.recompute"),
        .threshold = (float)ns_config_real(config, "vision.threshold")};
    const ns_int_table *sides = ns_config_table(config, "vision.size");
    if (sides->columns == 1 || sides->columns == 2)
        settings.size = (ns_extent){sides->values[0], sides->values[sides->columns - 1]};
    return settings;
}
