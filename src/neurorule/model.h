/* NeuroRule's parameters. The flat buffer holds four parts: vision and perception, the soft rules,
 * the hardened rules, and tables that do not learn. So a model file, or a checkpoint, is all of the
 * model. */
#ifndef NS_NEURORULE_MODEL_H
#define NS_NEURORULE_MODEL_H

#include <stddef.h>

#include "neurorule/batch.h"
#include "neurorule/rules/rule_ops.h"
#include "neurorule/settings.h"
#include "neurorule/vision/feature_extractor.h"
#include "neurorule/zero_shot_transfer.h"
#include "nn/optimizer.h"

#define NS_MAX_MODEL_CLASSES 4096

/* What the data decides; the settings decide the rest. */
typedef struct {
    int32_t classes, predicates;
    ns_feature_sizes given;
    int32_t text;       /* the length of a name's embedding, or 0 */
    int32_t classifies; /* it predicts an entity's class from its features */
    int32_t templates[NS_RULE_SHAPES];
    /* Format 1 has no conditions, costs or record of training, and a hardened row for each
     * template. */
    int32_t format, hard_rows;
} ns_model_sizes;

#define NS_MODEL_FORMAT 2

/* Tables hold records of small whole numbers as floats. */
#define NS_WORDS(type) ((int)(sizeof(type) / sizeof(int32_t)))
#define NS_SIZE_WORDS ((int)(offsetof(ns_model_sizes, format) / sizeof(int32_t)))
#define NS_RULE_WORDS (NS_WORDS(ns_rule) - NS_RULE_CONDITIONS)
#define NS_VISION_WORDS (NS_WORDS(ns_feature_extractor_sizes) - NS_WORDS(ns_sample_levels))
#define NS_MAX_WORD 9999999

void ns_to_words(const float *values, int64_t count, void *records);

/* R */
static inline int ns_template_count(const ns_model_sizes *sizes)
{
    int count = 0;
    for (int shape = 0; shape < NS_RULE_SHAPES; shape++)
        count += sizes->templates[shape];
    return count;
}

/* Soft or hardened rules, with their fusion. */
typedef struct {
    int rows;
    ns_tensor *weights, *biases, *gains; /* α[rows], c[P], and u, v, d as [3][P] */
    ns_tensor *table; /* [rows] of ns_rule without conditions; the head is −1 in a spare row */
    ns_tensor *conditions; /* [rows] of those */
    ns_rule *rules;        /* the table's rows that are in use, on the host */
    ns_rule_set set;
} ns_rule_layer;

typedef enum {
    NS_PERCEPTION,
    NS_SOFT_RULES,
    NS_HARD_RULES,
    NS_TABLES,
    NS_MODEL_PARTS
} ns_model_part;

/* The entries of the table `training`, which the training triplets of each predicate follow. */
enum { NS_TRAINED_STEPS, NS_VALIDATION_TRIPLETS, NS_FIRST_PREDICATE_COUNT };

typedef struct ns_scene_model {
    const ns_neurorule_settings *settings;
    ns_model_sizes sizes;
    int templates;
    ns_params params;
    int first_of_part[NS_MODEL_PARTS];

    ns_feature_extractor *extractor; /* NULL without vision */
    ns_tensor *stored_vision_sizes, *stored_levels;

    /* With text, these weights apply to the names' embeddings. */
    ns_dense entity, classifier, layers[NS_MAX_HIDDEN_LAYERS], predicates;
    ns_tensor *class_embeddings;

    ns_rule_selection selection_logits; /* of the soft rules, whose softmax is β */
    ns_rule_layer soft, hard;
    ns_tensor *support; /* [2][rows]: Σ body of each hardened rule, and Σ body · annotated */
    ns_tensor *costs;   /* [rows]: of removing it (rules/pruning.h) */
    ns_tensor *training;
    ns_tensor *stored_sizes, *stored_format;
    ns_tensor *class_texts, *predicate_texts; /* [C + 1][text], whose last row is 0; [P][text] */
    ns_tensor *held_out_flags;                /* [C + P] */

    /* These follow from the tables. */
    ns_zero_shot_transfer transfer;
    bool *defined; /* [P]: it has rules and no example. NULL if none does */
    const float *defined_on_device;
    ns_arena memory;
} ns_scene_model;

/* Declares the parameters, without a device. The settings must outlive the model. `vision` may
 * be NULL. */
void ns_model_declare(ns_scene_model *model, const ns_neurorule_settings *settings,
                      ns_model_sizes sizes, const ns_feature_extractor_sizes *vision);

/* Draws perception's weights, and leaves the rules' at 0. `templates` give heads and shapes. */
void ns_model_build(ns_scene_model *model, ns_backend *backend, uint64_t key,
                    const ns_rule *templates, const ns_open_vocabulary *open);

/* Brings what follows from the tables up to date. */
void ns_model_derive(ns_scene_model *model);

/* Accepts a zeroed model. */
void ns_model_free(ns_scene_model *model);

/* A frozen feature extractor is in none. */
ns_param_group ns_model_group(const ns_scene_model *model, ns_model_part part, float lr_scale);

/* A parameter's values; the caller frees the copy. */
float *ns_model_get(const ns_scene_model *model, const ns_tensor *parameter);
void ns_model_set(const ns_scene_model *model, ns_tensor *parameter, const float *values);

/* Replaces a layer's rules, which are in the order of ns_rule_compare. */
void ns_model_set_rules(ns_scene_model *model, ns_rule_layer *layer, const ns_rule *rules,
                        int count);

/* A copy of a layer's rules and weights, which the caller frees. */
ns_rule_list ns_model_rules(const ns_scene_model *model, const ns_rule_layer *layer);

/* Sorts the list, and makes it the hardened rules. It must fit their rows. */
void ns_model_set_hard_rules(ns_scene_model *model, ns_rule_list *list);

/* Fills rules[rows] from the values of a layer's tables; `conditions` may be NULL. Returns how many
 * are in use, or −1 if one is invalid. */
int ns_rules_from_tables(const float *table, const float *conditions, int rows,
                         const ns_model_sizes *sizes, ns_rule *rules);

/* Reads a layer's rules from its table, after that was restored. False if the table is invalid. */
bool ns_model_index_rules(ns_scene_model *model, ns_rule_layer *layer);

#endif
