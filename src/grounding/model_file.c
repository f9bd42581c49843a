#include "grounding/model_file.h"

#include <inttypes.h>

#include "core/memory.h"
#include "core/text.h"
#include "train/folder.h"

#define VERDICT "verdict"
#define SUPERVISED_IMAGES "taught_pictures"

ns_status ns_model_save(const ns_classifier *classifier, const ns_frozen_backbone *frozen_backbone,
                        const char *verdict, const ns_interner *supervised, const char *folder,
                        ns_error *err)
{
    ns_text_builder ids;
    ns_text_begin(&ids);
    for (int32_t i = 0; i < supervised->count; i++)
        fprintf(ids.stream, "%s%" PRIx64, i > 0 ? " " : "",
                (uint64_t)*ns_interned(supervised, i, NULL));
    const char *notes[] = {VERDICT, verdict, SUPERVISED_IMAGES, ns_text_end(&ids), NULL};
    char *path = ns_run_path(folder, NS_RUN_MODEL);
    ns_status status =
        ns_params_save_both(&classifier->net.params, &frozen_backbone->params, notes, path, err);
    free(path);
    free(ids.text);
    return status;
}

ns_status ns_model_open(ns_safetensors **file, const char *folder, ns_error *err)
{
    char *path = ns_run_path(folder, NS_RUN_MODEL);
    ns_status status = ns_params_open(file, path, err);
    free(path);
    return status;
}

const char *ns_model_verdict(const ns_safetensors *file)
{
    return ns_safetensors_note(file, VERDICT);
}

bool ns_model_supervised_images(const ns_safetensors *file, ns_interner *supervised)
{
    char *end;
    for (const char *at = ns_safetensors_note(file, SUPERVISED_IMAGES);; at = end) {
        int64_t id = (int64_t)strtoull(at, &end, 16);
        if (end == at)
            return *ns_model_verdict(file);
        ns_intern(supervised, &id, 1);
    }
}
