#include "neurorule/batch.h"
#include "neurorule/layout.h"
#include "tests/support/gradient.h"

static ns_view view_of(const ns_entity *entities, int count, const ns_relation *relations,
                       int relation_count)
{
    ns_scene scene = {.width = 1000,
                      .height = 1000,
                      .annotated = {count, .list = entities},
                      .relation_count = relation_count,
                      .relations = relations};
    ns_view view;
    ns_view_scene(&view, &scene, NS_VIEW_ANNOTATED, (ns_held_out){0});
    return view;
}

/* Four boats along a dock, whose centre is far from all, and one far away. */
static const ns_entity port[] = {{.box = {0, 10, 1000, 20}}, {.box = {0, 0, 8, 9}},
                                 {.box = {10, 0, 18, 9}},    {.box = {22, 0, 30, 9}},
                                 {.box = {36, 0, 44, 9}},    {.box = {0, 900, 9, 909}}};

TEST(each_entity_keeps_its_nearest_boxes_in_both_directions)
{
    ns_arena memory = ns_host_arena();
    ns_view view = view_of(port, 6, NULL, 0);
    ns_scene_pairs kept = ns_prune_pairs(&view, (ns_pruning){5, 2}, &memory);
    static const char *const expected[] = {"111111", "111001", "111100",
                                           "101110", "100110", "110001"};
    for (int s = 0, row = 0; s < 6; s++) {
        for (int o = 0; o < 6; o++)
            CU_ASSERT_EQUAL(ns_row_of(&kept, s, o), expected[s][o] == '1' ? row++ : -1);
        CU_ASSERT_EQUAL(ns_first_row(&kept, s + 1), row);
    }
    CU_ASSERT_PTR_NULL(ns_prune_pairs(&view, (ns_pruning){6, 2}, &memory).firsts);
    CU_ASSERT_PTR_NULL(ns_prune_pairs(&view, (ns_pruning){0, 5}, &memory).firsts);
    ns_arena_free(&memory);
}

TEST(the_largest_scene_of_equal_boxes_keeps_pairs_in_proportion_to_its_entities)
{
    ns_arena memory = ns_host_arena();
    ns_view view = view_of(HOST(ns_entity, NS_MAX_ENTITIES), NS_MAX_ENTITIES, NULL, 0);
    ns_scene_pairs kept = ns_prune_pairs(&view, (ns_pruning){0, 16}, &memory);
    CU_ASSERT_EQUAL(ns_pair_count(&kept), 17 * 17 + (NS_MAX_ENTITIES - 17) * 33);
    ns_arena_free(&memory);
}

TEST(a_pruned_relation_has_no_label_and_a_crowded_scene_weighs_less)
{
    ns_tape tape = test_tape(1, 0);
    const ns_relation relations[] = {{1, 0, 0, 1}, {1, 4, 0, 1}, {3, 4, 0, 1}, {4, 0, 0, 1}};
    ns_view views[] = {view_of(port, 2, relations, 1), view_of(port, 6, relations, 4)};
    ns_scene_batch batch =
        ns_load_scenes(&tape, views, 2, (ns_feature_sizes){0}, (ns_pruning){0, 2}, false);
    ns_label_scenes(&tape, &batch, views, 2, &(ns_labelling){1, NS_ABSENT, 2});
    CU_ASSERT_FATAL(batch.layout.pairs == 4 + 24 && batch.layout.pruned);
    const uint8_t *labels = FETCH(uint8_t, batch.labels, 28);
    const float *weights = FETCH(float, batch.pair_weights, 28);
    const ns_pair_place *places = FETCH(ns_pair_place, batch.layout.places, 28);
    for (int row = 0; row < 28; row++) {
        ns_pair_place at = places[row], back = places[at.inverse];
        bool present = at.s * 10 + at.o == 10 || at.s * 10 + at.o == 34 || at.s * 10 + at.o == 40;
        CU_ASSERT_EQUAL(labels[row], at.s == at.o ? NS_IGNORED : present ? NS_PRESENT : NS_ABSENT);
        CU_ASSERT_EQUAL(weights[row], row < 4 ? 1 : 0.5f);
        CU_ASSERT(back.s == at.o && back.o == at.s && back.first_entity == at.first_entity);
    }
    ns_tape_free(&tape);
}
