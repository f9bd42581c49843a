#include "neurorule/validation.h"

#include "core/memory.h"
#include "neurorule/eval/scoring.h"

static bool is_held_out_entity(const ns_view *view, int32_t place)
{
    return place >= 0 &&
           ns_is_held_out(view->held_out.classes, view->scene.annotated.list[place].category);
}

ns_scene ns_visible_ground_truth(const ns_view *input, bool with_lost, ns_arena *memory)
{
    ns_view view;
    ns_view_scene(&view, &input->scene, NS_VIEW_ANNOTATED, input->held_out);
    ns_entity *entities = ns_arena_take(memory, (size_t)view.count * sizeof *entities);
    ns_relation *relations = ns_arena_take(
        memory, (size_t)(view.scene.relation_count + view.scene.lost_count) * sizeof *relations);
    ns_scene gt = {.annotated = {view.count, entities, .panoptic = ""}, .relations = relations};
    for (int x = 0; x < view.count; x++)
        entities[x] = *ns_view_entity(&view, x);
    for (int i = 0; i < view.scene.relation_count; i++)
        gt.relation_count += ns_view_relation(&view, i, &relations[gt.relation_count]);
    for (int i = 0; with_lost && i < view.scene.lost_count; i++) {
        ns_relation lost = view.scene.relations[view.scene.relation_count + i];
        if (!is_held_out_entity(&view, lost.subject) && !is_held_out_entity(&view, lost.object) &&
            (lost.predicate < 0 || !ns_is_held_out(view.held_out.predicates, lost.predicate)))
            relations[gt.relation_count + gt.lost_count++] =
                (ns_relation){-1, -1, lost.predicate, lost.repeats};
    }
    return gt;
}

/* Binary cross-entropy is Σ softplus(y) over all triplets, less Σ y over the annotated ones. Adds
 * that to sums[0], and their count to sums[1]. */
static void add_bce(const ns_scene_model *model, const ns_view *view,
                    const ns_scene_prediction *prediction, double sums[2])
{
    int64_t predicates = model->sizes.predicates;
    const ns_scene_pairs *pairs = &prediction->pairs;
    const float *logits = prediction->fused_logits;
    for (int s = 0; s < view->count; s++) {
        for (int row = ns_first_row(pairs, s); row < ns_first_row(pairs, s + 1); row++) {
            for (int p = 0; ns_object_in(pairs, s, row) != s && p < predicates; p++) {
                float y = logits[row * predicates + p];
                if (!ns_is_held_out(view->held_out.predicates, p))
                    sums[0] += ns_rectify(y) + ns_fast_log(1 + ns_fast_exp(-fabsf(y)));
            }
        }
    }
    for (int i = 0; i < view->scene.relation_count; i++) {
        ns_relation r;
        int row = ns_view_relation(view, i, &r) ? ns_row_of(pairs, r.subject, r.object) : -1;
        if (row >= 0) {
            sums[0] -= logits[row * predicates + r.predicate];
            sums[1]++;
        }
    }
}

ns_status ns_validate_scenes(ns_validation *result, ns_scene_model *model, const ns_scenes *scenes,
                             ns_comm *host, ns_model_part rules,
                             ns_detection_cache *detection_cache, ns_error *err)
{
    ns_recall_settings settings = ns_recall_settings_for_task(model->settings, scenes);
    ns_recall_tally tally = ns_recall_tally_new(&settings);
    ns_inference *inference = ns_inference_new(model);
    ns_scene_loader *loader = ns_scene_loader_new(model, scenes, NS_VALIDATION);
    loader->held_out = model->transfer.held_out;
    loader->detection_cache = detection_cache;
    ns_arena memory = ns_host_arena();
    double sums[2] = {0};
    /* A checkpoint of the first edition holds a best recall that left them out. */
    bool with_lost = !model->settings->first_edition;
    while (ns_scene_loader_next(loader, host)) {
        ns_inference_run(inference, loader->views, loader->count,
                         ns_pass_for_task(model, rules, false));
        for (int i = 0; i < loader->count; i++) {
            const ns_scene_prediction *prediction = &inference->predictions[i];
            int64_t count = (int64_t)ns_pair_count(&prediction->pairs) * model->sizes.predicates;
            ns_arena_reset(&memory);
            ns_scene gt = ns_visible_ground_truth(&loader->views[i], with_lost, &memory);
            float *probabilities = ns_arena_take(&memory, (size_t)count * sizeof(float));
            ns_sigmoid_array(prediction->fused_logits, count, probabilities);
            ns_mask_predicates(model, true, count, probabilities);
            ns_scene_match match = ns_recall_match(&settings, &gt, &prediction->entities, NULL);
            ns_recall_add(&tally, &match, &prediction->pairs, probabilities);
            ns_scene_match_free(&match);
            add_bce(model, &loader->views[i], prediction, sums);
        }
    }
    ns_recall_sum(&tally, 1, host);
    ns_count_skipped_as_missed(&tally, 1, scenes, NS_VALIDATION);
    host->all_reduce(host, sums, 2, NS_F64);
    double recall = ns_recall_result_of(&tally).main.recall[NS_AT_50];
    ns_arena_free(&memory);
    ns_inference_free(inference);
    ns_recall_tally_free(&tally);
    ns_recall_settings_free(&settings);
    *result = (ns_validation){isnan(recall) ? 0 : recall, .loss = sums[0] / NS_MAX(sums[1], 1)};
    return ns_scene_loader_close(loader, host, err);
}
