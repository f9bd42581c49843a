#include "neurorule/calibration.h"

#include "core/log.h"
#include "core/memory.h"
#include "neurorule/eval/scoring.h"
#include "neurorule/validation.h"

#define OFFSETS 81
#define SEEN_ALONE OFFSETS /* the tally in which no held-out predicate competes */

static float offset_at(int number)
{
    return 0.2f * (float)number - 8;
}

static bool is_calibrated(const ns_scene_model *model, int p)
{
    return model->transfer.held_out.predicates[p] && !(model->defined && model->defined[p]);
}

static void add_scene(ns_recall_tally *tallies, const ns_scene_model *model, const ns_view *view,
                      const ns_scene_prediction *prediction, ns_arena *memory)
{
    int predicates = model->sizes.predicates;
    int64_t count = (int64_t)ns_pair_count(&prediction->pairs) * predicates;
    float *probabilities = ns_arena_take(memory, (size_t)count * sizeof(float));
    ns_sigmoid_array(prediction->fused_logits, count, probabilities);
    ns_mask_predicates(model, true, count, probabilities);
    ns_scene gt = ns_visible_ground_truth(view, true, memory);
    ns_scene_match match = ns_recall_match(tallies->settings, &gt, &prediction->entities, NULL);
    ns_recall_add(&tallies[SEEN_ALONE], &match, &prediction->pairs, probabilities);
    for (int number = 0; number < OFFSETS; number++) {
        for (int p = 0; p < predicates; p++) {
            for (int64_t at = p; is_calibrated(model, p) && at < count; at += predicates)
                probabilities[at] = ns_logistic(prediction->fused_logits[at] + offset_at(number));
        }
        ns_recall_add(&tallies[number], &match, &prediction->pairs, probabilities);
    }
    ns_scene_match_free(&match);
}

static double recall_of(const ns_recall_tally *tally)
{
    return ns_recall_result_of(tally).main.recall[NS_AT_50];
}

static void apply_offset(ns_scene_model *model, const ns_recall_tally *tallies)
{
    double alone = recall_of(&tallies[SEEN_ALONE]);
    if (isnan(alone))
        return;
    int best = 0, predicates = model->sizes.predicates;
    while (best + 1 < OFFSETS &&
           alone - recall_of(&tallies[best + 1]) <= model->settings->open.seen_cost)
        best++;
    ns_log("unseen predicates: their logits get %+.1f, which costs the seen %.3f of R@50 on "
           "validation",
           offset_at(best), alone - recall_of(&tallies[best]));
    ns_tensor *fusions[] = {model->soft.gains, model->hard.gains};
    for (int i = 0; i < NS_COUNT(fusions); i++) {
        float *gains = ns_model_get(model, fusions[i]);
        for (int p = 0; p < predicates; p++)
            gains[2 * predicates + p] += is_calibrated(model, p) ? offset_at(best) : 0;
        ns_model_set(model, fusions[i], gains);
        free(gains);
    }
}

ns_status ns_calibrate_unseen(ns_scene_model *model, const ns_scenes *scenes, ns_comm *host,
                              ns_detection_cache *cache, ns_error *err)
{
    if (!model->transfer.held_out.predicates || model->settings->open.seen_cost == 0)
        return NS_OK;
    ns_recall_settings settings = ns_recall_settings_for_task(model->settings, scenes);
    settings.graph_constraint = true; /* without it, a pair is not lost to another predicate */
    ns_recall_tally tallies[OFFSETS + 1];
    for (int i = 0; i < NS_COUNT(tallies); i++)
        tallies[i] = ns_recall_tally_new(&settings);
    ns_inference *inference = ns_inference_new(model);
    ns_scene_loader *loader = ns_scene_loader_new(model, scenes, NS_VALIDATION);
    loader->held_out = model->transfer.held_out;
    loader->detection_cache = cache;
    ns_arena memory = ns_host_arena();
    while (ns_scene_loader_next(loader, host)) {
        ns_inference_run(inference, loader->views, loader->count,
                         ns_pass_for_task(model, NS_HARD_RULES, true));
        for (int i = 0; i < loader->count; i++) {
            ns_arena_reset(&memory);
            add_scene(tallies, model, &loader->views[i], &inference->predictions[i], &memory);
        }
    }
    ns_recall_sum(tallies, NS_COUNT(tallies), host);
    apply_offset(model, tallies);
    for (int i = 0; i < NS_COUNT(tallies); i++)
        ns_recall_tally_free(&tallies[i]);
    ns_arena_free(&memory);
    ns_inference_free(inference);
    ns_recall_settings_free(&settings);
    return ns_scene_loader_close(loader, host, err);
}
