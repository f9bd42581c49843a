/* What decoding each scene's picture and mask shows. The cache keeps it while the files stay. */
#ifndef NS_DATA_SCENES_IMAGE_SCAN_H
#define NS_DATA_SCENES_IMAGE_SCAN_H

#include "data/scenes/diagnostics.h"
#include "data/scenes/scenes.h"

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
    ns_sample_range range;
    int32_t width, height;
    int32_t state; /* an ns_picture_state */
    int32_t blank;
} ns_scene_sighting;

/* Not collective, and keeps no cache. `why` explains any state but a sound one. */
ns_scene_sighting ns_sight_scene(const ns_scene *scene, ns_error *why);

/* Collective. One for each scene of training, validation and test in turn; the caller frees them.
 */
ns_scene_sighting *ns_survey_scenes(const ns_scenes *scenes, const ns_config *config,
                                    ns_comm *host);

/* What the config makes of a scene in that state: a fault, a reason to drop it, a remark, or
 * NS_FINDING_KINDS for nothing. */
ns_finding ns_sighting_finding(ns_picture_state state, const ns_scene *scene,
                               const ns_config *config);

static inline bool ns_finding_skips_picture(ns_finding kind)
{
    return kind == NS_FOUND_MISSCALED || kind == NS_FOUND_BAD_PICTURE;
}

#endif
