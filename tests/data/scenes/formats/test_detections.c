/* Detections, features, new scenes and the vocabulary file. */
#include <math.h>

#include "data/scenes/load.h"
#include "tests/support/scene_files.h"

#define WITH_DETECTIONS "data.detections=@/found.json data.skip_dangling=true"
#define WITH_FEATURES WITH_DETECTIONS " data.features=@/found.npy"
#define KEPT " data.misscaled_boxes=keep"
#define WITH_REGIONS " data.regions=@/regions.json data.region_features=@/regions.npy" KEPT

/* The best box of image 1 is on the man, though it has another class. */
static const char detections[] =
    "[{'image_id': 1, 'category_id': 7, 'bbox': [10, 5, 20, 40], 'score': 0.5},\n"
    " {'image_id': 9, 'category_id': 7, 'bbox': [0, 0, 9, 9], 'score': 0.6},\n"
    " {'image_id': 1, 'category': 'horse', 'bbox': [10, 5, 20, 30], 'score': 0.9},\n"
    " {'image_id': 1, 'category': 'dog', 'bbox': [0, 0, 9, 9], 'score': 0.8},\n"
    " {'image_id': '1', 'category_id': 3, 'bbox': [5, 30, 30, 45], 'score': 0.7},\n"
    " {'image_id': 2, 'category_id': 7, 'bbox': [1, 2, 1, 4], 'score': 0.1}]\n";

/* Row i is (first + i, −first − i). */
static void write_rows(const char *name, int rows, float first)
{
    float *values = HOST(float, 2 * rows);
    for (int i = 0; i < 2 * rows; i++)
        values[i] = (first + floorf((float)i / 2)) * (i % 2 ? -1.0f : 1.0f);
    test_npy(name,
             test_format("{'descr': '<f4', 'fortran_order': False, 'shape': (%d, 2), }", rows),
             values, 2 * rows * sizeof *values);
}

static void write_all(void)
{
    test_json("train.json", test_coco);
    test_json("found.json", detections);
    write_rows("found.npy", 6, 10);
}

TEST(detections_fall_by_score_and_match_one_to_one)
{
    ns_scenes scenes = {0};
    ns_error err;
    write_all();
    ASSERT_OK(test_load(&scenes, WITH_DETECTIONS, &err));
    ns_entities found = ns_scene_at(&scenes, NS_TRAIN, 0).detected;
    CU_ASSERT_FATAL(scenes.has_detections && found.count == 3);
    CU_ASSERT(found.list[0].score == 0.9f && found.list[0].category == 1);
    CU_ASSERT(test_box_is(&found.list[0], 10, 5, 30, 35));
    /* The second has an IoU of just 0.5, and the third comes too late. */
    CU_ASSERT(found.list[0].match == 0 && found.list[1].match == 1 && found.list[2].match == -1);
    CU_ASSERT_EQUAL(ns_scene_at(&scenes, NS_TRAIN, 1).detected.list[0].match, -1);
    CU_ASSERT(test_found(&scenes, NS_FOUND_UNKNOWN_IMAGE, 1, "found.json: image 9: [1]"));
    CU_ASSERT(test_found(&scenes, NS_FOUND_UNKNOWN_CLASS, 1, "dog"));
    CU_ASSERT(test_found(&scenes, NS_FOUND_NO_DETECTIONS, 1, "image 3"));

    uint64_t as_array = scenes.fingerprint;
    const char *lines = test_edit(detections + 1, "}]", "}");
    while (strstr(lines, "},"))
        lines = test_edit(lines, "},", "}\r");
    test_json("found.jsonl", lines);
    ASSERT_OK(test_load(&scenes, "data.detections=@/found.jsonl data.skip_dangling=true", &err));
    CU_ASSERT_EQUAL(scenes.fingerprint, as_array);

    ASSERT_OK(test_load(&scenes, WITH_DETECTIONS " data.max_detections=2", &err));
    CU_ASSERT_EQUAL(ns_scene_at(&scenes, NS_TRAIN, 0).detected.count, 2);
    CU_ASSERT(test_found(&scenes, NS_FOUND_SURPLUS_DETECTION, 1, "man"));
    ns_scenes_free(&scenes);
}

TEST(features_follow_their_detections_and_reach_matched_entities)
{
    ns_scenes scenes = {0};
    ns_error err;
    write_all();
    ASSERT_OK(test_load(&scenes, WITH_FEATURES, &err));
    CU_ASSERT_FATAL(scenes.feature_size == 2);
    ns_scene scene = ns_scene_at(&scenes, NS_TRAIN, 0);
    ASSERT_NEAR(scene.detected.features, ((float[]){12, -12, 14, -14, 10, -10}), 6, 0);
    ASSERT_NEAR(scene.annotated.features, ((float[]){12, -12, 14, -14, 0, 0}), 6, 0);
    CU_ASSERT(test_found(&scenes, NS_FOUND_NO_FEATURES, 2, "train.json: image 1: hat"));
    ns_scenes_free(&scenes);
}

TEST(annotated_entities_prefer_own_features_and_then_the_best_region)
{
    ns_scenes scenes = {0};
    ns_error err;
    write_all();
    const char *text = test_edit(test_coco, "'id': 12,", "'id': 12, 'features': [0.5, 7],");
    test_json("train.json",
              test_edit(text, "[1, 2, 3, 4]", "[60, 2, 3, 4]")); /* clipped to nothing */
    test_json("regions.json", "{'image_id': 2, 'bbox': [60, 2, 3, 4]}\n"
                              "{'image_id': 1, 'bbox': [10, 5, 20, 35]}\n"
                              "{'image_id': 1, 'bbox': [10, 5, 20, 39]}\n"
                              "{'image_id': 1, 'bbox': [10, 5, 20, 36]}\n"
                              "{'image_id': 1, 'bbox': [12, 0, 10, 8]}\n");
    write_rows("regions.npy", 5, 20);
    ASSERT_OK(test_load(&scenes, WITH_FEATURES WITH_REGIONS, &err));
    ASSERT_NEAR(ns_scene_at(&scenes, NS_TRAIN, 0).annotated.features,
                ((float[]){22, -22, 14, -14, 0.5f, 7}), 6, 0);
    ASSERT_NEAR(ns_scene_at(&scenes, NS_TRAIN, 1).annotated.features, ((float[]){20, -20}), 2, 0);
    CU_ASSERT(test_found(&scenes, NS_FOUND_NO_FEATURES, 0, ""));

    ASSERT_OK(test_load(&scenes, WITH_REGIONS, &err));
    CU_ASSERT(!scenes.has_detections && scenes.feature_size == 2);
    CU_ASSERT(test_found(&scenes, NS_FOUND_NO_FEATURES, 1, "horse"));
    ASSERT_REFUSED(test_load(&scenes, "data.regions=@/regions.json" KEPT, &err), "has no features");
    test_json("inline.json", "{'image_id': 1, 'bbox': [5, 30, 60, 45], 'features': [3, 4]}");
    ASSERT_OK(test_load(&scenes, "data.regions=@/inline.json" KEPT, &err));
    ASSERT_NEAR(ns_scene_at(&scenes, NS_TRAIN, 0).annotated.features,
                ((float[]){0, 0, 3, 4, 0.5f, 7}), 6, 0);
    ns_scenes_free(&scenes);
}

TEST(faulty_detections_are_refused)
{
    static const test_fault faults[] = {
        {"0.5}", "1.5}", "found.json: image 1: [0]: score is 1.5; expected 0 to 1"},
        {", 'score': 0.5", "", "score is missing"},
        {"'category_id': 3", "'category_id': 0", "category_id 0 is no class; the first is 7 (man)"},
        {"'horse'", "3", "category is 3"},
        {"{'image_id': 2,", "{", "[5]: image_id is missing"},
        {"0.5}", "0.5, 'segment': 4}", "panoptic is missing"},
        {"0.5}", "0.5, 'features': [1, null]}", "features must all be finite"},
        {"0.5},\n {'image_id': 9,", "0.5, 'features': [1]}, {'image_id': 1, 'features': [1, 2],",
         "features has 2 values, but earlier ones have 1"},
        {"0.5},\n {'image_id': 9,",
         "0.5, 'segment': 1, 'panoptic': 'a.png'}, {'image_id': 1, 'segment': 2, 'panoptic': "
         "'b.png',",
         "a.png in an earlier detection"},
        {"0.5}", "0.5, 'width': 50, 'height': 40}",
         "is 100 x 80, but this record gives it as 50 x 40"},
        {"[1, 2, 1, 4]", "[0.1, 0.2, 0.1, 0.4]",
         "found.json: image 2: is 50 x 50, but boxes are fractions"},
        {detections, "{'image_id': 'a.jpg'}", "an image_id looks like \"1\""},
    };
    write_all();
    test_faults("found.json", detections, WITH_DETECTIONS, faults, NS_COUNT(faults));
}

TEST(detections_of_unknown_images_or_classes_stop_a_run)
{
    static const test_fault faults[] = {
        {"'dog'", "'hat'",
         "found.json: image 9: [1]: the annotations have no such image; data.skip"},
        {"'image_id': 9", "'image_id': 2", "[3]: the annotations have no class dog; data.skip"}};
    write_all();
    test_faults("found.json", detections, "data.detections=@/found.json", faults, NS_COUNT(faults));
}

TEST(features_that_do_not_fit_are_refused)
{
    ns_scenes scenes = {0};
    ns_error err;
    write_all();
    test_faults("found.json", detections, WITH_FEATURES,
                &(test_fault){"0.5}", "0.5, 'features': [1, 2]}", "gives them too"}, 1);
    for (int rows = 5; rows <= 7; rows += 2) {
        write_rows("found.npy", rows, 0);
        ASSERT_REFUSED(test_load(&scenes, WITH_FEATURES, &err), "found.json has 6 detections");
    }
    write_rows("found.npy", 6, NAN);
    ASSERT_REFUSED(test_load(&scenes, WITH_FEATURES, &err), "found.npy is not finite");
    test_npy("found.npy", "{'descr': '<f4', 'fortran_order': False, 'shape': (6,), }",
             (float[6]){0}, 24);
    ASSERT_REFUSED(test_load(&scenes, WITH_FEATURES, &err), "expected a row of 1 to 16384");
    write_rows("found.npy", 6, 0);
    test_json("train.json", test_edit(test_coco, "'id': 12,", "'id': 12, 'features': [1, 2, 3],"));
    ASSERT_REFUSED(test_load(&scenes, WITH_FEATURES, &err),
                   "has 2 features a row, but the annotated entities have 3");
    ns_scenes_free(&scenes);
}

static const ns_scene_vocabulary trained = {{2, (const char *[]){"horse", "man"}},
                                            {1, (const char *[]){"rides"}},
                                            {2, (const char *[]){"3", "7"}}};

static ns_status read_new(ns_scenes *scenes, const char *name, const char *features,
                          const ns_scene_vocabulary *vocabulary, ns_error *err)
{
    ns_scenes_free(scenes);
    ns_config *config = test_scene_config("data.test_share=0.5 data.validation_share=0.5");
    ns_status status = ns_scenes_read_new(
        scenes, test_path(name), features ? test_path(features) : NULL, vocabulary, config, err);
    ns_config_free(config);
    return status;
}

TEST(a_detector_may_have_found_nothing)
{
    ns_scenes scenes = {0};
    ns_error err;
    test_json("train.json", test_coco);
    test_npy("found.npy", "{'descr': '<f8', 'fortran_order': False, 'shape': (0,), }", "", 0);
    test_json("found.json", "[]");
    for (int i = 0; i < 2; i++) {
        ASSERT_OK(test_load(&scenes, i ? WITH_DETECTIONS : WITH_FEATURES, &err));
        CU_ASSERT(scenes.has_detections &&
                  test_found(&scenes, NS_FOUND_NO_DETECTIONS, 3, "image 1"));
        ASSERT_OK(read_new(&scenes, "found.json", NULL, &trained, &err));
        CU_ASSERT_EQUAL(scenes.counts[NS_TEST], 0);
    }
    ns_scenes_free(&scenes);
}

TEST(new_coco_scenes_take_the_given_vocabulary)
{
    ns_scenes scenes = {0};
    ns_error err;
    write_all();
    write_rows("four.npy", 4, 1);
    ASSERT_OK(read_new(&scenes, "train.json", "four.npy", &trained, &err));
    CU_ASSERT_FATAL(scenes.counts[NS_TEST] == 3 && scenes.vocabulary.classes.count == 2);
    ns_scene scene = ns_scene_at(&scenes, NS_TEST, 0);
    CU_ASSERT_FATAL(scene.annotated.count == 2 && scene.relation_count == 1);
    CU_ASSERT(scene.annotated.list[0].category == 1 && !scenes.has_detections);
    ASSERT_NEAR(scene.annotated.features, ((float[]){1, -1, 3, -3}), 4, 0);
    CU_ASSERT(test_found(&scenes, NS_FOUND_UNKNOWN_CLASS, 1, "hat"));
    CU_ASSERT(test_found(&scenes, NS_FOUND_UNKNOWN_PREDICATE, 1, "wears"));
    CU_ASSERT(!scenes.store->cache);
    ASSERT_REFUSED(read_new(&scenes, "train.json", "found.npy", &trained, &err), "has 4 boxes");

    const char *bare =
        test_edit(test_edit(test_coco, "rel_annotations", "a"), "rel_categories", "b");
    test_json("bare.json", bare);
    ASSERT_OK(read_new(&scenes, "bare.json", NULL, &trained, &err));
    CU_ASSERT(ns_scene_at(&scenes, NS_TEST, 0).annotated.count == 2 && scenes.feature_size == 0);
    ASSERT_REFUSED(read_new(&scenes, "absent.json", NULL, &trained, &err), "No such file");
    ns_scenes_free(&scenes);
}

TEST(new_detections_bring_their_own_images)
{
    ns_scenes scenes = {0};
    ns_error err;
    write_all();
    test_json("found.json", test_edit(detections, "0.7}",
                                      "0.7, 'width': 64, 'height': 99, 'file_name': 'b.jpg'}"));
    ASSERT_OK(read_new(&scenes, "found.json", "found.npy", &trained, &err));
    CU_ASSERT_FATAL(scenes.counts[NS_TEST] == 3 && scenes.has_detections);
    ns_scene scene = ns_scene_at(&scenes, NS_TEST, 0);
    CU_ASSERT(scene.width == 64 && scene.height == 99 && scene.annotated.count == 0);
    CU_ASSERT_STRING_EQUAL(basename(scene.image), "b.jpg");
    CU_ASSERT_FATAL(scene.detected.count == 3);
    CU_ASSERT(scene.detected.list[1].category == 0 && scene.detected.list[2].category == 1);
    ASSERT_NEAR(scene.detected.features, ((float[]){12, -12, 14, -14, 10, -10}), 6, 0);
    CU_ASSERT(test_found(&scenes, NS_FOUND_NO_SIZE, 2, "image 9"));
    ns_scene_vocabulary without_ids = {trained.classes, trained.predicates, {0}};
    ASSERT_REFUSED(read_new(&scenes, "found.json", NULL, &without_ids, &err),
                   "a \"category\" name");
    ns_scenes_free(&scenes);
}

TEST(a_vocabulary_file_reads_back_and_a_wrong_one_is_refused)
{
    ns_error err;
    ns_scene_vocabulary read, odd = trained;
    odd.classes.names = (const char *[]){"caf\xc3\xa9 \"au\" \\lait", "7"};
    ASSERT_OK(ns_scene_vocabulary_write(&odd, test_path("names.json"), &err));
    ASSERT_OK(ns_scene_vocabulary_read(&read, test_path("names.json"), &err));
    CU_ASSERT_FATAL(read.classes.count == 2 && read.predicates.count == 1 &&
                    read.class_ids.count == 2);
    CU_ASSERT_STRING_EQUAL(read.classes.names[0], odd.classes.names[0]);
    CU_ASSERT_STRING_EQUAL(read.predicates.names[0], "rides");
    CU_ASSERT_STRING_EQUAL(read.class_ids.names[1], "7");
    ns_scene_vocabulary_free(&read);
    const char *wrong[][2] = {
        {"{'classes': ['a']}", "\"predicates\" is missing"},
        {"{'classes': [], 'predicates': ['p']}", "at least one class"},
        {"{'classes': ['a', 'a'], 'predicates': ['p']}", "among the classes twice"},
        {"{'classes': ['a'], 'predicates': ['p'], 'class_ids': [1, 2]}", "2 class_ids for 1"},
        {"{'classes': ['a'], 'predicates': ['p'], 'class_ids': [{}]}", "strings or numbers"}};
    for (int i = 0; i < NS_COUNT(wrong); i++) {
        ASSERT_REFUSED(ns_scene_vocabulary_read(&read, test_json("wrong.json", wrong[i][0]), &err),
                       wrong[i][1]);
        ns_scene_vocabulary_free(&read);
    }
}
