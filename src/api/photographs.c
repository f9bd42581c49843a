#include "api/photographs.h"

#include "neurorule/detector/settings.h"

ns_status ns_require_detector(nesy_predictor *predictor, const char *what, ns_error *err)
{
    const ns_workspace *w = &predictor->workspace;
    if (predictor->detector)
        return NS_OK;
    if (ns_needs_beyond_boxes(predictor))
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: a detector finds only boxes and classes, but %s also reads %s", what,
                       predictor->folder, ns_needs_beyond_boxes(predictor));
    if (!*ns_detector_settings_from(w->config).weights)
        return ns_fail(
            err, NS_BAD_INPUT,
            "%s: this model needs a detector to find entities in pictures; fetch one with "
            "tools/download_model.sh facebook/detr-resnet-50, and give its folder with "
            "--set detector.weights=FOLDER",
            what);
    return ns_detector_open(&predictor->detector, w->config, predictor->scenes.vocabulary.classes,
                            w->context.backend, err);
}

ns_status ns_refuse_detector_keys(const nesy_predictor *predictor, ns_error *err)
{
    const ns_workspace *w = &predictor->workspace;
    for (const ns_key *key = ns_detector_keys; key->name; key++) {
        if (ns_config_is_assigned(w->config, key->name) &&
            !ns_config_same(w->own, w->config, key->name))
            return ns_fail_unread(key->name, "no INPUT is a picture or a folder", err);
    }
    return NS_OK;
}
