#include "grounding/key_use.h"

#include "core/memory.h"
#include "grounding/methods/list.h"
#include "grounding/settings.h"

#define CONVOLUTIONS "model.channels model.kernel model.pool model.max_side"
#define SOFTENSG                                                              \
    "method.schedule method.sampler_steps method.temperature method.cooling " \
    "method.warm_up method.stage2*"
#define TASK "data.* knowledge.* seed"

static bool is_one_of(const ns_config *config, const char *key, const char *values)
{
    return ns_key_matches(ns_config_text(config, key), values);
}

static bool is_given(const ns_config *config, const char *key)
{
    return *ns_config_text(config, key);
}

static const char *unread_by_data(const ns_config *config, const char *key)
{
    static const struct {
        const char *keys, *formats, *reason;
    } readers[] = {
        {"data.dir data.balanced data.combinations data.extra_combinations data.ood1 data.ood2",
         "mnist", "needs data.format = \"mnist\""},
        {"data.train_examples data.validation_examples data.test_examples",
         "mnist kandinsky objectmath facades", "the data's files give the examples"},
        {"data.validation_share", "mnist manifest voc facades", "this format draws each split"},
        {"data.test_share data.skip_unsatisfiable data.skip_nonconforming", "manifest voc facades",
         "needs data.format = \"manifest\""},
        {"data.split_rows data.levels data.skip_bad_pictures", "manifest voc",
         "needs data.format = \"manifest\""},
        {"data.overlap", "mnist manifest voc", "this format draws each picture once"},
        {"data.label_from data.label_codes data.name_concept", "voc",
         "needs data.format = \"voc\""},
        {"data.extra_label_examples data.random_extra_labels", "kandinsky objectmath facades",
         "needs a generated format"},
    };
    for (int i = 0; i < NS_COUNT(readers); i++) {
        if (ns_key_matches(key, readers[i].keys) &&
            !is_one_of(config, "data.format", readers[i].formats))
            return readers[i].reason;
    }
    if (ns_key_matches(key, "data.test_share") && is_given(config, "data.test"))
        return "data.test gives that split";
    if (ns_key_matches(key, "data.validation_share") && is_given(config, "data.validation"))
        return "data.validation gives that split";
    return NULL;
}

static const char *unread_by_method(const ns_config *config, const char *key)
{
    const ns_method *method = ns_chosen_method(config);
    bool softensg = is_one_of(config, "method.name", "softensg") ||
                    (is_one_of(config, "method.name", "decoder") &&
                     is_one_of(config, "method.decoder.beside", "softensg"));
    if (ns_key_matches(key, "method.name") || (softensg && ns_key_matches(key, SOFTENSG)) ||
        (method->has_sampler && ns_key_matches(key, "method.dropped_slots")))
        return NULL;
    for (const ns_key *own = method->keys; own && own->name; own++) {
        if (strcmp(own->name, key) == 0)
            return NULL;
    }
    return "it is another method's than that of method.name";
}

static const char *unread_by_model(const ns_config *config, int vectors, const char *key)
{
    bool resnet = !is_one_of(config, "model.resnet", "none");
    bool pretrained = is_given(config, "model.pretrained");
    if (ns_key_matches(key, "model.weights model.resnet_rate_scale") && !resnet)
        return "needs model.resnet";
    if (ns_key_matches(key, CONVOLUTIONS
                       " model.feature_hidden model.standardise model.hidden model.activation") &&
        is_one_of(config, "method.name", "vael protonesy"))
        return "this method has a network of its own";
    if (ns_key_matches(key, CONVOLUTIONS) && (resnet || pretrained || vectors == 1))
        return vectors == 1 ? "feature vectors get no convolutions"
                            : "the backbone takes the place of the convolutions";
    if (ns_key_matches(key, "model.standardise") && resnet)
        return "the features of model.resnet are not standardised";
    if (ns_key_matches(key, "model.feature_hidden") && !pretrained && vectors == 0)
        return "needs feature vectors or model.pretrained";
    if (ns_key_matches(key, "model.feature_hidden") &&
        ns_config_table(config, "model.hidden")->columns > 0)
        return "model.hidden takes its place";
    return NULL;
}

/* Whether egp.proxy.encoder or egp.proxy.bind has one of these. */
static bool has_encoder(const ns_grounding_settings *settings, const char *names)
{
    const ns_int_table *bound = settings->proxy.bind;
    bool has = is_one_of(settings->config, "egp.proxy.encoder", names);
    for (int at = 0; at < bound->columns; at++)
        has |= ns_key_matches(bound->texts[at][0], names);
    return has;
}

static const char *unread_by_proxy(const ns_grounding_settings *settings, const char *key)
{
    static const struct {
        const char *keys, *encoders, *reason;
    } readers[] = {
        {"egp.proxy.weights", "resnet", "needs the encoder resnet"},
        {"egp.proxy.temperature egp.proxy.turn egp.proxy.shift egp.proxy.zoom egp.proxy.noise",
         "simclr", "needs the encoder simclr"},
        {"egp.proxy.loss egp.proxy.recolour egp.proxy.adversary_*", "split*",
         "needs the encoder split"},
        {"egp.proxy.cutout", "colour* shape split*", "needs the encoder colour, shape or split"},
    };
    if (!ns_needs_proxy(settings))
        return "no proxy is fitted while egp.mode and egp.align are off";
    if (ns_searches(settings) && settings->search.baselines == NS_BASELINES_NEVER)
        return "no proxy is fitted while search.baselines is \"never\"";
    for (int i = 0; i < NS_COUNT(readers); i++) {
        if (ns_key_matches(key, readers[i].keys) && !has_encoder(settings, readers[i].encoders))
            return readers[i].reason;
    }
    return NULL;
}

static const char *unread_by_egp(const ns_grounding_settings *settings, const char *key)
{
    if (ns_key_matches(key, "egp.weight egp.exchange egp.fade_by") &&
        settings->egp.mode == NS_EGP_OFF)
        return "egp.mode is \"off\"";
    bool for_naming =
        ns_key_matches(key, "egp.warm_start egp.blind_warm_start egp.fade_by search.*") ||
        (ns_key_matches(key, "egp.search") && settings->search.enabled);
    if (for_naming && !settings->egp.align)
        return "needs egp.align";
    if (ns_key_matches(key, "search.* egp.blind_warm_start") && !ns_searches(settings))
        return "needs egp.search";
    return ns_key_matches(key, "egp.proxy.*") ? unread_by_proxy(settings, key) : NULL;
}

static const char *unread_by_training(const ns_config *config, int vectors, const char *key)
{
    bool frozen = is_given(config, "model.pretrained") &&
                  ns_config_real(config, "model.pretrained_rate_scale") == 0;
    if (ns_key_matches(key, "train.momentum") && !is_one_of(config, "train.optimizer", "sgd"))
        return "needs train.optimizer = \"sgd\"";
    if (ns_key_matches(key, "train.concept_weight") && !is_given(config, "data.concept_labels") &&
        ns_config_int(config, "data.labelled_per_value") == 0)
        return "needs data.concept_labels or data.labelled_per_value";
    if (ns_key_matches(key, "train.shift") && ns_config_int(config, key) > 0 &&
        (frozen || vectors == 1))
        return frozen ? "a frozen model.pretrained sees each picture once"
                      : "feature vectors cannot be shifted";
    return NULL;
}

/* NeSyDM samples when it reads an image. */
static const char *unread_by_purpose(const ns_config *config, ns_config_purpose purpose,
                                     const char *key)
{
    if (purpose == NS_TO_TRAIN)
        return NULL;
    if (purpose == NS_TO_AUDIT_CONFIG)
        return ns_key_matches(key, TASK " family defaults egp.naming_budget")
                   ? NULL
                   : "the audit of a config trains nothing";
    if (ns_key_matches(key, "model.*"))
        return "the trained model has its own";
    if (ns_key_matches(key, "knowledge.* method.nesydm.test_samples method.nesydm.rounds "
                            "method.nesydm.candidates method.nesydm.beta method.nesydm.stability "
                            "method.nesydm.floor"))
        return NULL;
    if (purpose == NS_TO_PREDICT) {
        if (ns_key_matches(key, "data.dir data.levels data.skip_bad_pictures") ||
            (ns_key_matches(key, "data.size") && is_given(config, "model.pretrained")) ||
            (ns_key_matches(key, "seed") && is_one_of(config, "method.name", "nesydm")))
            return NULL;
        return ns_key_matches(key, TASK) ? "the inputs take the place of the run's data"
                                         : "only training reads it";
    }
    if (purpose == NS_TO_AUDIT_RUN && ns_key_matches(key, "egp.naming_budget data.withheld_share"))
        return NULL;
    return ns_key_matches(key, TASK " egp.proxy.embeddings") &&
                   !ns_key_matches(key, "data.withheld_share")
               ? NULL
               : "only training reads it";
}

const char *ns_grounding_unread(const ns_config *config, int vectors, ns_config_purpose purpose,
                                const char *key)
{
    const char *reason = unread_by_purpose(config, purpose, key);
    if (reason || (purpose == NS_TO_PREDICT && !ns_key_matches(key, "data.dir method.*")))
        return reason;
    if (ns_key_matches(key, "data.*"))
        return unread_by_data(config, key);
    if (ns_key_matches(key, "method.*"))
        return unread_by_method(config, key);
    if (ns_key_matches(key, "model.*"))
        return unread_by_model(config, vectors, key);
    if (ns_key_matches(key, "train.*"))
        return unread_by_training(config, vectors, key);
    ns_grounding_settings settings = ns_grounding_settings_from(config, ns_chosen_method(config));
    reason = unread_by_egp(&settings, key);
    ns_grounding_settings_free(&settings);
    return reason;
}
