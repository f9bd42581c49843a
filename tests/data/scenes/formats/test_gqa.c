#include "core/file.h"
#include "tests/support/scene_files.h"

#define GQA "data.format=gqa "
#define TRAIN "train_sceneGraphs.json"
#define VAL "val_sceneGraphs.json"
#define BOX "'x': 1, 'y': 2, 'w': 30, 'h': 40"

static const char training[] =
    "{'1': {'width': 100, 'height': 80, 'weather': null, 'objects': {"
    "  '10': {'name': 'Man ', " BOX ", 'attributes': ['tall'], 'relations': ["
    "    {'name': 'riding', 'object': '11'}, {'name': 'to the left of', 'object': '11'},"
    "    {'name': 'to the left of', 'object': '12'}]},"
    "  '11': {'name': 'horse', 'x': 50, 'y': -2, 'w': 52, 'h': 60, 'relations': ["
    "    {'name': 'to the right of', 'object': '10'}]},"
    "  '12': {'name': 'man', 'x': 60, 'y': 5, 'w': 20, 'h': 70, 'relations': []}}},"
    " '2': {'width': 9, 'height': 9, 'objects': {}}}";

/* Its names would be the commonest, if they counted. */
static const char held_out[] =
    "{'n3': {'width': 50, 'height': 50, 'objects': {"
    "  '10': {'name': 'hat', " BOX ", 'relations': [{'name': 'on', 'object': '13'}]},"
    "  '11': {'name': 'hat', " BOX ", 'relations': [{'name': 'on', 'object': '13'}]},"
    "  '12': {'name': 'hat', " BOX "},"
    "  '13': {'name': 'man', " BOX ", 'relations': [{'name': 'riding', 'object': '14'},"
    "    {'name': 'to the left of', 'object': '14'}]},"
    "  '14': {'name': 'horse', " BOX "}}}}";

static bool counts_are(const ns_scenes *scenes, int train, int validation, int test)
{
    return scenes->counts[NS_TRAIN] == train && scenes->counts[NS_VALIDATION] == validation &&
           scenes->counts[NS_TEST] == test;
}

TEST(the_training_file_gives_the_names_and_the_val_file_the_test)
{
    ns_scenes scenes = {0};
    ns_error err;
    test_json(TRAIN, training);
    test_json(VAL, held_out);
    ASSERT_OK(test_load(&scenes, GQA, &err));
    CU_ASSERT_FATAL(counts_are(&scenes, 2, 0, 1));
    CU_ASSERT_FATAL(scenes.vocabulary.classes.count == 2 &&
                    scenes.vocabulary.predicates.count == 1);
    CU_ASSERT_STRING_EQUAL(scenes.vocabulary.classes.names[0], "man");
    CU_ASSERT_STRING_EQUAL(scenes.vocabulary.predicates.names[0], "riding");
    ns_scene scene = ns_scene_at(&scenes, NS_TRAIN, 0);
    CU_ASSERT_FATAL(scene.width == 100 && scene.height == 80 && scene.annotated.count == 3);
    CU_ASSERT(test_box_is(&scene.annotated.list[0], 1, 2, 31, 42));
    CU_ASSERT(test_box_is(&scene.annotated.list[1], 50, 0, 100, 58));
    CU_ASSERT(test_found(&scenes, NS_FOUND_CLIPPED, 1, "image 1: horse"));
    CU_ASSERT(scene.relation_count == 1 && test_relation_is(&scene, 0, (ns_relation){0, 1, 0, 1}));
    CU_ASSERT_EQUAL(ns_scene_at(&scenes, NS_TRAIN, 1).annotated.count, 0);

    /* The two of `on` are misses; the one to the left is not. */
    scene = ns_scene_at(&scenes, NS_TEST, 0);
    CU_ASSERT(scene.annotated.count == 2 && scene.relation_count == 1 && scene.lost_count == 2);
    CU_ASSERT(test_found(&scenes, NS_FOUND_UNKNOWN_CLASS, 3, VAL ": image n3: hat"));
    ns_scenes_free(&scenes);
}

TEST(left_and_right_are_kept_on_request_or_by_name)
{
    ns_scenes scenes = {0};
    ns_error err;
    test_json(TRAIN, training);
    ASSERT_OK(test_load(&scenes, GQA, &err));
    CU_ASSERT(test_found(&scenes, NS_FOUND_UNKNOWN_PREDICATE, 3,
                         "object 10: relations[1]: to the left of"));

    ASSERT_OK(test_load(&scenes, GQA "data.left_right=true", &err));
    CU_ASSERT_STRING_EQUAL(scenes.vocabulary.predicates.names[0], "to the left of");
    CU_ASSERT_EQUAL(ns_scene_at(&scenes, NS_TRAIN, 0).relation_count, 4);

    test_json("predicates.txt", "riding\nTo the right of\n");
    ASSERT_OK(test_load(&scenes, GQA "data.predicates=@/predicates.txt", &err));
    ns_scene scene = ns_scene_at(&scenes, NS_TRAIN, 0);
    CU_ASSERT(scene.relation_count == 2 && scene.lost_count == 0);
    CU_ASSERT(test_relation_is(&scene, 1, (ns_relation){1, 0, 1, 1}));

    test_json("aliases.txt", "beside,to the left of,to the right of\n");
    ASSERT_OK(test_load(&scenes, GQA "data.predicate_aliases=@/aliases.txt", &err));
    CU_ASSERT_STRING_EQUAL(scenes.vocabulary.predicates.names[0], "beside");

    test_json(TRAIN, test_edit(training, "riding", "to the left of"));
    ASSERT_REFUSED(test_load(&scenes, GQA, &err), "data.left_right = true keeps those");
    ns_scenes_free(&scenes);
}

TEST(gqa_200s_dictionary_or_arrays_give_the_vocabulary)
{
    static const char dictionary[] =
        "{'ind_to_predicates': ['__background__', 'on', 'riding'],"
        " 'ind_to_classes': ['__background__', 'horse', 'man'], 'rel_count': {}}";
    ns_scenes scenes = {0};
    ns_error err;
    test_json(TRAIN, training);
    test_json("info.json", dictionary);
    ASSERT_OK(test_load(&scenes, GQA "data.dictionary=@/info.json", &err));
    ns_scene scene = ns_scene_at(&scenes, NS_TRAIN, 0);
    CU_ASSERT(scenes.vocabulary.classes.count == 2 && scene.annotated.list[0].category == 1);
    CU_ASSERT(scene.lost_count == 0 && test_relation_is(&scene, 0, (ns_relation){0, 1, 1, 1}));
    CU_ASSERT_STRING_EQUAL(scenes.vocabulary.class_ids.names[0], "1");
    uint64_t fingerprint = scenes.fingerprint;

    test_json("classes.json", "[\n'Horse',\n'man'\n]");
    test_json("predicates.json", "['on', 'riding']");
    ASSERT_OK(test_load(&scenes,
                        GQA "data.classes=@/classes.json data.predicates=@/predicates.json", &err));
    CU_ASSERT_EQUAL(scenes.fingerprint, fingerprint);
    ns_scenes_free(&scenes);

    static const test_fault faults[] = {
        {"'__background__', 'on'", "'on'", "ind_to_predicates[0]: expected \"__background__\""},
        {"'man'", "null", "ind_to_classes[2]: expected a name"},
        {"ind_to_classes", "classes", "\"ind_to_classes\" is missing"}};
    test_faults("info.json", dictionary, GQA "data.dictionary=@/info.json", faults,
                NS_COUNT(faults));
    static const test_fault arrays[] = {
        {"'b'", "'A'", "classes.json: [1]: \"a\" is among the classes twice"},
        {"'a', 'b'", "", "expected an array of names"}};
    test_faults("classes.json", "['a', 'b']", GQA "data.classes=@/classes.json", arrays,
                NS_COUNT(arrays));
}

TEST(other_spellings_of_a_scene_graph_read_alike)
{
    ns_scenes scenes = {0};
    ns_error err;
    test_json(TRAIN, training);
    ASSERT_OK(test_load(&scenes, GQA "data.left_right=true", &err));
    uint64_t fingerprint = scenes.fingerprint;
    /* The map of GQA's documentation repeats a key. */
    const char *text = test_edit(training, "[    {'name': 'riding', 'object': '11'}, ",
                                 "{'7': {'name': 'riding', 'object': 11}, '7': ");
    text = test_edit(text, "{'name': 'to the left of', 'object': '12'}]",
                     "'8': {'name': 'to the left of', 'object': '12'}}");
    text = test_edit(text, "'relations': []", "'relations': null");
    test_json(TRAIN, test_edit(text, "'objects': {}", "'objects': []"));
    ASSERT_OK(test_load(&scenes, GQA "data.left_right=true", &err));
    CU_ASSERT_EQUAL(scenes.fingerprint, fingerprint);
    ns_scenes_free(&scenes);
}

TEST(keys_give_gqas_files_other_uses)
{
    ns_scenes scenes = {0};
    ns_error err;
    ASSERT_REFUSED(test_load(&scenes, GQA, &err), "has no " TRAIN);
    test_json(VAL, held_out);
    test_json("all.json", training);
    ASSERT_OK(test_load(&scenes, GQA "data.annotations=@/all.json", &err));
    CU_ASSERT(counts_are(&scenes, 2, 0, 0));
    ASSERT_OK(test_load(&scenes, GQA "data.annotations=@/all.json data.test=@/" VAL, &err));
    CU_ASSERT(counts_are(&scenes, 2, 0, 1));
    ASSERT_OK(test_load(&scenes, GQA "data.train=@/" VAL, &err));
    CU_ASSERT(counts_are(&scenes, 1, 0, 0));
    ASSERT_OK(test_load(&scenes, GQA "data.train=@/all.json data.validation=@/" VAL, &err));
    CU_ASSERT(counts_are(&scenes, 2, 1, 0));
    ASSERT_REFUSED(
        test_load(&scenes, GQA "data.train=@/all.json data.annotations=@/all.json", &err),
        "give either");
    ASSERT_REFUSED(test_load(&scenes, GQA "data.train=@/all.json data.test=@/all.json", &err),
                   "image 1: this image is already in");
    ns_scenes_free(&scenes);
}

TEST(gqas_pictures_lie_in_or_beside_the_folder)
{
    ns_scenes scenes = {0};
    ns_error err;
    ASSERT_OK(ns_make_folder(test_path("sceneGraphs"), &err));
    ASSERT_OK(ns_make_folder(test_path("images"), &err));
    test_json("sceneGraphs/" TRAIN, training);
    test_json("images/1.jpg", "");
    const char *assignments[] = {GQA, GQA "data.dir=@/sceneGraphs", GQA "data.images=@/images"};
    for (int i = 0; i < NS_COUNT(assignments); i++) {
        ASSERT_OK(test_load(&scenes, assignments[i], &err));
        CU_ASSERT(ns_exists(ns_scene_at(&scenes, NS_TRAIN, 0).image));
    }
    ns_scenes_free(&scenes);
}

TEST(a_relation_to_an_absent_object_is_skipped_on_request)
{
    ns_scenes scenes = {0};
    ns_error err;
    const char *text =
        test_edit(training, "'relations': []", "'relations': [{'name': 'riding', 'object': '9'}]");
    test_json(TRAIN, test_edit(text, "'object': '10'", "'object': '9'"));
    ASSERT_REFUSED(test_load(&scenes, GQA, &err),
                   "image 1: object 11: relations[0]: object 9 is not in this image");
    ASSERT_OK(test_load(&scenes, GQA "data.skip_dangling=true", &err));
    ns_scene scene = ns_scene_at(&scenes, NS_TRAIN, 0);
    CU_ASSERT(scene.relation_count == 1 && scene.lost_count == 1);
    CU_ASSERT(test_found(&scenes, NS_FOUND_DANGLING, 2, "object 9"));
    ns_scenes_free(&scenes);
}

TEST(each_fault_in_gqa_is_reported_once)
{
    static const test_fault faults[] = {
        {"'w': 52", "'w': '52px'", TRAIN ": image 1: object 11: w is \"52px\""},
        {"'w': 52", "'w': -52", "object 11: the box has width -52"},
        {"'x': 50", "'x': 500", "image 1: is 100 x 80, but boxes lie outside"},
        {"'name': 'horse', ", "", "object 11: name is missing"},
        {"'12': {", "'12': 5, '13': {", "object 12: this is 5; expected an object"},
        {"'12': {", "'12': {'name': 'hat', " BOX "}, '12': {", "object 12: this id is given twice"},
        {"'name': 'riding', ", "", "object 10: relations[0]: name is missing"},
        {"'object': '10'", "'id': '10'", "object 11: relations[0]: object is missing"},
        {"'relations': []", "'relations': 'on'",
         "object 12: relations is \"on\"; expected an array"},
        {"'relations': []", "'relations': ['on']", "object 12: relations[0]: this is \"on\""},
        {"'objects': {}", "'question': 'Why?'", "image 2: objects is missing"},
        {"'objects': {}", "'objects': [{}]", "image 2: objects is an array; expected an object"},
        {"'width': 9", "'width': -9", "image 2: width is -9"},
        {"'2': {", "'1': {", "image 1: this image is already in"},
        {"'2': {", "'filenames_all': [], '2': {", "has GQA-200's converted annotations"},
        {training, "{}", TRAIN ": holds no images"},
    };
    ns_scenes scenes = {0};
    ns_error err;
    test_json(VAL, held_out);
    for (const test_fault *fault = faults; fault < faults + NS_COUNT(faults); fault++) {
        test_json(TRAIN, test_edit(training, fault->old, fault->replacement));
        ASSERT_REFUSED(test_load(&scenes, GQA, &err), fault->words);
        CU_ASSERT(ns_diagnostics_faults(&scenes.store->diagnostics) <= 1);
    }
    ns_scenes_free(&scenes);
}
