/* The shape of the images that a run's model takes, which the run folder keeps for prediction. */
#ifndef NS_GROUNDING_INPUT_SHAPE_H
#define NS_GROUNDING_INPUT_SHAPE_H

#include "data/images/dataset.h"
#include "grounding/settings.h"

ns_status ns_input_shape_write(const ns_image_set *like, ns_sample_levels levels,
                               const char *folder, ns_error *err);

/* A run from before that file existed has IDX data, which then gives the shape. */
ns_status ns_input_shape_read(ns_image_set *like, const char *folder,
                              const ns_model_data_settings *data, ns_error *err);

/* Unless data.levels is given, sets it to the levels that the run measured. */
ns_status ns_restore_levels(ns_config *config, const char *folder, ns_error *err);

#endif
