/* A pretrained detector that finds a photograph's entities for a model of boxes and classes. */
#ifndef NS_NEURORULE_DETECTOR_DETECTOR_H
#define NS_NEURORULE_DETECTOR_DETECTOR_H

#include "backend/backend.h"
#include "data/scenes/scenes.h"

typedef struct ns_detector ns_detector;

/* Logs which labels it renames, and all that have no class. The config and the classes must outlive
 * it. *detector is NULL on failure. */
ns_status ns_detector_open(ns_detector **detector, const ns_config *config, ns_names classes,
                           ns_backend *backend, ns_error *err);
/* Accepts NULL. */
void ns_detector_close(ns_detector *detector);

/* Gives the scene its detected entities, from its decoded image or else its file. They last until
 * the next call. */
ns_status ns_detect(ns_detector *detector, ns_scene *scene, ns_error *err);

/* Logs what was detected and dropped since the last such call. Accepts NULL. */
void ns_detector_log_dropped(ns_detector *detector);

#endif
