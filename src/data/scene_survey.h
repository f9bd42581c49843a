/* What decoding each scene's picture and mask shows. The cache keeps it while the files stay. */
#ifndef NS_DATA_SCENE_SURVEY_H
#define NS_DATA_SCENE_SURVEY_H

#include "data/findings.h"

typedef enum {
    NS_SOUND_PICTURE,
    NS_UNREADABLE_PICTURE, /* or mask */
    NS_MISFIT_PICTURE,     /* of another shape than annotated */
    NS_ABSENT_SEGMENT,     /* an entity has no pixel in the mask */
} ns_picture_state;

typedef struct {
    uint64_t source;  /* of the files' paths, sizes and times, and what the scene expects of them */
    uint64_t picture; /* of the pixels, whatever their format */
    uint64_t mask;
    int32_t state; /* an ns_picture_state */
    int32_t blank;
} ns_scene_sighting;

/* Not collective, and keeps no cache. `why` explains any state but a sound one. */
ns_scene_sighting ns_sight_scene(const ns_scene *scene, ns_error *why);

/* Collective. One for each scene of training, validation and test in turn; the caller frees them.
 */
ns_scene_sighting *ns_survey_scenes(const ns_scenes *scenes, const ns_config *config,
                                    ns_comm *host);

/* Boxes are scaled with their picture, so only its shape has to be as annotated. */
ns_status ns_check_picture_shape(const ns_scene *scene, int width, int height, ns_error *err);

#endif
