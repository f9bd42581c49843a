#include "api/scene_input.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "api/photographs.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/printable.h"
#include "data/scenes/load.h"
#include "data/scenes/scan.h"
#include "data/scenes/store.h"
#include "io/folder_walk.h"
#include "io/images/image_file.h"

static void log_changes(const ns_diagnostics *diagnostics)
{
    for (int kind = NS_FAULT_KINDS; kind < NS_DIAGNOSTIC_KINDS; kind++) {
        const ns_diagnostic_kind *about = &ns_diagnostic_kinds[kind];
        bool of_scale = kind == NS_FOUND_STRAY_SCALE || kind == NS_FOUND_MISFIT;
        if (diagnostics->counts[kind] == 0 || (strcmp(about->effect, "noted") == 0 && !of_scale))
            continue;
        char *first = ns_printable(diagnostics->places[kind].texts[0]);
        ns_log("%s: %s: %" PRId64 "; the first is %s", about->effect, about->what,
               diagnostics->counts[kind], first);
        free(first);
    }
}

/* Decodes every image before the first is shown to the model, to name all bad ones at once. */
static ns_status check_images(ns_scene_input *input, const ns_config *config,
                              ns_diagnostics *diagnostics, ns_error *err)
{
    ns_scene_settings settings = ns_scene_settings_from(config);
    int64_t kept = 0;
    for (int64_t i = 0; i < input->count; i++) {
        ns_scene *scene = &input->list[i], unmasked = *scene;
        unmasked.annotated.panoptic = "";
        ns_log_progress("checking pictures: %" PRId64 " of %" PRId64, i + 1, input->count);
        ns_error why;
        ns_scene_scan scan = ns_scan_scene(&unmasked, &why);
        if (scan.state != NS_UNREADABLE_IMAGE && scene->annotated.count == 0) {
            scene->width = scan.width; /* no box goes by another size */
            scene->height = scan.height;
            scan.state = NS_SOUND_IMAGE;
        }
        ns_diagnostic kind = ns_scan_diagnostic(scan.state, scene, &settings);
        if (kind != NS_DIAGNOSTIC_KINDS)
            ns_diagnostics_add(diagnostics, kind, &(ns_place){0}, "%s", why.message);
        if (!ns_diagnostic_skips_image(kind))
            input->list[kept++] = *scene;
    }
    ns_log_open(ns_log_open(NS_LOG_SILENT)); /* takes the line of progress away */
    input->count = kept;
    return ns_diagnostics_check(diagnostics, err);
}

static ns_status add_image(void *self, const char *path, ns_error *err NS_UNUSED)
{
    ns_scene_input *input = self;
    char *printable = ns_printable(path);
    int id = ns_text_list_add(&input->texts, printable),
        file = ns_text_list_add(&input->texts, path);
    free(printable);
    NS_GROW(input->list, input->count);
    input->list[input->count++] =
        (ns_scene){input->texts.texts[id],   input->texts.texts[file], 1, 1,
                   .annotated.panoptic = "", .detected.panoptic = ""};
    return NS_OK;
}

static bool is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool ns_names_images(const char *path)
{
    return is_folder(path) || ns_image_name_kind(path) != NS_NO_IMAGE;
}

static ns_status list_images(ns_scene_input *input, const char *path, ns_error *err)
{
    if (!input->detected)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: this model finds no entities in pictures, as one trained with "
                       "vision.model for sgdet would; give a COCO file of entities",
                       path);
    NS_TRY(is_folder(path) ? ns_walk_folder(path, NS_ALL_IMAGES, add_image, input, err)
                           : add_image(input, path, err));
    return input->count > 0
               ? NS_OK
               : ns_fail(err, NS_BAD_INPUT, "%s: holds no " NS_IMAGE_FORMATS " file", path);
}

static ns_status list_scenes(ns_scene_input *input, const nesy_predictor *p, const char *path,
                             const char *features, ns_error *err)
{
    const ns_workspace *w = &p->workspace;
    NS_TRY(
        ns_scenes_read_new(&input->scenes, path, features, &p->scenes.vocabulary, w->config, err));
    if (ns_scene_predictor_accepts(&p->scenes, &input->scenes, err) != NS_OK)
        return ns_fail(err, NS_BAD_INPUT, "%s: %s", path, err->message);
    input->list = NS_NEW(ns_scene, input->count = input->scenes.counts[NS_TEST]);
    for (int64_t i = 0; i < input->count; i++)
        input->list[i] = ns_scene_at(&input->scenes, NS_TEST, i);
    if (!ns_scene_predictor_has_vision(&p->scenes))
        input->detected = input->scenes.has_detections;
    log_changes(&input->scenes.store->diagnostics);
    return NS_OK;
}

ns_status ns_scene_input_open(ns_scene_input *input, nesy_predictor *predictor, const char *path,
                              const char *features, ns_error *err)
{
    const ns_workspace *w = &predictor->workspace;
    bool has_vision = ns_scene_predictor_has_vision(&predictor->scenes);
    bool images = ns_names_images(path), photographs = images && !has_vision;
    ns_sgg_mode mode = ns_scene_predictor_settings(&predictor->scenes)->mode;
    *input =
        (ns_scene_input){.detected = photographs || mode == NS_SGDET, .photographs = photographs};
    if (has_vision && features)
        return ns_fail(err, NS_BAD_INPUT,
                       "--features: this model takes its features from pictures");
    if (photographs && features)
        return ns_fail(err, NS_BAD_INPUT, "--features belongs to a file of scenes, not to %s",
                       path);
    NS_TRY(images ? list_images(input, path, err)
                  : list_scenes(input, predictor, path, features, err));
    if (photographs)
        NS_TRY(ns_require_detector(predictor, path, err));
    if (!has_vision && !photographs)
        return NS_OK;
    ns_diagnostics diagnostics = {0};
    ns_status status = check_images(input, w->config, &diagnostics, err);
    if (status == NS_OK)
        log_changes(&diagnostics);
    ns_diagnostics_free(&diagnostics);
    return status;
}

ns_status ns_scene_input_at(ns_scene *scene, const ns_scene_input *input, int64_t index,
                            nesy_predictor *predictor, ns_error *err)
{
    *scene = input->list[index];
    return input->photographs ? ns_detect(predictor->detector, scene, err) : NS_OK;
}

void ns_scene_input_free(ns_scene_input *input)
{
    free(input->list);
    ns_text_list_free(&input->texts);
    ns_scenes_free(&input->scenes);
    *input = (ns_scene_input){0};
}
