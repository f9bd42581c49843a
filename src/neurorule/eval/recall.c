#include "neurorule/eval/recall.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "neurorule/eval/ranking.h"

enum { MAX_K = 100 };
const int ns_cutoffs[NS_CUTOFFS] = {20, 50, MAX_K};

enum { CONSTRAINED, UNCONSTRAINED, RANKINGS };

/* Subsets of the ground-truth triplets. Those before ZERO_SHOT are also tallied by predicate. */
enum { ALL, SEEN, UNSEEN, ZERO_SHOT, FIRST_GROUP, SUBSETS = FIRST_GROUP + NS_PREDICATE_GROUPS };

/* A recall of 1 in fixed point. */
static const double FIXED_ONE = 0x1p36;

struct ns_gt_triplet {
    int32_t subject, object, predicate; /* the subject of a lost one is −1 */
    int32_t weight;
    unsigned subsets; /* a bit for each */
};

/* A tally has [SUBSETS] of these, then [ZERO_SHOT][predicates]. */
struct ns_recall_sums {
    int64_t scenes, recall[RANKINGS][NS_CUTOFFS];
};

/* The place of each ranking's first hit on a ground-truth triplet; MAX_K if there is none. */
typedef struct {
    int place[RANKINGS];
} first_hits;

ns_recall_settings ns_recall_settings_new(const ns_scene_eval_settings *eval, ns_names predicates)
{
    return (ns_recall_settings){.protocol = eval->protocol,
                                .graph_constraint = eval->graph_constraint,
                                .predicates = predicates,
                                .groups = ns_predicate_groups(eval, predicates)};
}

void ns_recall_settings_free(ns_recall_settings *settings)
{
    free(settings->groups);
    settings->groups = NULL;
}

static bool compares_masks(const ns_recall_settings *settings)
{
    return settings->masks && settings->protocol != NS_PROTOCOL_VG;
}

bool ns_recall_needs_masks(const ns_recall_settings *settings)
{
    /* Masks in one map are disjoint, so a given one overlaps only itself. */
    return compares_masks(settings) && !settings->given_regions;
}

/* "singlempo protocol, boxes, graph constraint" */
static ns_short_text describe(const ns_recall_settings *settings)
{
    static const char *const protocols[] = {[NS_PROTOCOL_VG] = "vg",
                                            [NS_PROTOCOL_OPENPSG] = "openpsg",
                                            [NS_PROTOCOL_SGBENCH] = "sgbench",
                                            [NS_PROTOCOL_SINGLEMPO] = "singlempo"};
    ns_short_text line;
    snprintf(line.text, sizeof line.text, "%s%s%s protocol, %s%s, %sgraph constraint",
             settings->task ? settings->task : "", settings->task ? ", " : "",
             protocols[settings->protocol], settings->given_regions ? "given " : "",
             compares_masks(settings) ? "masks" : "boxes", settings->graph_constraint ? "" : "no ");
    return line;
}

static bool is_unseen(const bool *held_out, int32_t name)
{
    return name >= 0 && ns_is_held_out(held_out, name);
}

/* A name is −1 where a lost relation has none. */
static unsigned subsets_of(const ns_recall_settings *settings, int32_t subject_class,
                           int32_t predicate, int32_t object_class)
{
    const ns_held_out *held = &settings->held_out;
    unsigned subsets = 1U << ALL;
    if (predicate >= 0)
        subsets |= (unsigned)settings->groups[predicate] << FIRST_GROUP;
    if (held->classes || held->predicates) {
        bool unseen = is_unseen(held->classes, subject_class) ||
                      is_unseen(held->classes, object_class) ||
                      is_unseen(held->predicates, predicate);
        subsets |= 1U << (unseen ? UNSEEN : SEEN);
    }
    if (settings->training && subject_class >= 0 && predicate >= 0 && object_class >= 0 &&
        !ns_frequency_has_seen(settings->training, subject_class, predicate, object_class))
        subsets |= 1U << ZERO_SHOT;
    return subsets;
}

static int by_predicate(const void *a, const void *b)
{
    return ((const struct ns_gt_triplet *)a)->predicate -
           ((const struct ns_gt_triplet *)b)->predicate;
}

static int32_t class_at(const ns_scene *gt, int32_t place)
{
    return place < 0 ? -1 : gt->annotated.list[place].category;
}

static bool *match_entities(const ns_recall_settings *settings, const ns_scene *gt,
                            const ns_entities *predicted, const ns_mask_maps *masks)
{
    bool needs_masks = ns_recall_needs_masks(settings);
    assert(masks || !needs_masks);
    if (settings->given_regions &&
        (compares_masks(settings) || settings->protocol == NS_PROTOCOL_SINGLEMPO))
        return ns_match_by_identity(gt, predicted);
    return ns_match_entities(gt, predicted, needs_masks ? masks : NULL, settings->protocol);
}

ns_scene_match ns_recall_match(const ns_recall_settings *settings, const ns_scene *gt,
                               const ns_entities *predicted, const ns_mask_maps *masks)
{
    int count = gt->relation_count + gt->lost_count;
    ns_scene_match match = {*predicted, gt->annotated.count, count, NULL, NULL};
    if (count == 0)
        return match;
    if (gt->relation_count > 0 && predicted->count > 0)
        match.matches = match_entities(settings, gt, predicted, masks);
    match.relations = NS_NEW(struct ns_gt_triplet, count);
    for (int i = 0; i < count; i++) {
        ns_relation relation = gt->relations[i];
        match.relations[i] = (struct ns_gt_triplet){
            i < gt->relation_count ? relation.subject : -1, relation.object, relation.predicate,
            .weight = settings->protocol == NS_PROTOCOL_VG ? relation.repeats : 1,
            .subsets = subsets_of(settings, class_at(gt, relation.subject), relation.predicate,
                                  class_at(gt, relation.object))};
    }
    qsort(match.relations, (size_t)match.relation_count, sizeof *match.relations, by_predicate);
    return match;
}

void ns_scene_match_free(ns_scene_match *match)
{
    free(match->matches);
    free(match->relations);
    *match = (ns_scene_match){0};
}

static int64_t sum_count(const ns_recall_settings *settings)
{
    return SUBSETS + ZERO_SHOT * (int64_t)settings->predicates.count;
}

static struct ns_recall_sums *predicate_sums(const ns_recall_tally *tally, int subset,
                                             int predicate)
{
    return &tally->sums[SUBSETS + (int64_t)subset * tally->settings->predicates.count + predicate];
}

ns_recall_tally ns_recall_tally_new(const ns_recall_settings *settings)
{
    return (ns_recall_tally){settings, NS_NEW(struct ns_recall_sums, sum_count(settings))};
}

void ns_recall_tally_free(ns_recall_tally *tally)
{
    free(tally->sums);
    *tally = (ns_recall_tally){0};
}

static int first_hit(const ns_scene_match *match, const struct ns_gt_triplet *gt,
                     const ns_ranked_triplet *top, int count)
{
    for (int i = 0; i < count && gt->subject >= 0; i++) {
        if (top[i].predicate == gt->predicate &&
            match->matches[(int64_t)top[i].subject * match->gt_count + gt->subject] &&
            match->matches[(int64_t)top[i].object * match->gt_count + gt->object])
            return i;
    }
    return MAX_K;
}

/* Adds one scene's recall of those of gts[count] that are in the subset, if any are. */
static void add_recall(struct ns_recall_sums *sums, int subset, const struct ns_gt_triplet *gts,
                       const first_hits *hits, int count)
{
    int64_t total = 0, found[RANKINGS][NS_CUTOFFS] = {{0}};
    for (int i = 0; i < count; i++) {
        if (!(gts[i].subsets >> subset & 1))
            continue;
        total += gts[i].weight;
        for (int ranking = 0; ranking < RANKINGS; ranking++) {
            for (int k = 0; k < NS_CUTOFFS; k++)
                found[ranking][k] += hits[i].place[ranking] < ns_cutoffs[k] ? gts[i].weight : 0;
        }
    }
    if (total == 0)
        return;
    sums->scenes++;
    for (int ranking = 0; ranking < RANKINGS; ranking++) {
        for (int k = 0; k < NS_CUTOFFS; k++)
            sums->recall[ranking][k] +=
                llround(FIXED_ONE * (double)found[ranking][k] / (double)total);
    }
}

void ns_recall_add(ns_recall_tally *tally, const ns_scene_match *match, const ns_scene_pairs *kept,
                   const float *probabilities)
{
    int count = match->relation_count, predicates = tally->settings->predicates.count;
    if (count == 0)
        return;
    ns_ranked_triplet pairs[MAX_K], triplets[MAX_K];
    int pair_count =
        ns_rank_triplets(&match->predicted, kept, probabilities, predicates, true, MAX_K, pairs);
    int triplet_count = ns_lift_graph_constraint(&match->predicted, kept, probabilities, predicates,
                                                 pairs, pair_count, MAX_K, triplets);
    const struct ns_gt_triplet *gts = match->relations;
    first_hits *hits = NS_NEW(first_hits, count);
    for (int i = 0; i < count; i++) {
        hits[i].place[CONSTRAINED] = first_hit(match, &gts[i], pairs, pair_count);
        hits[i].place[UNCONSTRAINED] = first_hit(match, &gts[i], triplets, triplet_count);
    }
    for (int subset = 0; subset < SUBSETS; subset++)
        add_recall(&tally->sums[subset], subset, gts, hits, count);
    for (int begin = 0, end = 0; begin < count; begin = end) {
        int predicate = gts[begin].predicate;
        while (end < count && gts[end].predicate == predicate)
            end++;
        for (int subset = 0; subset < ZERO_SHOT && predicate >= 0; subset++)
            add_recall(predicate_sums(tally, subset, predicate), subset, gts + begin, hits + begin,
                       end - begin);
    }
    free(hits);
}

void ns_recall_sum(ns_recall_tally *tallies, int count, ns_comm *host)
{
    int64_t total = 0;
    for (int i = 0; i < count; i++)
        total += sum_count(tallies[i].settings);
    struct ns_recall_sums *packed = NS_NEW(struct ns_recall_sums, total), *at = packed;
    for (int i = 0; i < count; at += sum_count(tallies[i++].settings))
        memcpy(at, tallies[i].sums, (size_t)sum_count(tallies[i].settings) * sizeof *at);
    host->all_reduce(host, packed, total * (1 + RANKINGS * NS_CUTOFFS), NS_I64);
    at = packed;
    for (int i = 0; i < count; at += sum_count(tallies[i++].settings))
        memcpy(tallies[i].sums, at, (size_t)sum_count(tallies[i].settings) * sizeof *at);
    free(packed);
}

static double mean_over_scenes(const struct ns_recall_sums *sums, int ranking, int cutoff)
{
    return sums->scenes ? (double)sums->recall[ranking][cutoff] / FIXED_ONE / (double)sums->scenes
                        : NAN;
}

/* Over ALL, a predicate that does not occur counts as 0; over other subsets it does not count. */
static double mean_over_predicates(const ns_recall_tally *tally, int subset, int ranking,
                                   int cutoff)
{
    int predicates = tally->settings->predicates.count, present = 0;
    double sum = 0;
    for (int p = 0; p < predicates; p++) {
        const struct ns_recall_sums *sums = predicate_sums(tally, subset, p);
        if (sums->scenes > 0) {
            sum += mean_over_scenes(sums, ranking, cutoff);
            present++;
        }
    }
    return present ? sum / (subset == ALL ? predicates : present) : NAN;
}

static ns_recall_part part_of(const ns_recall_tally *tally, int subset, int ranking)
{
    ns_recall_part part;
    for (int k = 0; k < NS_CUTOFFS; k++) {
        part.recall[k] = mean_over_scenes(&tally->sums[subset], ranking, k);
        part.mean_recall[k] = mean_over_predicates(tally, subset, ranking, k);
    }
    return part;
}

static ns_recall_figures figures_of(const ns_recall_tally *tally, int ranking)
{
    ns_recall_part all = part_of(tally, ALL, ranking);
    ns_recall_figures figures;
    for (int k = 0; k < NS_CUTOFFS; k++) {
        double recall = all.recall[k], mean = all.mean_recall[k];
        figures.recall[k] = recall;
        figures.mean_recall[k] = mean;
        figures.zero_shot[k] = mean_over_scenes(&tally->sums[ZERO_SHOT], ranking, k);
        figures.f[k] = recall + mean == 0 ? 0 : 2 * recall * mean / (recall + mean);
    }
    return figures;
}

static int main_ranking(const ns_recall_tally *tally)
{
    return tally->settings->graph_constraint ? CONSTRAINED : UNCONSTRAINED;
}

ns_recall_result ns_recall_result_of(const ns_recall_tally *tally)
{
    const ns_held_out *held = &tally->settings->held_out;
    int ranking = main_ranking(tally);
    ns_recall_result result = {.description = describe(tally->settings),
                               .scenes = tally->sums[ALL].scenes,
                               .main = figures_of(tally, ranking),
                               .ng = figures_of(tally, UNCONSTRAINED),
                               .has_held_out = held->classes || held->predicates,
                               .seen = part_of(tally, SEEN, ranking),
                               .unseen = part_of(tally, UNSEEN, ranking)};
    for (int p = 0; p < tally->settings->predicates.count; p++)
        result.predicates_present += predicate_sums(tally, ALL, p)->scenes > 0;
    for (int group = 0; group < NS_PREDICATE_GROUPS; group++)
        result.groups_50[group] =
            mean_over_scenes(&tally->sums[FIRST_GROUP + group], ranking, NS_AT_50);
    return result;
}

static const char *const group_fields[NS_PREDICATE_GROUPS] = {
    "containment_recall_50", "support_recall_50", "contact_recall_50"};

static void put_cutoffs(ns_json *json, const char *prefix, const char *name, const double *values)
{
    for (int k = 0; k < NS_CUTOFFS; k++) {
        char key[64];
        snprintf(key, sizeof key, "%s%s_%d", prefix, name, ns_cutoffs[k]);
        ns_json_real(json, key, values[k]);
    }
}

static void put_figures(ns_json *json, const char *prefix, const ns_recall_figures *figures)
{
    put_cutoffs(json, prefix, "recall", figures->recall);
    put_cutoffs(json, prefix, "mean_recall", figures->mean_recall);
    put_cutoffs(json, prefix, "zero_shot_recall", figures->zero_shot);
    put_cutoffs(json, prefix, "f", figures->f);
}

static void put_part(ns_json *json, const char *key, const ns_recall_part *part)
{
    ns_json_object(json, key);
    put_cutoffs(json, "", "recall", part->recall);
    put_cutoffs(json, "", "mean_recall", part->mean_recall);
    ns_json_end_object(json);
}

void ns_recall_json(ns_json *json, const ns_recall_result *result)
{
    ns_json_text(json, "protocol", result->description.text);
    ns_json_int(json, "scenes", result->scenes);
    ns_json_int(json, "predicates_present", result->predicates_present);
    put_figures(json, "", &result->main);
    put_figures(json, "ng_", &result->ng);
    for (int group = 0; group < NS_PREDICATE_GROUPS; group++)
        ns_json_real(json, group_fields[group], result->groups_50[group]);
    if (result->has_held_out) {
        put_part(json, "seen", &result->seen);
        put_part(json, "unseen", &result->unseen);
    }
}

void ns_predicate_recall_json(ns_json *json, const ns_recall_tally *tally)
{
    const ns_names *predicates = &tally->settings->predicates;
    ns_json_object(json, "per_predicate");
    for (int p = 0; p < predicates->count; p++) {
        const struct ns_recall_sums *sums = predicate_sums(tally, ALL, p);
        double recall[NS_CUTOFFS];
        for (int k = 0; k < NS_CUTOFFS; k++)
            recall[k] = mean_over_scenes(sums, main_ranking(tally), k);
        ns_json_object(json, predicates->names[p]);
        ns_json_int(json, "scenes", sums->scenes);
        put_cutoffs(json, "", "recall", recall);
        ns_json_end_object(json);
    }
    ns_json_end_object(json);
}
