#include "core/file.h"
#include "tests/support/scene_files.h"

#define MAN "{'category': 0, 'bbox': [5, 45, 10, 30]}"
#define HORSE "{'category': 1, 'bbox': [30, 75, 5, 65]}"
#define RIDES "{'predicate': 0, 'subject': " MAN ", 'object': " HORSE "}"

static const char train[] =
    "{'a.jpg': [" RIDES ", " RIDES ", {'predicate': 1, 'subject': " HORSE ","
    " 'object': {'category': 1, 'bbox': [5, 45, 10, 30]}}], 'b.jpg': []}";

static void write_vrd(void)
{
    test_json("objects.json", "['man', 'horse']");
    test_json("predicates.json", "['rides', 'near']");
    test_json("annotations_train.json", train);
    test_json("annotations_test.json", "{'c.jpg': [" RIDES "]}");
    test_json("train_image_metadata.json",
              "{'a.jpg': {'width': 100, 'height': 80}, 'unused.jpg': {}}");
    test_json("test_image_metadata.json", "{'c.gif': {'width': 70, 'height': 90}}");
}

TEST(vrd_knows_an_object_by_class_and_box)
{
    ns_scenes scenes = {0};
    ns_error err;
    write_vrd();
    ASSERT_OK(test_load(&scenes, "data.format=vrd", &err));
    CU_ASSERT_FATAL(scenes.counts[NS_TRAIN] == 2 && scenes.counts[NS_TEST] == 1);
    CU_ASSERT_STRING_EQUAL(scenes.vocabulary.class_ids.names[0], "0");
    ns_scene scene = ns_scene_at(&scenes, NS_TRAIN, 0);
    CU_ASSERT_FATAL(scene.annotated.count == 3 && scene.relation_count == 2 && scene.width == 100);
    CU_ASSERT(test_box_is(&scene.annotated.list[0], 10, 5, 30, 45));
    CU_ASSERT(test_relation_is(&scene, 0, (ns_relation){0, 1, 0, 2}));
    CU_ASSERT(test_relation_is(&scene, 1, (ns_relation){1, 2, 1, 1}));
    CU_ASSERT_EQUAL(ns_scene_at(&scenes, NS_TRAIN, 1).annotated.count, 0);
    scene = ns_scene_at(&scenes, NS_TEST, 0);
    CU_ASSERT(scene.width == 70 && scene.height == 90 && scene.annotated.count == 2);
    CU_ASSERT(test_found(&scenes, NS_FOUND_OTHER_ENDING, 1, "taken for c.jpg"));
    CU_ASSERT(test_found(&scenes, NS_FOUND_NO_SIZE, 1, "b.jpg"));

    ASSERT_OK(ns_make_folder(test_path("sg_dataset/sg_test_images"), &err));
    ASSERT_OK(test_load(&scenes, "data.format=vrd", &err));
    CU_ASSERT(strstr(ns_scene_at(&scenes, NS_TEST, 0).image, "/sg_test_images/c.jpg") != NULL);
    ns_scenes_free(&scenes);
}

TEST(faulty_vrd_is_refused)
{
    static const test_fault faults[] = {
        {"'predicate': 1", "'predicate': 2",
         "image a.jpg: [2]: predicate is 2, but the predicates are 0 to 1"},
        {"'category': 0", "'category': 0.5", "category is 0.5; expected a whole number"},
        {"[5, 45, 10, 30]", "[45, 5, 10, 30]", "height -40"},
        {"'subject'", "'agent'", "subject is missing"},
        {"'b.jpg': []", "'b.jpg': {}", "expected an array of relations"},
        {"'b.jpg'", "'c.jpg'", "annotations_test.json: image c.jpg: this image is already in"},
        {train, "[]", "holds an array; expected an object"},
    };
    write_vrd();
    test_faults("annotations_train.json", train, "data.format=vrd", faults, NS_COUNT(faults));
    test_faults(
        "objects.json", "['man', 'horse']", "data.format=vrd",
        &(test_fault){"horse", "man", "objects.json: [1]: \"man\" is among the classes twice"}, 1);
}
