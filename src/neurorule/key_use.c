#include "neurorule/key_use.h"

#include <string.h>

#include "core/memory.h"
#include "vision/pretrained.h"

#define SCENE_COUNTS "data.train_scenes data.validation_scenes data.test_scenes"
#define PLANTED "data.base_predicates data.density data.planted_*"
#define DECODERS "vision.width vision.heads vision.queries vision.pixel_* vision.query_*"
#define SHAPE "model.embedding model.hidden vision.model vision.swin.* " DECODERS
#define TRAINING                                                                                  \
    "train.* phases.* loss.* model.dropout rules.count rules.by_frequency rules.max_atoms "       \
    "rules.mine rules.bias rules.detach rules.rate rules.trust rules.learn_fusion "               \
    "rules.first_temperature rules.drop_below vision.weights vision.rate_scale vision.drop_path " \
    "vision.backbone_rate_scale vision.points vision.recompute"
#define NEW_SCENES                                                                              \
    "data.max_entities data.max_detections data.skip_* data.misscaled_boxes data.missing_size " \
    "data.levels"

/* The words are separated by spaces, and one that ends in * matches whatever begins like it. */
static bool is_among(const char *name, const char *words)
{
    for (size_t size; *words; words += size + (words[size] == ' ')) {
        size = strcspn(words, " ");
        bool open = words[size - 1] == '*';
        if (strncmp(name, words, size - open) == 0 && (open || !name[size]))
            return true;
    }
    return false;
}

static bool is_one_of(const ns_config *config, const char *key, const char *values)
{
    return is_among(ns_config_text(config, key), values);
}

static bool is_given(const ns_config *config, const char *key)
{
    return *ns_config_text(config, key);
}

static bool sees(const ns_config *config)
{
    return !is_one_of(config, "vision.model", "none");
}

static bool eye_detects(const ns_config *config)
{
    return sees(config) && is_one_of(config, "task", "sgdet");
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
        {"data.commonest_*", "visual_genome", "needs the format visual_genome"},
        {"data.panoptic", "coco psg rendered", "needs the format coco or psg"},
        {"data.dir", "coco vrd psg visual_genome vg150", "generated scenes have no files"},
    };
    for (int i = 0; i < NS_COUNT(readers); i++) {
        if (is_among(key, readers[i].keys) && !is_one_of(config, "data.format", readers[i].formats))
            return readers[i].reason;
    }
    if (is_one_of(config, "data.format", "planted") &&
        !is_among(key, "data.format " SCENE_COUNTS " " PLANTED) && !sees(config))
        return "planted scenes do not depend on it";
    return NULL;
}

static const char *unread_by_sources(const ns_config *config, const char *key)
{
    bool rendered = is_one_of(config, "data.format", "rendered");
    if (is_among(key, "data.test_share") &&
        (rendered ? ns_config_int(config, "data.test_scenes") > 0
                  : is_given(config, "data.test") || is_one_of(config, "data.format", "vrd")))
        return "the data has its own test split";
    if (is_among(key, "data.validation_share") &&
        (rendered ? ns_config_int(config, "data.validation_scenes") > 0
                  : is_given(config, "data.validation")))
        return "the data has its own validation split";
    if (is_among(key, "data.validation_share") && is_one_of(config, "data.format", "vg150") &&
        ns_config_int(config, "data.vg150_validation") > 0)
        return "needs data.vg150_validation = 0";
    if ((is_among(key, "data.commonest_*") && is_given(config, "data.dictionary")) ||
        (is_among(key, "data.commonest_classes") && is_given(config, "data.classes")) ||
        (is_among(key, "data.commonest_predicates") && is_given(config, "data.predicates")))
        return "a file gives the vocabulary";
    if (is_among(key, "data.max_detections") && !is_given(config, "data.detections") &&
        !eye_detects(config))
        return "needs data.detections, or sgdet with vision.model";
    return NULL;
}

static const char *unread_by_vision(const ns_config *config, const char *key)
{
    if (!sees(config))
        return is_among(key, "vision.model") ? NULL : "needs vision.model";
    if (is_among(key, "vision.threshold") && !eye_detects(config))
        return "needs the task sgdet";
    if (!is_given(config, "vision.weights") || !is_among(key, "vision.swin.* " DECODERS))
        return NULL;
    int32_t backbone_alone = 1;
    ns_error ignored; /* loading the weights reports it */
    ns_pretrained_settings(
        ns_config_text(config, "vision.weights"), NULL,
        (ns_setting[]){{"model_type", &backbone_alone, .allowed = "mask2former or swin"}, {0}},
        &ignored);
    return backbone_alone && is_among(key, DECODERS) ? NULL : "vision.weights gives the sizes";
}

static const char *unread_by_training(const ns_config *config, const char *key)
{
    if (is_among(key, "train.momentum") && !is_one_of(config, "train.optimizer", "sgd"))
        return "needs train.optimizer = \"sgd\"";
    if (is_among(key, "train.mirror_swaps") && !ns_config_bool(config, "train.mirror"))
        return "needs train.mirror";
    if (is_among(key, "loss.max_class_weight") && !ns_config_bool(config, "loss.class_weights"))
        return "needs loss.class_weights";
    if (is_among(key, "loss.sparsity loss.semantic") && ns_config_real(config, "loss.penalty") == 0)
        return "needs loss.penalty above 0";
    if (is_among(key, "model.dropout") && ns_config_table(config, "model.hidden")->columns == 0)
        return "needs a layer in model.hidden";
    return NULL;
}

/* By predict and explain, which score nothing and use the hardened rules alone. */
static const char *unread_by_inference(const ns_config *config, ns_config_purpose purpose,
                                       const char *key)
{
    if (is_among(key, "rules.file open.*"))
        return "the trained model holds what it gave";
    if (is_among(key, "eval.* rules.exists rules.last_temperature") &&
        !is_among(key, "eval.graph_constraint"))
        return "only scores read it";
    if (is_among(key, "seed") &&
        (purpose == NS_TO_PREDICT || !is_one_of(config, "data.format", "planted")))
        return "nothing is drawn at random";
    if (purpose == NS_TO_PREDICT && is_among(key, "data.*") && !is_among(key, NEW_SCENES))
        return "the inputs take the place of the run's data";
    return NULL;
}

const char *ns_neurorule_unread(const ns_config *config, ns_config_purpose purpose, const char *key)
{
    if (is_among(key, "name family defaults threads device gpu.* comm.timeout data.cache"))
        return NULL;
    if (purpose == NS_TO_PRINT_RULES)
        return "the rules are printed as they were trained";
    bool trained = purpose >= NS_TO_EVALUATE;
    bool infers = purpose == NS_TO_PREDICT || purpose == NS_TO_EXPLAIN;
    if (trained && is_among(key, TRAINING))
        return "only training reads it";
    if (trained && is_among(key, SHAPE))
        return "the trained model has its own";
    const char *reason = infers ? unread_by_inference(config, purpose, key) : NULL;
    if (reason)
        return reason;
    if (is_among(key, "vision.*"))
        return unread_by_vision(config, key);
    if (!is_among(key, "data.*"))
        return unread_by_training(config, key);
    if (is_among(key, "data.skip_bad_pictures data.levels") && !sees(config))
        return "needs vision.model";
    if (infers && is_among(key, NEW_SCENES))
        return NULL;
    reason = unread_by_format(config, key);
    return reason ? reason : unread_by_sources(config, key);
}
