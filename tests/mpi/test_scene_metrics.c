/* Run on several ranks. Tests here must not assert fatally, or the others would wait. */
#include <math.h>

#include "tests/support/random_scenes.h"
#include "tests/support/test.h"

static bool identical(const double *a, const double *b, int count)
{
    for (int i = 0; i < count; i++) {
        if (a[i] != b[i] && !(isnan(a[i]) && isnan(b[i])))
            return false;
    }
    return true;
}

#define SAME_CUTOFFS(member) identical(shared.recall.member, alone.recall.member, NS_CUTOFFS)

TEST(scene_metrics_do_not_depend_on_who_scored_which_scene)
{
    /* With few scenes, some ranks have none. */
    static const int counts[] = {0, 2, 60};
    for (int i = 0; i < NS_COUNT(counts); i++) {
        random_case recipe = {.seed = 2, .scenes = counts[i], .protocol = NS_PROTOCOL_VG};
        random_scores shared = score_random_scenes(&recipe, test_context.host);
        random_scores alone = score_random_scenes(&recipe, ns_comm_solo());
        CU_ASSERT(counts[i] == 0 ? isnan(shared.ap50) : shared.ap50 > 0);
        CU_ASSERT(identical(&shared.ap50, &alone.ap50, 1));
        CU_ASSERT_EQUAL(shared.recall.scenes, alone.recall.scenes);
        CU_ASSERT(SAME_CUTOFFS(main.recall) && SAME_CUTOFFS(main.mean_recall));
        CU_ASSERT(SAME_CUTOFFS(ng.recall) && SAME_CUTOFFS(ng.zero_shot));
        CU_ASSERT(SAME_CUTOFFS(seen.recall) && SAME_CUTOFFS(unseen.mean_recall));
    }
}

TEST(tallies_summed_together_stay_apart)
{
    static const char *const names[] = {"on", "near"};
    static const ns_entity pair[] = {{.score = 1}, {.score = 1}};
    static const ns_relation relation = {0, 1, 0, 1};
    static const float probabilities[2][8] = {{[2] = 1}, {[3] = 1}};
    ns_scene scene = {
        .annotated = {.count = 2, .list = pair}, .relation_count = 1, .relations = &relation};
    ns_recall_settings settings = {
        NS_PROTOCOL_SINGLEMPO, true, {2, names}, (uint8_t[2]){0}, .given_regions = true};
    ns_scene_match match = ns_recall_match(&settings, &scene, &scene.annotated, NULL);
    ns_recall_tally tallies[] = {ns_recall_tally_new(&settings), ns_recall_tally_new(&settings)};
    ns_comm *host = test_context.host;
    ns_recall_add(&tallies[0], &match, &(ns_scene_pairs){.entities = match.predicted.count},
                  probabilities[host->rank > 0]);
    ns_recall_add(&tallies[1], &match, &(ns_scene_pairs){.entities = match.predicted.count},
                  probabilities[host->rank == 0]);
    ns_recall_sum(tallies, 2, host);
    for (int i = 0; i < 2; i++) {
        double hits = i == 0 ? 1 : host->size - 1;
        CU_ASSERT_EQUAL(ns_recall_result_of(&tallies[i]).main.recall[NS_AT_20], hits / host->size);
        ns_recall_tally_free(&tallies[i]);
    }
    ns_scene_match_free(&match);
}
