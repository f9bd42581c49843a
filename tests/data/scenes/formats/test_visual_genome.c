#include "tests/support/scene_files.h"

#define RAW "data.format=visual_genome "
#define BOX "'x': 1, 'y': 2, 'w': 3, 'h': 4"

static const char relationships[] =
    "[{'image_id': 1, 'relationships': ["
    "  {'predicate': ' ON', 'subject': {'object_id': 1, 'name': 'Man ', " BOX "},"
    "   'object': {'object_id': 2, 'names': ['horse', 'pony'], 'x': 5, 'y': 6, 'w': 7, 'h': 8}},"
    "  {'predicate': 'on top of', 'subject': {'object_id': 3, 'name': 'hat', " BOX "},"
    "   'object': {'object_id': 1, 'name': 'boy', " BOX "}},"
    "  {'predicate': 'on', 'subject': {'object_id': 4, 'name': 'guy', " BOX "},"
    "   'object': {'object_id': 5, 'name': 'man', " BOX "}}]},"
    " {'image_id': 2, 'relationships': []}]";

TEST(raw_names_are_tidied_and_the_commonest_stay)
{
    ns_scenes scenes = {0};
    ns_error err;
    test_json("relationships.json", relationships);
    ASSERT_OK(test_load(&scenes, RAW, &err));
    CU_ASSERT_FATAL(scenes.vocabulary.classes.count == 4 &&
                    scenes.vocabulary.predicates.count == 2);
    CU_ASSERT_STRING_EQUAL(scenes.vocabulary.classes.names[0], "man");
    CU_ASSERT_STRING_EQUAL(scenes.vocabulary.classes.names[3], "horse");
    ns_scene scene = ns_scene_at(&scenes, NS_TRAIN, 0);
    CU_ASSERT_FATAL(scene.annotated.count == 5 && scene.relation_count == 3);
    CU_ASSERT(test_box_is(&scene.annotated.list[1], 5, 6, 12, 14));
    CU_ASSERT(test_relation_is(&scene, 1, (ns_relation){2, 0, 1, 1}));

    CU_ASSERT(test_found(&scenes, NS_FOUND_OTHER_NAME, 1, "object_id 1 is man, not boy"));

    ASSERT_OK(test_load(&scenes, RAW "data.commonest_classes=2 data.commonest_predicates=1", &err));
    scene = ns_scene_at(&scenes, NS_TRAIN, 0);
    CU_ASSERT(scene.relation_count == 1 && test_relation_is(&scene, 0, (ns_relation){1, 2, 0, 1}));
    CU_ASSERT(test_found(&scenes, NS_FOUND_UNKNOWN_CLASS, 2, "image 1: horse"));
    CU_ASSERT(test_found(&scenes, NS_FOUND_UNKNOWN_PREDICATE, 1, "on top of"));
    CU_ASSERT(test_found(&scenes, NS_FOUND_DROPPED_ENDPOINT, 1, "on(man, "));
    ns_scenes_free(&scenes);
}

TEST(lists_dictionaries_and_aliases_give_the_vocabulary)
{
    ns_scenes scenes = {0};
    ns_error err;
    test_json("relationships.json", relationships);
    test_json("object_alias.txt", "man,Guy, men\r\nguy,hat\r\n");
    test_json("relationship_alias.txt", "on,on top of");
    test_json("classes.txt", "\xef\xbb\xbfHorse \r\n\r\nhat\r\nman");
    test_json("predicates.txt", "near\non\n");
    test_json("names.json",
              "{'idx_to_label': {'3': 'man', '1': 'horse', '2': 'hat'},"
              " 'idx_to_predicate': {'0': '__background__', '1': 'near', '2': 'on'}}");
    ASSERT_OK(test_load(&scenes, RAW "data.classes=@/classes.txt data.predicates=@/predicates.txt",
                        &err));
    ns_scene scene = ns_scene_at(&scenes, NS_TRAIN, 0);
    CU_ASSERT_FATAL(scene.annotated.count == 5 && scene.relation_count == 3);
    CU_ASSERT(scene.annotated.list[2].category == 1 && scene.annotated.list[3].category == 2);
    CU_ASSERT(test_relation_is(&scene, 1, (ns_relation){2, 0, 1, 1}));
    CU_ASSERT_STRING_EQUAL(scenes.vocabulary.class_ids.names[0], "1");
    uint64_t from_lists = scenes.fingerprint;
    ASSERT_OK(test_load(&scenes, RAW "data.dictionary=@/names.json", &err));
    CU_ASSERT_EQUAL(scenes.fingerprint, from_lists);

    test_json("found.json", "{'image_id': 1, 'category': 'men', 'bbox': [1, 2, 3, 4], 'score': 1}");
    ASSERT_OK(
        test_load(&scenes, RAW "data.dictionary=@/names.json data.detections=@/found.json", &err));
    CU_ASSERT_EQUAL(ns_scene_at(&scenes, NS_TRAIN, 0).detected.list[0].category, 2);
    ASSERT_REFUSED(
        test_load(&scenes, RAW "data.dictionary=@/names.json data.classes=@/classes.txt", &err),
        "give either");
    ns_scenes_free(&scenes);

    static const test_fault lists[] = {{"b", "A", "\"a\" is among the classes twice"},
                                       {"b", "\xe9", "not UTF-8"},
                                       {"a\nb", " \n", "found none"}};
    test_faults("classes.txt", "a\nb", RAW "data.classes=@/classes.txt", lists, NS_COUNT(lists));
    static const test_fault aliases[] = {{",", ";", "separated by commas"},
                                         {"a", "'a'", "without quotes"}};
    test_faults("object_alias.txt", "a,b", RAW, aliases, NS_COUNT(aliases));
    static const test_fault dictionaries[] = {{"'1'", "'3'", "idx_to_label: the id 1 is missing"},
                                              {"'1'", "'2'", "the id 2 is given twice"},
                                              {"'1'", "'one'", "expected an id from 1"}};
    test_faults("names.json", "{'idx_to_label': {'1': 'a', '2': 'b'}, 'idx_to_predicate': {}}",
                RAW "data.dictionary=@/names.json", dictionaries, NS_COUNT(dictionaries));
}

TEST(objects_sizes_and_relations_are_joined_by_id)
{
    ns_scenes scenes = {0};
    ns_error err;
    test_json("relationships.json", relationships);
    test_json("image_data.json",
              "[{'image_id': 2, 'width': 9, 'height': 9}, {'id': 1, 'width': 40, 'height': 30}]");
    test_json("objects.json",
              "[{'image_id': 1, 'objects': ["
              " {'object_id': 9, 'names': ['tree'], " BOX "}, {'object_id': 9},"
              " {'object_id': 8, 'names': [], " BOX "},"
              " {'object_id': 1, 'merged_object_ids': [5], 'names': ['man'], " BOX "}]}]");
    ASSERT_OK(test_load(&scenes, RAW, &err));
    ns_scene scene = ns_scene_at(&scenes, NS_TRAIN, 1);
    CU_ASSERT(scene.width == 40 && scene.annotated.count == 5);
    CU_ASSERT_STRING_EQUAL(basename(scene.image), "1.jpg");
    CU_ASSERT(test_relation_is(&scene, 2, (ns_relation){4, 1, 0, 1}));
    CU_ASSERT(test_found(&scenes, NS_FOUND_REPEATED_OBJECT, 1, "objects[1]: object_id 9"));
    CU_ASSERT(test_found(&scenes, NS_FOUND_UNLISTED_OBJECT, 3, "object_id 2"));
    CU_ASSERT(test_found(&scenes, NS_FOUND_UNKNOWN_CLASS, 1, "image 1"));
    ns_scenes_free(&scenes);
}

TEST(scene_graphs_json_links_relations_to_its_own_objects)
{
    ns_scenes scenes = {0};
    ns_error err;
    test_json("scene_graphs.json", "[{'image_id': 1, 'relationships': ["
                                   "  {'predicate': 'on', 'subject_id': 2, 'object_id': 1},"
                                   "  {'predicate': 'on', 'subject_id': 2, 'object_id': 3}],"
                                   " 'objects': [{'object_id': 1, 'names': ['a'], " BOX "},"
                                   "             {'object_id': 2, 'names': ['b'], " BOX "}]}]");
    ASSERT_REFUSED(test_load(&scenes, RAW, &err), "3 is no object of this image");
    ASSERT_OK(test_load(&scenes, RAW "data.skip_dangling=true", &err));
    ns_scene scene = ns_scene_at(&scenes, NS_TRAIN, 0);
    CU_ASSERT(scene.lost_count == 1 && scene.relation_count == 1 &&
              test_relation_is(&scene, 0, (ns_relation){1, 0, 0, 1}));
    CU_ASSERT(test_found(&scenes, NS_FOUND_DANGLING, 1, "3 is no object"));
    ns_scenes_free(&scenes);
}

TEST(faulty_visual_genome_is_refused)
{
    static const test_fault faults[] = {
        {"'w': 7", "'w': '7px'", "relationships.json: image 1: relationships[0]: w is \"7px\""},
        {"'w': 7", "'w': -7", "width -7"},
        {"'name': 'hat', ", "", "expected a name, or names"},
        {"'object_id': 3, ", "", "object_id is missing"},
        {"' ON'", "null", "predicate is missing"},
        {"'image_id': 2, ", "", "[1]: image_id is missing"},
        {"'relationships': []", "'regions': []", "image 2: relationships is missing"},
    };
    test_faults("relationships.json", relationships, RAW, faults, NS_COUNT(faults));
}
