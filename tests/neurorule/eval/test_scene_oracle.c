#include "neurorule/eval/average_precision.h"
#include "tests/support/random_scenes.h"
#include "tests/support/test.h"

/* From sgbench 1.0.0 and pycocotools 2.0.11, as `make oracle-scenes` prints them. */
static const double packages[][10] = {
    {0.2078735, 0.3107464, 0.2644025, 0.2721739, 0.3145373, 0.2913645, 0.2612245, 0.2670263,
     0.3034829, 0.2878377},
    {0.4167884, 0.4784162, 0.4710729, 0.5170782, 0.5998178, 0.4482108, 0.4428652, 0.4266513,
     0.5369392, 0.8436672},
    {0.0573603, 0.0894739, 0.0651518, 0.0653086, 0.0758901, 0.0733748, 0.0981859, 0.1066553,
     0.0542017, 0.1217808},
    {0.4245153, 0.4880963, 0.4803185, 0.5302739, 0.6175096, 0.4561473, 0.4503158, 0.4349359,
     0.5449437, 0.8404830},
};

TEST(recall_and_precision_equal_those_of_sgbench_and_pycocotools)
{
    for (int row = 0; row < NS_COUNT(packages); row++) {
        random_case recipe = {1, 80, NS_PROTOCOL_SGBENCH, .masks = row / 2,
                              .given_regions = row % 2};
        random_scores scores = score_random_scenes(&recipe, ns_comm_solo());
        const ns_recall_result *r = &scores.recall;
        const double figures[] = {r->main.recall[NS_AT_20],      r->main.recall[NS_AT_100],
                                  r->main.mean_recall[NS_AT_50], r->ng.recall[NS_AT_50],
                                  r->ng.mean_recall[NS_AT_100],  r->main.zero_shot[NS_AT_50],
                                  r->groups_50[NS_SUPPORT],      r->seen.recall[NS_AT_50],
                                  r->unseen.recall[NS_AT_50],    scores.ap50};
        for (int i = 0; i < NS_COUNT(figures); i++)
            CU_ASSERT_DOUBLE_EQUAL(figures[i], packages[row][i], 1e-7);
    }
}

TEST(a_recall_of_7_in_20_falls_short_of_its_level_as_in_pycocotools)
{
    ns_entity row[20];
    for (int i = 0; i < NS_COUNT(row); i++)
        row[i] = (ns_entity){{(float)i, 0, (float)i + 1, 1}, .score = 1};
    ns_scene scene = {.annotated = {.count = NS_COUNT(row), .list = row}};
    ns_ap_tally tally = ns_ap_tally_new(2);
    ns_ap_add(&tally, 0, &scene, &(ns_entities){.count = 7, .list = row}, NULL);
    CU_ASSERT_DOUBLE_EQUAL(ns_ap50(&tally, ns_comm_solo()), 35.0 / 101, 1e-12);
    ns_ap_tally_free(&tally);
}
