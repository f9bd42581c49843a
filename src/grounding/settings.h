/* A grounding config as typed values. Its keys are read once, when a task loads or a predictor
 * opens. Texts and lists are borrowed, so the config must outlive the settings, unchanged. */
#ifndef NS_GROUNDING_SETTINGS_H
#define NS_GROUNDING_SETTINGS_H

#include "data/images/format.h"
#include "grounding/egp/proxy_settings.h"
#include "grounding/method.h"
#include "grounding/search/settings.h"
#include "vision/backbones/resnet.h"

/* The few keys under `data` that the model depends on. data/images/load.c has their table. */
typedef struct {
    ns_format_id format;
    const char *dir;
    const ns_int_table *size;
    double withheld_share;
} ns_model_data_settings;

/* The first choices of ns_activation. */
#define NS_HIDDEN_ACTIVATION_NAMES "relu, tanh, sigmoid"
_Static_assert(NS_RELU == 0 && NS_TANH == 1 && NS_SIGMOID == 2, "the order of the names");

typedef struct {
    const ns_int_table *channels, *hidden, *feature_hidden;
    int kernel, max_side;
    bool pool, standardise;
    ns_activation activation;
    float dropout;
    const char *pretrained; /* a folder, or "" */
    double pretrained_lr_scale;
    ns_resnet_kind resnet;
    const char *resnet_weights; /* likewise */
    double resnet_lr_scale;
    int shift; /* training moves each image by up to so many pixels */
} ns_model_settings;

/* The paper's EGP-Direct, EGP-PM and EGP-Sampling (egp/egp_loss.h). */
typedef enum { NS_EGP_DIRECT, NS_EGP_PM, NS_EGP_OFF, NS_EGP_SAMPLING } ns_egp_mode;
#define NS_EGP_MODE_NAMES "direct, pm, off, sampling"

/* Pairs are drawn from the global batch, or from each rank's part of it. */
typedef enum { NS_EXCHANGE_GLOBAL, NS_EXCHANGE_LOCAL } ns_egp_exchange;
#define NS_EGP_EXCHANGE_NAMES "global, local"

typedef struct {
    ns_egp_mode mode;
    double weight;
    ns_egp_exchange exchange;
    bool align;                                   /* name the clusters, and warm-start on them */
    double warm_start, blind_warm_start, fade_by; /* shares of the steps */
    int64_t naming_budget;
    bool trace;
} ns_egp_settings;

typedef struct {
    ns_loop_settings loop; /* 0 epochs leaves their number to ns_classifier_loop_settings */
    ns_optimizer_settings optimizer;
    const char *init; /* a run folder, or "" */
    double concept_weight;
} ns_training_settings;

typedef struct {
    const ns_config *config; /* to blame a key in an error, and for the data's loaders */
    uint64_t seed;
    ns_model_data_settings data;
    ns_model_settings model;
    const ns_method *method;
    void *method_settings; /* the method's own struct */
    ns_egp_settings egp;
    ns_proxy_settings proxy;
    ns_search_settings search;
    ns_training_settings training;
} ns_grounding_settings;

extern const ns_key ns_model_keys[], ns_egp_keys[], ns_training_keys[];

/* The method is ns_chosen_method's (methods/list.h). */
ns_grounding_settings ns_grounding_settings_from(const ns_config *config, const ns_method *method);

/* Accepts zeroed ones. */
void ns_grounding_settings_free(ns_grounding_settings *settings);

/* The search is a way of naming, so it needs egp.align. */
static inline bool ns_searches(const ns_grounding_settings *settings)
{
    return settings->search.enabled && settings->egp.align;
}

/* Whether the search or a proxy comes before the classifier. */
static inline bool ns_needs_proxy(const ns_grounding_settings *settings)
{
    return settings->egp.mode != NS_EGP_OFF || settings->egp.align || settings->egp.trace;
}

#endif
