#include "neurorule/key_use.h"

#include "core/memory.h"
#include "vision/mask2former/sizes.h"

#define SCENE_COUNTS "data.train_scenes data.validation_scenes data.test_scenes"
#define PLANTED "data.base_predicates data.density data.planted_*"
#define DECODERS "vision.width vision.heads vision.queries vision.pixel_* vision.query_*"
#define SHAPE "model.embedding model.hidden vision.model vision.swin.* " DECODERS
#define TRAINING                                                                                  \
    "train.* phases.* loss.* model.dropout rules.count rules.by_frequency rules.max_atoms "       \
    "rules.mine rules.bias rules.detach rules.rate rules.trust rules.learn_fusion "               \
    "rules.induced rules.residual rules.min_cost open.seen_cost open.warm_up vision.frozen "      \
    "rules.first_temperature rules.drop_below vision.weights vision.rate_scale vision.drop_path " \
    "vision.backbone_rate_scale vision.points vision.recompute"
#define NEW_SCENES                                                                              \
    "data.max_entities data.max_detections data.skip_* data.misscaled_boxes data.missing_size " \
    "data.levels"

static bool is_one_of(const ns_config *config, const char *key, const char *values)
{
    return ns_key_matches(ns_config_text(config, key), values);
}

static bool is_given(const ns_config *config, const char *key)
{
    return *ns_config_text(config, key);
}

static bool has_vision(const ns_config *config)
{
    return !is_one_of(config, "vision.model", "none");
}

static bool vision_detects(const ns_config *config)
{
    return has_vision(config) && is_one_of(config, "task", "sgdet");
}

static const char *unread_by_format(const ns_config *config, const char *key)
{
    static const struct {
        const char *keys, *formats, *reason;
    } readers[] = {
        {SCENE_COUNTS, "planted rendered", "needs the format planted or rendered"},
        {PLANTED, "planted", "needs the format planted"},
        {"data.render_*", "rendered", "needs the format rendered"},
        {"data.vg150_validation", "vg150", "needs the format vg150"},
        {"data.commonest_*", "visual_genome gqa", "needs the format visual_genome or gqa"},
        {"data.left_right", "gqa", "needs the format gqa"},
        {"data.panoptic", "coco psg rendered", "needs the format coco or psg"},
    };
    for (int i = 0; i < NS_COUNT(readers); i++) {
        if (ns_key_matches(key, readers[i].keys) &&
            !is_one_of(config, "data.format", readers[i].formats))
            return readers[i].reason;
    }
    if (is_one_of(config, "data.format", "planted") &&
        !ns_key_matches(key, "data.format " SCENE_COUNTS " " PLANTED) && !has_vision(config))
        return "planted scenes do not depend on it";
    return NULL;
}

static const char *unread_by_sources(const ns_config *config, const char *key)
{
    bool rendered = is_one_of(config, "data.format", "rendered");
    if (ns_key_matches(key, "data.test_share") &&
        (rendered ? ns_config_int(config, "data.test_scenes") > 0
                  : is_given(config, "data.test") || is_one_of(config, "data.format", "vrd")))
        return "the data has its own test split";
    if (ns_key_matches(key, "data.validation_share") &&
        (rendered ? ns_config_int(config, "data.validation_scenes") > 0
                  : is_given(config, "data.validation")))
        return "the data has its own validation split";
    if (ns_key_matches(key, "data.validation_share") && is_one_of(config, "data.format", "vg150") &&
        ns_config_int(config, "data.vg150_validation") > 0)
        return "needs data.vg150_validation = 0";
    if ((ns_key_matches(key, "data.commonest_* data.left_right") &&
         is_given(config, "data.dictionary")) ||
        (ns_key_matches(key, "data.commonest_classes") && is_given(config, "data.classes")) ||
        (ns_key_matches(key, "data.commonest_predicates data.left_right") &&
         is_given(config, "data.predicates")))
        return "a file gives the vocabulary";
    if (ns_key_matches(key, "data.max_detections") && !is_given(config, "data.detections") &&
        !vision_detects(config))
        return "needs data.detections, or sgdet with vision.model";
    return NULL;
}

static const char *unread_by_vision(const ns_config *config, const char *key)
{
    if (!has_vision(config))
        return ns_key_matches(key, "vision.model") ? NULL : "needs vision.model";
    if (ns_key_matches(key, "vision.threshold") && !vision_detects(config))
        return "needs the task sgdet";
    if (is_given(config, "train.init") &&
        ns_key_matches(key, "vision.weights vision.swin.* " DECODERS))
        return "train.init gives vision its sizes and weights";
    if (ns_config_bool(config, "vision.frozen") &&
        ns_key_matches(key, "vision.rate_scale vision.backbone_rate_scale vision.drop_path"))
        return "vision is frozen";
    if (!is_given(config, "vision.weights") || !ns_key_matches(key, "vision.swin.* " DECODERS))
        return NULL;
    ns_pretrained_contents contents;
    ns_error ignored; /* loading the weights reports it */
    ns_mask2former_identify(&contents, ns_mask2former_weights(config), &ignored);
    return contents != NS_HOLDS_MASK2FORMER && ns_key_matches(key, DECODERS)
               ? NULL
               : "vision.weights gives the sizes";
}

/* Training keeps these keys in the run, for predict and explain. */
static const char *unread_by_detector(const ns_config *config, ns_config_purpose purpose,
                                      const char *key)
{
    if (purpose == NS_TO_EVALUATE)
        return "only predict and explain read it";
    if (has_vision(config))
        return "a detector finds only boxes and classes, but vision.model also needs its features";
    return ns_key_matches(key, "detector.weights") || is_given(config, "detector.weights")
               ? NULL
               : "needs detector.weights";
}

static const char *unread_by_training(const ns_config *config, const char *key)
{
    if (ns_key_matches(key, "train.momentum") && !is_one_of(config, "train.optimizer", "sgd"))
        return "needs train.optimizer = \"sgd\"";
    if (ns_key_matches(key, "train.mirror_swaps") && !ns_config_bool(config, "train.mirror"))
        return "needs train.mirror";
    if (ns_key_matches(key, "loss.max_class_weight") &&
        !ns_config_bool(config, "loss.class_weights"))
        return "needs loss.class_weights";
    if (ns_key_matches(key, "loss.sparsity loss.semantic") &&
        ns_config_real(config, "loss.penalty") == 0)
        return "needs loss.penalty above 0";
    bool residual =
        ns_config_bool(config, "rules.residual") && ns_config_real(config, "rules.trust") == 0;
    if (ns_key_matches(key, "rules.bias rules.learn_fusion") && residual &&
        ns_config_bool(config, key))
        return "needs rules.residual = false";
    if (ns_key_matches(key, "rules.residual") && ns_config_bool(config, key) && !residual)
        return "needs rules.trust = 0";
    if (ns_key_matches(key, "rules.induced") && ns_config_int(config, key) > 0 &&
        ns_config_int(config, "rules.count") == 0)
        return "needs rules.count above 0";
    if (ns_key_matches(key, "open.seen_cost") && !is_given(config, "open.split"))
        return "needs open.split";
    if (ns_key_matches(key, "open.warm_up") && !is_given(config, "open.embeddings"))
        return "needs open.embeddings";
    if (ns_key_matches(key, "model.dropout") &&
        ns_config_table(config, "model.hidden")->columns == 0)
        return "needs a layer in model.hidden";
    return NULL;
}

/* By predict and explain, which score nothing and use the hardened rules alone. */
static const char *unread_by_inference(const ns_config *config, ns_config_purpose purpose,
                                       const char *key)
{
    if (ns_key_matches(key, "open.*"))
        return "the trained model holds what it gave";
    if (ns_key_matches(key, "eval.* rules.exists rules.last_temperature") &&
        !ns_key_matches(key, "eval.graph_constraint"))
        return "only scores read it";
    if (ns_key_matches(key, "seed") &&
        (purpose == NS_TO_PREDICT || !is_one_of(config, "data.format", "planted")))
        return "nothing is drawn at random";
    if (purpose == NS_TO_PREDICT && ns_key_matches(key, "data.*") &&
        !ns_key_matches(key, NEW_SCENES))
        return "the inputs take the place of the run's data";
    return NULL;
}

const char *ns_neurorule_unread(const ns_config *config, ns_config_purpose purpose, const char *key)
{
    if (ns_key_matches(key, "name family defaults threads device gpu.* comm.* data.cache"))
        return NULL;
    bool trained = purpose >= NS_TO_EVALUATE;
    bool infers = purpose == NS_TO_PREDICT || purpose == NS_TO_EXPLAIN;
    if (trained && ns_key_matches(key, TRAINING))
        return "only training reads it";
    if (trained && ns_key_matches(key, SHAPE))
        return "the trained model has its own";
    const char *reason = infers ? unread_by_inference(config, purpose, key) : NULL;
    if (reason)
        return reason;
    if (ns_key_matches(key, "detector.*"))
        return unread_by_detector(config, purpose, key);
    if (ns_key_matches(key, "vision.*"))
        return unread_by_vision(config, key);
    if (!ns_key_matches(key, "data.*"))
        return unread_by_training(config, key);
    if (ns_key_matches(key, "data.skip_bad_pictures data.levels") && !has_vision(config) &&
        !(infers && is_given(config, "detector.weights")))
        return infers ? "needs vision.model or detector.weights" : "needs vision.model";
    if (infers && ns_key_matches(key, NEW_SCENES))
        return NULL;
    reason = unread_by_format(config, key);
    return reason ? reason : unread_by_sources(config, key);
}
