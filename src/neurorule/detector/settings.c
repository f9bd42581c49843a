#include "neurorule/detector/settings.h"

#include "data/levels.h"

const ns_key ns_detector_keys[] = {
    {"detector.weights", NS_KEY_PATH, .default_value = "",
     .meaning = "The folder of a pretrained DETR, with which `predict` and `explain` find the "
                "entities of photographs."},
    {"detector.threshold", NS_KEY_REAL, "0.7", .high = 1,
     .meaning = "The probability that a query's likeliest label must exceed. It becomes the "
                "entity's score."},
    {"detector.aliases", NS_KEY_PATH, .default_value = "",
     .meaning = "A CSV file that maps the detector's labels to the run's classes."},
    {0},
};

ns_detector_settings ns_detector_settings_from(const ns_config *config)
{
    return (ns_detector_settings){.weights = ns_config_text(config, "detector.weights"),
                                  .aliases = ns_config_text(config, "detector.aliases"),
                                  .threshold = (float)ns_config_real(config, "detector.threshold"),
                                  .max_detections =
                                      (int)ns_config_int(config, "data.max_detections"),
                                  .levels = ns_levels_of_config(config)};
}
