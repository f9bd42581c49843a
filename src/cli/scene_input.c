#include "cli/scene_input.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "core/log.h"
#include "core/memory.h"
#include "core/printable.h"
#include "data/folder_walk.h"
#include "data/scene_store.h"
#include "io/image.h"

static void log_changes(const ns_findings *findings)
{
    for (int kind = NS_FAULT_KINDS; kind < NS_FINDING_KINDS; kind++) {
        const ns_finding_kind *about = &ns_finding_kinds[kind];
        if (findings->counts[kind] == 0 || strcmp(about->effect, "noted") == 0)
            continue;
        char *first = ns_printable(findings->places[kind].texts[0]);
        ns_log("%s: %s: %" PRId64 "; the first is %s", about->effect, about->what,
               findings->counts[kind], first);
        free(first);
    }
}

static bool names_a_picture(const char *path)
{
    const char *ending = strrchr(path, '.');
    return ending && (!strcasecmp(ending, ".jpg") || !strcasecmp(ending, ".jpeg") ||
                      !strcasecmp(ending, ".png"));
}

static ns_status add_picture(void *self, const char *path, ns_error *err)
{
    ns_scene_input *input = self;
    ns_image header;
    NS_TRY(ns_image_read(&header, path, true, err));
    NS_GROW(input->pictures, input->count);
    input->pictures[input->count++] =
        (ns_scene){ns_printable(path), ns_format("%s", path),    header.width,
                   header.height,      .annotated.panoptic = "", .detected.panoptic = ""};
    return NS_OK;
}

static ns_status open_pictures(ns_scene_input *input, const ns_scene_run *run, const char *path,
                               bool folder, ns_error *err)
{
    if (!ns_predictor_sees(&run->predictor) || !input->detected)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: this model finds no entities in pictures, as one trained with "
                       "vision.model for sgdet would; "
                       "give a COCO file of entities%s",
                       path, ns_predictor_sees(&run->predictor) ? "" : ", or a file of detections");
    NS_TRY(folder ? ns_walk_folder(path, ".png .jpg .jpeg", add_picture, input, err)
                  : add_picture(input, path, err));
    return input->count > 0 ? NS_OK
                            : ns_fail(err, NS_BAD_INPUT, "%s: holds no PNG or JPEG file", path);
}

ns_status ns_scene_input_open(ns_scene_input *input, const ns_scene_run *run, const char *path,
                              ns_error *err)
{
    const ns_workspace *w = &run->workspace;
    const char *features = w->call->flags[NS_FLAG_FEATURES];
    bool sees = ns_predictor_sees(&run->predictor);
    *input = (ns_scene_input){.detected = ns_task_uses_detections(w->config)};
    if (sees && features)
        return ns_fail(err, NS_BAD_INPUT,
                       "--features: this model takes its features from pictures");
    struct stat info;
    bool folder = stat(path, &info) == 0 && S_ISDIR(info.st_mode);
    if ((folder && sees) || names_a_picture(path))
        return open_pictures(input, run, path, folder, err);
    NS_TRY(ns_scenes_read_new(&input->scenes, path, features, &run->predictor.vocabulary, w->config,
                              err));
    if (ns_predictor_accepts(&run->predictor, &input->scenes, err) != NS_OK)
        return ns_fail(err, NS_BAD_INPUT, "%s: %s", path, err->message);
    log_changes(&input->scenes.store->findings);
    input->count = input->scenes.counts[NS_TEST];
    input->detected = sees ? input->detected : input->scenes.has_detections;
    return NS_OK;
}

void ns_scene_input_free(ns_scene_input *input)
{
    for (int64_t i = 0; input->pictures && i < input->count; i++) {
        free((void *)input->pictures[i].id);
        free((void *)input->pictures[i].picture);
    }
    free(input->pictures);
    ns_scenes_free(&input->scenes);
    *input = (ns_scene_input){0};
}

ns_scene ns_scene_input_at(const ns_scene_input *input, int64_t index)
{
    return input->pictures ? input->pictures[index] : ns_scene_at(&input->scenes, NS_TEST, index);
}
