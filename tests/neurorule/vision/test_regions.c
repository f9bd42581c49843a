#include "data/synthetic/towers.h"
#include "neurorule/vision/regions.h"
#include "tests/support/gradient.h"

/* Entity 0 is hidden, entity 1 has two pixels, and shrinking has left nothing of entity 2. */
TEST(regions_follow_the_view_and_its_mirror_and_give_mean_features)
{
    ns_entity entities[] = {{{0, 0, 10, 10}, .category = 1},
                            {{10, 0, 30, 10}, .category = 0},
                            {{31, 2, 32, 3}, .category = 0}};
    ns_scene scene = {.width = 40, .height = 10, .annotated = {3, entities, .panoptic = "a.png"}};
    ns_view view;
    ns_view_scene(&view, &scene, NS_VIEW_ANNOTATED,
                  (ns_held_out){.classes = (bool[]){false, true}});
    view.mirror = (int32_t[]){0};
    ns_image_batch batch = {(uint8_t[]){1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12},
                            (int16_t[]){0, 1, 1, -1}};
    ns_tape tape = test_tape(1, 0);
    const ns_regions *regions = ns_find_regions(&tape, &view, 1, batch, 1, (ns_extent){1, 4});
    CU_ASSERT(memcmp(batch.pixels, (uint8_t[]){10, 11, 12, 7, 8, 9, 4, 5, 6, 1, 2, 3}, 12) == 0);
    CU_ASSERT(memcmp(regions->masks.places, (int16_t[]){-1, 0, 0, -1}, 8) == 0);
    CU_ASSERT(memcmp(regions->masks.boxes, (int32_t[]){1, 0, 3, 1, 0, 0, 1, 1}, 32) == 0);
    ns_tensor *features = test_leaf((ns_shape){4, {1, 1, 2, 1}}, (float[]){2, 10});
    ASSERT_NEAR(FETCH(float, ns_region_features(&tape, features, regions)->data, 2),
                ((float[]){6, 2}), 2, 1e-6);
    ns_tape_free(&tape);
}

TEST(towers_have_ten_visible_entities_and_echoes_follows_its_chain)
{
    int echoes = 0;
    for (uint64_t key = 0; key < 30; key++) {
        ns_towers *scene = HOST(ns_towers, 1);
        ns_draw_towers(scene, 32, key);
        CU_ASSERT(scene->count >= 10);
        bool holds[NS_TOWER_PREDICATES][NS_MAX_TOWER_ENTITIES][NS_MAX_TOWER_ENTITIES] = {0};
        for (const ns_relation *r = scene->relations; r < scene->relations + scene->relation_count;
             r++)
            holds[r->predicate][r->subject][r->object] = true;
        for (int x = 0; x < scene->count; x++) {
            const float *box = scene->entities[x].box;
            CU_ASSERT(box[2] - box[0] >= 3 && box[3] - box[1] >= 3);
            for (int y = 0; y < scene->count; y++) {
                bool follows = false;
                for (int z = 0; z < scene->count; z++)
                    follows |= x != y && holds[0][x][z] && holds[2][z][y];
                CU_ASSERT_EQUAL(holds[3][x][y], follows);
                CU_ASSERT(!holds[0][x][y] || fabsf(box[3] - scene->entities[y].box[1]) <= 1);
                echoes += follows;
            }
        }
        free(scene->image.pixels);
        free(scene->segments.pixels);
    }
    CU_ASSERT(echoes > 30);
}
