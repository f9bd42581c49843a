/* What decoding each scene's image file and mask shows. The cache keeps it while the files stay. */
#ifndef NS_DATA_SCENES_SCAN_H
#define NS_DATA_SCENES_SCAN_H

#include "comm/comm.h"
#include "data/scenes/diagnostics.h"
#include "data/scenes/scenes.h"
#include "data/scenes/settings.h"

typedef enum {
    NS_SOUND_IMAGE,
    NS_UNREADABLE_IMAGE, /* or mask */
    NS_MISFIT_IMAGE,     /* of another shape than annotated */
    NS_ABSENT_SEGMENT,   /* an entity has no pixel in the mask */
} ns_image_state;

typedef struct {
    uint64_t source; /* of the files' paths, sizes and times, and what the scene expects of them */
    uint64_t pixels; /* a hash, whatever the file format */
    uint64_t mask;
    ns_sample_range range;
    int32_t width, height;
    int32_t state; /* an ns_image_state */
    int32_t blank;
} ns_scene_scan;

/* Not collective, and keeps no cache. `why` explains any state but a sound one. */
ns_scene_scan ns_scan_scene(const ns_scene *scene, ns_error *why);

/* Collective. One for each scene of training, validation and test in turn; the caller frees them.
 */
ns_scene_scan *ns_scan_scenes(const ns_scenes *scenes, const ns_scene_settings *settings,
                              ns_comm *host);

/* What the settings make of a scene in that state: a fault, a reason to drop it, a remark, or
 * NS_DIAGNOSTIC_KINDS for nothing. */
ns_diagnostic ns_scan_diagnostic(ns_image_state state, const ns_scene *scene,
                                 const ns_scene_settings *settings);

static inline bool ns_diagnostic_skips_image(ns_diagnostic kind)
{
    return kind == NS_FOUND_MISSCALED || kind == NS_FOUND_BAD_IMAGE;
}

#endif
