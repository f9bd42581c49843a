#include "neurorule/detector/detector.h"

#include "core/memory.h"
#include "data/levels.h"
#include "io/images/image_file.h"
#include "neurorule/detector/class_map.h"
#include "neurorule/detector/notices.h"
#include "neurorule/detector/settings.h"
#include "vision/detr/detr.h"

struct ns_detector {
    ns_detector_settings settings;
    ns_detr *detr;
    ns_names labels;
    int32_t *map;        /* [labels] */
    ns_entity *entities; /* [queries] */
    ns_detection_tally tally;
};

static ns_status load(ns_detector *d, const ns_config *config, ns_names classes,
                      ns_backend *backend, ns_error *err)
{
    NS_TRY(ns_check_levels(config, err));
    d->settings = ns_detector_settings_from(config);
    if (ns_detr_open(&d->detr, d->settings.weights, backend, err) != NS_OK)
        return ns_config_blame(config, "detector.weights", err);
    d->labels = ns_text_list_view(&d->detr->config.labels);
    d->map = NS_NEW(int32_t, d->labels.count);
    d->tally.unmapped = NS_NEW(int64_t, d->labels.count);
    d->entities = NS_NEW(ns_entity, d->detr->config.queries);
    NS_TRY(ns_map_labels(d->map, d->labels, classes, d->settings.aliases, err));
    ns_log_class_map(d->map, d->labels, classes);
    return NS_OK;
}

ns_status ns_detector_open(ns_detector **detector, const ns_config *config, ns_names classes,
                           ns_backend *backend, ns_error *err)
{
    *detector = NS_NEW(ns_detector, 1);
    ns_status status = load(*detector, config, classes, backend, err);
    if (status != NS_OK) {
        ns_detector_close(*detector);
        *detector = NULL;
    }
    return status;
}

void ns_detector_close(ns_detector *detector)
{
    if (!detector)
        return;
    ns_detr_close(detector->detr);
    free(detector->map);
    free(detector->entities);
    free(detector->tally.unmapped);
    free(detector);
}

/* The likeliest label, with its softmax among the labels and "no object". */
static int best_label(const float *logits, int labels, float *probability)
{
    int best = 0;
    for (int label = 1; label < labels; label++)
        best = logits[label] > logits[best] ? label : best;
    double top = fmaxf(logits[best], logits[labels]), sum = 0;
    for (int label = 0; label <= labels; label++)
        sum += exp(logits[label] - top);
    *probability = (float)(exp(logits[best] - top) / sum);
    return best;
}

static void place_box(ns_entity *entity, const float box[4], const ns_scene *scene)
{
    for (int axis = 0; axis < 2; axis++) {
        float side = (float)(axis ? scene->height : scene->width), half = box[axis + 2] / 2;
        entity->box[axis] = side * ns_clamp(box[axis] - half, 0, 1);
        entity->box[axis + 2] = side * ns_clamp(box[axis] + half, 0, 1);
    }
}

/* By falling score, and by query among equals. */
static void insert(ns_entity *list, int count, ns_entity entity)
{
    for (; count > 0 && list[count - 1].score < entity.score; count--)
        list[count] = list[count - 1];
    list[count] = entity;
}

/* Returns the count. */
static int choose_entities(ns_detector *d, ns_detr_output output, const ns_scene *scene)
{
    int count = 0, labels = d->labels.count;
    for (int query = 0; query < d->detr->config.queries; query++) {
        ns_entity entity = {.match = -1};
        int label = best_label(output.logits + query * (labels + 1), labels, &entity.score);
        if (!(entity.score > d->settings.threshold))
            continue;
        entity.category = d->map[label];
        d->tally.unmapped[label] += entity.category == NS_UNMAPPED;
        place_box(&entity, output.boxes + 4 * query, scene);
        if (entity.category >= 0)
            insert(d->entities, count++, entity);
    }
    d->tally.surplus += NS_MAX(0, count - d->settings.max_detections);
    d->tally.images_without_pairs += count < 2;
    return NS_MIN(count, d->settings.max_detections);
}

static bool is_finite(const float *values, int64_t count)
{
    while (count > 0 && isfinite(values[count - 1]))
        count--;
    return count == 0;
}

static ns_status detect_in(ns_detector *d, ns_scene *scene, ns_image image, const char *name,
                           ns_error *err)
{
    if (d->settings.levels.white == 0)
        NS_TRY(ns_check_high_bits(ns_image_range(&image), name, err));
    ns_image_apply_levels(&image, d->settings.levels);
    ns_detr_output output = ns_detr_run(d->detr, &image);
    int64_t queries = d->detr->config.queries;
    if (!is_finite(output.logits, queries * (d->labels.count + 1)) ||
        !is_finite(output.boxes, queries * 4))
        return ns_fail(err, NS_BAD_INPUT, "%s: the detector in %s overflows on it", name,
                       d->settings.weights);
    scene->detected = (ns_entities){choose_entities(d, output, scene), d->entities, .panoptic = ""};
    return NS_OK;
}

ns_status ns_detect(ns_detector *detector, ns_scene *scene, ns_error *err)
{
    if (scene->decoded)
        return detect_in(detector, scene, *scene->decoded, "image", err);
    ns_image image;
    NS_TRY(ns_image_read(&image, scene->image, false, err));
    ns_status status = detect_in(detector, scene, image, scene->image, err);
    free(image.pixels);
    return status;
}

void ns_detector_log_dropped(ns_detector *detector)
{
    if (!detector)
        return;
    ns_detection_tally *tally = &detector->tally;
    ns_log_detection_tally(tally, detector->labels, &detector->settings);
    memset(tally->unmapped, 0, (size_t)detector->labels.count * sizeof *tally->unmapped);
    *tally = (ns_detection_tally){.unmapped = tally->unmapped};
}
