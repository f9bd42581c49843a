#include "neurorule/eval/scoring.h"

#include "core/memory.h"
#include "neurorule/eval/average_precision.h"
#include "neurorule/eval/scene_loader.h"

#define UNRANKED (-1.0f)

ns_recall_settings ns_recall_settings_for_task(const ns_neurorule_settings *run,
                                               const ns_scenes *scenes)
{
    ns_recall_settings settings = ns_recall_settings_new(&run->eval, scenes->vocabulary.predicates);
    settings.task = ns_sgg_mode_name(run->mode);
    settings.given_regions = run->mode != NS_SGDET;
    return settings;
}

void ns_sigmoid_array(const float *logits, int64_t count, float *probabilities)
{
    for (int64_t at = 0; at < count; at++)
        probabilities[at] = ns_logistic(logits[at]);
}

void ns_mask_predicates(const ns_scene_model *model, bool held_out, int64_t count,
                        float *probabilities)
{
    const bool *flags = model->transfer.held_out.predicates;
    for (int64_t at = 0; flags && at < count; at++) {
        if (flags[at % model->sizes.predicates] == held_out)
            probabilities[at] = UNRANKED;
    }
}

typedef struct {
    ns_scene_scores *scores;
    ns_split_scores *split;
    ns_scene_model *model;
    ns_ap_tally detections;
} evaluator;

static void add_ranking(const evaluator *e, ns_scorer scorer, const ns_scene_match *match,
                        const ns_scene_pairs *kept, float *probabilities)
{
    int64_t count = (int64_t)ns_pair_count(kept) * e->model->sizes.predicates;
    ns_recall_add(&e->split->tallies[NS_RANK_ALL][scorer], match, kept, probabilities);
    if (!e->model->transfer.held_out.predicates)
        return;
    ns_mask_predicates(e->model, false, count, probabilities);
    ns_recall_add(&e->split->tallies[NS_RANK_HELD_OUT][scorer], match, kept, probabilities);
}

static void add_all_rankings(const evaluator *e, const ns_view *view, const ns_scene_match *match,
                             const ns_scene_prediction *hard, const ns_scene_prediction *soft)
{
    const ns_neurorule_settings *settings = e->model->settings;
    const float *logits[] = {[NS_BY_MODEL] = hard->fused_logits,
                             [NS_BY_SOFT_RULES] = soft->fused_logits,
                             [NS_BY_PERCEPTION] = hard->neural_logits,
                             [NS_BY_RULES] = hard->rule_logits};
    int64_t predicates = e->model->sizes.predicates;
    ns_scene_pairs all = ns_all_pairs(view->count); /* which the baselines without a model rank */
    float *probabilities = NS_NEW(float, ns_pair_count(&all) * predicates);
    for (ns_scorer scorer = 0; scorer < NS_SCORERS; scorer++) {
        if (scorer == NS_BY_FREQUENCY)
            ns_frequency_predict(e->scores->frequency, settings->eval.frequency, &hard->entities,
                                 probabilities);
        else if (scorer == NS_BY_CHANCE)
            ns_chance_predict(settings->seed, view->scene.id, view->count,
                              e->model->sizes.predicates, probabilities);
        else
            ns_sigmoid_array(logits[scorer], ns_pair_count(&hard->pairs) * predicates,
                             probabilities);
        add_ranking(e, scorer, match, scorer >= NS_BY_FREQUENCY ? &all : &hard->pairs,
                    probabilities);
    }
    free(probabilities);
    for (int i = 0; i < view->scene.relation_count; i++) {
        ns_relation r;
        e->split->pruned +=
            ns_view_relation(view, i, &r) && ns_row_of(&hard->pairs, r.subject, r.object) < 0;
    }
}

/* AP50 looks for every annotated entity, also those that a limit cut off. */
static ns_scene with_cut_entities(ns_scene scene)
{
    scene.annotated.count += scene.cut_count;
    return scene;
}

static ns_status score_scene(evaluator *e, int32_t index, const ns_view *view,
                             const ns_scene_prediction *hard, const ns_scene_prediction *soft,
                             ns_error *err)
{
    const ns_recall_settings *settings = &e->scores->settings;
    const ns_scene *scene = &view->scene;
    ns_scene whole = with_cut_entities(*scene);
    int32_t *gt = NULL, *predicted = NULL;
    bool by_masks = ns_recall_needs_masks(settings) && view->count > 0 && whole.annotated.count > 0;
    ns_status status = NS_OK;
    if (by_masks)
        status = ns_entities_mask(&whole.annotated, scene->width, scene->height, &gt, err);
    if (by_masks && status == NS_OK)
        status = ns_entities_mask(&hard->entities, scene->width, scene->height, &predicted, err);
    if (status == NS_OK) {
        const ns_mask_maps *masks = by_masks ? &(ns_mask_maps){gt, predicted} : NULL;
        ns_ap_add(&e->detections, index, &whole, &hard->entities, masks);
        for (int64_t at = 0;
             by_masks && scene->cut_count > 0 && at < (int64_t)scene->width * scene->height; at++)
            gt[at] = gt[at] < scene->annotated.count ? gt[at] : -1;
        ns_scene_match match = ns_recall_match(settings, scene, &hard->entities, masks);
        add_all_rankings(e, view, &match, hard, soft);
        ns_scene_match_free(&match);
    }
    free(gt);
    free(predicted);
    return status;
}

void ns_count_skipped_as_missed(ns_recall_tally *tallies, int count, const ns_scenes *scenes,
                                ns_split_id id)
{
    for (int64_t i = 0; i < scenes->unseen[id]; i++) {
        ns_scene scene = ns_scene_at(scenes, id, scenes->counts[id] + i);
        ns_scene_match match = ns_recall_match(tallies->settings, &scene, &(ns_entities){0}, NULL);
        for (int t = 0; t < count; t++)
            ns_recall_add(&tallies[t], &match, &(ns_scene_pairs){0}, NULL);
        ns_scene_match_free(&match);
    }
}

static ns_status score_split(ns_scene_scores *scores, ns_scene_model *model,
                             const ns_scenes *scenes, ns_split_id id, ns_comm *host, ns_error *err)
{
    evaluator e = {scores, &scores->splits[id], model, ns_ap_tally_new(model->sizes.classes)};
    for (int i = 0; i < NS_RANKED_SETS * NS_SCORERS; i++)
        e.split->tallies[i / NS_SCORERS][i % NS_SCORERS] = ns_recall_tally_new(&scores->settings);
    ns_inference *hard = ns_inference_new(model), *soft = ns_inference_new(model);
    ns_scene_loader *loader = ns_scene_loader_new(model, scenes, id);
    while (ns_scene_loader_next(loader, host)) {
        ns_inference_run(hard, loader->views, loader->count,
                         ns_pass_for_task(model, NS_HARD_RULES, true));
        ns_inference_run(soft, loader->views, loader->count,
                         ns_pass_for_task(model, NS_SOFT_RULES, true));
        for (int i = 0; loader->status == NS_OK && i < loader->count; i++)
            loader->status =
                score_scene(&e, loader->indices[i], &loader->views[i], &hard->predictions[i],
                            &soft->predictions[i], &loader->err);
    }
    for (int i = 0; i < NS_RANKED_SETS; i++) {
        ns_recall_sum(e.split->tallies[i], NS_SCORERS, host);
        ns_count_skipped_as_missed(e.split->tallies[i], NS_SCORERS, scenes, id);
    }
    for (int64_t i = 0; host->rank == 0 && i < scenes->unseen[id]; i++) {
        ns_scene whole = with_cut_entities(ns_scene_at(scenes, id, scenes->counts[id] + i));
        ns_ap_add(&e.detections, 0, &whole, &(ns_entities){0}, NULL);
    }
    host->all_reduce(host, &e.split->pruned, 1, NS_I64);
    e.split->ap50 = model->settings->mode == NS_PREDCLS ? NAN : ns_ap50(&e.detections, host);
    ns_ap_tally_free(&e.detections);
    ns_inference_free(hard);
    ns_inference_free(soft);
    return ns_scene_loader_close(loader, host, err);
}

/* Masks count only if every scene with entities of a kind has them. */
static bool have_masks(const ns_scenes *scenes, bool detections_too)
{
    bool all = scenes->has_masks;
    for (ns_split_id id = NS_VALIDATION; id <= NS_TEST; id++) {
        for (int64_t index = 0; all && detections_too && index < scenes->counts[id]; index++) {
            ns_scene scene = ns_scene_at(scenes, id, index);
            all = scene.detected.count == 0 ||
                  (*scene.detected.panoptic && *scene.annotated.panoptic);
        }
    }
    return all;
}

ns_status ns_score_scenes(ns_scene_scores *scores, ns_scene_model *model, const ns_scenes *scenes,
                          ns_comm *host, ns_error *err)
{
    scores->frequency = ns_frequency_new(model->sizes.predicates);
    for (int64_t index = 0; index < scenes->counts[NS_TRAIN]; index++) {
        ns_scene scene = ns_scene_at(scenes, NS_TRAIN, index);
        ns_frequency_add(scores->frequency, &scene, &model->transfer.held_out);
    }
    scores->settings = ns_recall_settings_for_task(model->settings, scenes);
    scores->settings.masks = have_masks(scenes, !scores->settings.given_regions);
    scores->settings.masks &=
        !model->extractor || model->extractor->sizes.regions || model->extractor->sizes.panoptic;
    scores->settings.training = scores->frequency;
    scores->settings.held_out = model->transfer.held_out;
    for (ns_split_id id = NS_VALIDATION; id <= NS_TEST; id++) {
        if (ns_is_scored(scenes, id))
            NS_TRY(score_split(scores, model, scenes, id, host, err));
    }
    return NS_OK;
}

void ns_scene_scores_free(ns_scene_scores *scores)
{
    for (int id = 0; id < NS_SPLITS; id++) {
        for (int i = 0; i < NS_RANKED_SETS * NS_SCORERS; i++)
            ns_recall_tally_free(&scores->splits[id].tallies[i / NS_SCORERS][i % NS_SCORERS]);
    }
    ns_recall_settings_free(&scores->settings);
    ns_frequency_free(scores->frequency);
    *scores = (ns_scene_scores){0};
}
