/* The INPUT of `predict` and `explain` for a NeuroRule run: a file of scenes, an image or a folder
 * of images. */
#ifndef NS_CLI_SCENE_INPUT_H
#define NS_CLI_SCENE_INPUT_H

#include "cli/scene_run.h"
#include "core/text_map.h"

typedef struct {
    int64_t count;
    bool detected;  /* which of its entities are to be read */
    ns_scene *list; /* [count], which point into one of these: */
    ns_scenes scenes;
    ns_text_list texts; /* the names of images */
} ns_scene_input;

/* Reads --features too, and logs what was dropped or repaired. Free it on failure too. */
ns_status ns_scene_input_open(ns_scene_input *input, const ns_scene_run *run, const char *path,
                              ns_error *err);
void ns_scene_input_free(ns_scene_input *input);

ns_scene ns_scene_input_at(const ns_scene_input *input, int64_t index);

#endif
