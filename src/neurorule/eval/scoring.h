/* Scores a model on a split, beside its baselines. */
#ifndef NS_NEURORULE_EVAL_SCORING_H
#define NS_NEURORULE_EVAL_SCORING_H

#include "neurorule/eval/recall.h"
#include "neurorule/model.h"

typedef enum {
    NS_BY_MODEL,
    NS_BY_SOFT_RULES, /* the model before hardening */
    NS_BY_PERCEPTION,
    NS_BY_RULES,
    NS_BY_FREQUENCY,
    NS_BY_CHANCE,
    NS_SCORERS
} ns_scorer;

/* Which predicates are ranked. */
enum { NS_RANK_ALL, NS_RANK_HELD_OUT, NS_RANKED_SETS };

typedef struct {
    ns_recall_tally tallies[NS_RANKED_SETS][NS_SCORERS];
    int64_t pruned; /* relations whose pair was pruned */
    double ap50;    /* NaN where classes are given */
} ns_split_scores;

/* It must not move. Start from {0}. */
typedef struct {
    ns_recall_settings settings;
    ns_frequency *frequency;
    ns_split_scores splits[NS_SPLITS];
} ns_scene_scores;

static inline bool ns_is_scored(const ns_scenes *scenes, ns_split_id id)
{
    return scenes->counts[id] + scenes->unseen[id] > 0;
}

/* Collective. The validation and test splits, where they have scenes. Only a damaged mask or
 * image makes it fail. */
ns_status ns_score_scenes(ns_scene_scores *scores, ns_scene_model *model, const ns_scenes *scenes,
                          ns_comm *host, ns_error *err);
void ns_scene_scores_free(ns_scene_scores *scores);

ns_recall_settings ns_recall_settings_for_task(const ns_neurorule_settings *run,
                                               const ns_scenes *scenes);

/* Adds the scenes whose images were skipped, with nothing hit, to tallies[count] once those are
 * summed. */
void ns_count_skipped_as_missed(ns_recall_tally *tallies, int count, const ns_scenes *scenes,
                                ns_split_id id);

/* probabilities = σ(logits) */
void ns_sigmoid_array(const float *logits, int64_t count, float *probabilities);

/* Keeps the predicates that are held out, or else those that are not, from being ranked. */
void ns_mask_predicates(const ns_scene_model *model, bool held_out, int64_t count,
                        float *probabilities);

#endif
