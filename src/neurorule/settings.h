/* The keys of a NeuroRule config, and their values. */
#ifndef NS_NEURORULE_SETTINGS_H
#define NS_NEURORULE_SETTINGS_H

#include "neurorule/eval/settings.h"
#include "neurorule/open_vocabulary.h"
#include "neurorule/pairs.h"
#include "neurorule/vision/settings.h"
#include "train/settings.h"

#define NS_MAX_HIDDEN_LAYERS 16

/* What is given of the entities: regions and classes, regions, or nothing. */
typedef enum { NS_PREDCLS, NS_SGCLS, NS_SGDET } ns_sgg_mode;
#define NS_SGG_MODE_NAMES "predcls, sgcls, sgdet"

/* How Ω_sparsity reduces the |α_r|. */
typedef enum { NS_SPARSITY_MEAN, NS_SPARSITY_SUM } ns_sparsity_reduction;
#define NS_SPARSITY_NAMES "mean, sum"

/* A member has the name of its key, unless it says otherwise. Texts belong to the config. */
typedef struct {
    ns_sgg_mode mode; /* task */
    uint64_t seed;
    bool first_edition;  /* defaults = 1: such a run must train on as it began */
    bool generated_data; /* data.format is planted or rendered */
    struct {
        int embedding;
        int layers, hidden[NS_MAX_HIDDEN_LAYERS];
        float dropout;
    } model;
    struct {
        int count; /* R */
        bool by_frequency;
        int max_atoms; /* L */
        int depth;     /* H */
        const char *file;
        bool replace; /* the file takes the place of a finished run's rules */
        bool mine;
        int induced;
        bool residual;
        ns_pruning pruning; /* rules.prune_above, rules.pairs_per_entity */
        int max_pairs;      /* M; 0 for all */
        ns_existential exists;
        bool bias, detach;
        float lr; /* rules.rate */
        float trust;
        bool learn_fusion;
        double first_temperature, last_temperature; /* τ */
        double drop_below, min_cost;
    } rules;
    struct {
        float penalty; /* λ */
        ns_sparsity_reduction sparsity;
        float semantic;
        bool negatives;
        float choice;
        int scene_triplets;
        bool class_weights;
        double max_class_weight;
    } loss;
    struct {
        double perception, refine, hardened; /* shares of the steps; the joint phase has the rest */
    } phases;
    struct {
        ns_loop_settings loop;
        ns_optimizer_settings optimizer;
        const char *init;
        bool mirror;
        const char *mirror_swaps;
    } train;
    ns_vision_settings vision;
    ns_scene_eval_settings eval;
    ns_open_vocabulary_settings open;
} ns_neurorule_settings;

/* Every key, at its default. */
ns_config *ns_neurorule_config(void);

/* Refuses values that do not go together. Allocates nothing; the config must outlive the settings,
 * and not change. */
ns_status ns_neurorule_settings_read(ns_neurorule_settings *settings, const ns_config *config,
                                     ns_error *err);

const char *ns_sgg_mode_name(ns_sgg_mode mode);

#endif
