/* Recall of scene graphs; docs/guide/scene-data.md defines each figure.
 *
 * For each scene of its share, a rank calls ns_recall_match once and ns_recall_add for each source
 * of probabilities. Then come ns_recall_sum and ns_recall_result_of. */
#ifndef NS_NEURORULE_EVAL_RECALL_H
#define NS_NEURORULE_EVAL_RECALL_H

#include "core/text.h"
#include "io/json.h"
#include "neurorule/eval/settings.h"
#include "neurorule/pairs.h"

enum { NS_AT_20, NS_AT_50, NS_AT_100, NS_CUTOFFS };
extern const int ns_cutoffs[NS_CUTOFFS];

typedef struct {
    ns_match_protocol protocol;
    bool graph_constraint;
    ns_names predicates;
    uint8_t *groups; /* [predicates]: bit g is set for a member of group g */

    /* These start at zero, for the caller to set. The caller owns what they point to. */
    const char *task;   /* for the description */
    bool given_regions; /* PredCls, SGCls: the predicted entities are the annotated, in order */
    bool masks;         /* match masks rather than boxes, where the protocol allows */
    const ns_frequency *training; /* for zero-shot recall */
    ns_held_out held_out;         /* for seen and unseen recall */
} ns_recall_settings;

ns_recall_settings ns_recall_settings_new(const ns_scene_eval_settings *eval, ns_names predicates);
void ns_recall_settings_free(ns_recall_settings *settings);
bool ns_recall_needs_masks(const ns_recall_settings *settings);

/* All that a scene's tallies have in common. The caller owns the predicted entities. */
typedef struct {
    ns_entities predicted;
    int gt_count, relation_count;
    bool *matches;                   /* [predicted][gt_count] */
    struct ns_gt_triplet *relations; /* by predicate */
} ns_scene_match;

/* masks may be NULL unless ns_recall_needs_masks. Lost relations count, and never hit. */
ns_scene_match ns_recall_match(const ns_recall_settings *settings, const ns_scene *gt,
                               const ns_entities *predicted, const ns_mask_maps *masks);
void ns_scene_match_free(ns_scene_match *match);

/* Sums in fixed point, so neither the order of the scenes nor the rank count changes a bit.
 * Holds up to 2^27 scenes. */
typedef struct {
    const ns_recall_settings *settings; /* borrowed */
    struct ns_recall_sums *sums;
} ns_recall_tally;

ns_recall_tally ns_recall_tally_new(const ns_recall_settings *settings);
/* Accepts a zeroed tally. */
void ns_recall_tally_free(ns_recall_tally *tally);

/* The pairs and probabilities are as in neurorule/eval/ranking.h. A scene without
 * ground-truth relations changes nothing. */
void ns_recall_add(ns_recall_tally *tally, const ns_scene_match *match, const ns_scene_pairs *kept,
                   const float *probabilities);

/* One collective: each of tallies[count] becomes its sum over the ranks. */
void ns_recall_sum(ns_recall_tally *tallies, int count, ns_comm *host);

/* Fractions throughout; NaN where no scene has a triplet that counts. */
typedef struct {
    double recall[NS_CUTOFFS], mean_recall[NS_CUTOFFS];
} ns_recall_part;

typedef struct {
    double recall[NS_CUTOFFS], mean_recall[NS_CUTOFFS], zero_shot[NS_CUTOFFS], f[NS_CUTOFFS];
} ns_recall_figures;

typedef struct {
    ns_short_text description;
    int64_t scenes;         /* that have ground-truth relations */
    int predicates_present; /* that occur in those */
    ns_recall_figures main; /* this and all but `ng` follow settings->graph_constraint */
    ns_recall_figures ng;   /* without the constraint */
    double groups_50[NS_PREDICATE_GROUPS];
    bool has_held_out;
    ns_recall_part seen, unseen; /* their means are over the predicates that occur */
} ns_recall_result;

ns_recall_result ns_recall_result_of(const ns_recall_tally *tally);

/* These add fields to the open object. The second adds "per_predicate". */
void ns_recall_json(ns_json *json, const ns_recall_result *result);
void ns_predicate_recall_json(ns_json *json, const ns_recall_tally *tally);

#endif
