/* New scenes for a NeuroRule model: a file of scenes, an image or a folder
 * of images. */
#ifndef NS_API_SCENE_INPUT_H
#define NS_API_SCENE_INPUT_H

#include "api/predictor.h"
#include "core/text_map.h"

typedef struct {
    int64_t count;
    bool detected;    /* which of its entities are to be read */
    bool photographs; /* the predictor's detector is to find those */
    ns_scene *list;   /* [count], which point into one of these: */
    ns_scenes scenes;
    ns_text_list texts; /* the names of images */
} ns_scene_input;

/* Whether the path is a folder, or is named like an image. */
bool ns_names_images(const char *path);

/* `features` is NULL or a .npy file, as in ns_scenes_read_new. Logs what was dropped or repaired.
 * Free it on failure too. */
ns_status ns_scene_input_open(ns_scene_input *input, nesy_predictor *predictor, const char *path,
                              const char *features, ns_error *err);
void ns_scene_input_free(ns_scene_input *input);

/* A photograph's scene gets its entities here, and keeps them until the next call. */
ns_status ns_scene_input_at(ns_scene *scene, const ns_scene_input *input, int64_t index,
                            nesy_predictor *predictor, ns_error *err);

#endif
