/* Scenes whose heads h0 to h4 follow known rules from random base predicates, and h5 from none.
 * With data.planted_rival, h6 follows a rule with a rival. */
#ifndef NS_DATA_SCENES_FORMATS_PLANTED_H
#define NS_DATA_SCENES_FORMATS_PLANTED_H

#include "data/scenes/settings.h"

/* Generates all scenes into a store. */
ns_status ns_write_planted(const ns_scene_settings *settings, FILE *out, ns_error *err);

#endif
