#include "api/backdrop.h"

#include "core/file.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/printable.h"
#include "data/levels.h"
#include "data/scenes/scan.h"
#include "io/images/image_file.h"
#include "neurorule/model.h"

/* Whether the boxes can be laid over the picture. */
static ns_status check_fit(const ns_scene *scene, const ns_config *config, ns_error *why)
{
    ns_scene unmasked = *scene;
    unmasked.annotated.panoptic = "";
    ns_scene_scan scan = ns_scan_scene(&unmasked, why);
    if (scan.state != NS_SOUND_IMAGE)
        return NS_BAD_INPUT;
    /* A size that may be the extent of the boxes is no scale. */
    if (ns_scene_settings_from(config).missing_size == NS_SIZE_FROM_BOXES &&
        (scan.width != scene->width || scan.height != scene->height))
        return ns_fail(why, NS_BAD_INPUT, "%s: is %d x %d, but the scene is %d x %d", scene->image,
                       scan.width, scan.height, scene->width, scene->height);
    return NS_OK;
}

static void read_if_there(ns_image *image, const ns_scene *scene, const ns_config *config)
{
    ns_error why;
    if (!*scene->image || !ns_exists(scene->image))
        return;
    if (check_fit(scene, config, &why) != NS_OK ||
        ns_image_read(image, scene->image, false, &why) != NS_OK) {
        char *cause = ns_printable(why.message);
        ns_log("warning: drawn without the picture: %s", cause);
        free(cause);
        return;
    }
    ns_sample_levels given = ns_levels_of_config(config);
    ns_sample_range range = ns_image_range(image);
    ns_image_apply_levels(image, given.white > 0 ? given : ns_levels_from(&range, 1));
}

ns_status ns_backdrop_read(ns_image *image, const nesy_predictor *predictor, const ns_scene *scene,
                           ns_error *err)
{
    *image = (ns_image){0};
    if (!ns_scene_predictor_has_vision(&predictor->scenes)) {
        read_if_there(image, scene, predictor->workspace.config);
        return NS_OK;
    }
    NS_TRY(ns_image_read(image, scene->image, false, err));
    ns_image_apply_levels(image, ns_scene_predictor_model(&predictor->scenes)->extractor->levels);
    return NS_OK;
}
