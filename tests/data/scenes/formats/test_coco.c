/* The coco format, and through it what all formats share: repairs, limits, splits and the report.
 */
#include <sys/stat.h>

#include "core/text.h"
#include "data/scenes/load.h"
#include "neurorule/output/data_report.h"
#include "tests/support/scene_files.h"

#define LAST_RELATION "'object_id': 11, 'predicate_id': 1}"

static const char *with_relations(const char *more)
{
    return test_edit(test_coco, LAST_RELATION, test_format(LAST_RELATION ", %s", more));
}

TEST(coco_gives_entities_and_sorted_relations)
{
    ns_scenes scenes = {0};
    ns_error err;
    test_json("train.json", test_coco);
    ASSERT_OK(test_load(&scenes, "", &err));
    const ns_scene_vocabulary *vocabulary = &scenes.vocabulary;
    CU_ASSERT(vocabulary->classes.count == 3 && vocabulary->predicates.count == 2);
    CU_ASSERT_EQUAL(ns_name_number(&vocabulary->classes, "horse"), 1);
    CU_ASSERT_EQUAL(ns_name_number(&vocabulary->classes, "rides"), -1);
    CU_ASSERT_STRING_EQUAL(vocabulary->class_ids.names[1], "3");
    CU_ASSERT_FATAL(scenes.counts[NS_TRAIN] == 3 && scenes.counts[NS_TEST] == 0);
    CU_ASSERT(!scenes.has_masks && !scenes.has_detections && scenes.feature_size == 0);

    ns_scene scene = ns_scene_at(&scenes, NS_TRAIN, 0);
    CU_ASSERT_STRING_EQUAL(scene.id, "1");
    CU_ASSERT_STRING_EQUAL(basename(scene.image), "a.jpg");
    CU_ASSERT_FATAL(scene.width == 100 && scene.height == 80 && scene.annotated.count == 3);
    CU_ASSERT(test_box_is(&scene.annotated.list[1], 5, 30, 65, 75));
    CU_ASSERT(scene.annotated.list[2].category == 2 && scene.annotated.list[2].score == 1);
    CU_ASSERT(test_relation_is(&scene, 0, (ns_relation){0, 1, 0, 1}));
    CU_ASSERT(test_relation_is(&scene, 1, (ns_relation){0, 2, 1, 1}));
    CU_ASSERT(scene.relation_count == 2 && scene.detected.count == 0 && !scene.evidence);

    for (int i = 1; i < 3; i++) {
        scene = ns_scene_at(&scenes, NS_TRAIN, i);
        CU_ASSERT(scene.annotated.count == 2 - i && scene.relation_count == 0 && !*scene.image);
    }
    for (int kind = 0; kind < NS_DIAGNOSTIC_KINDS; kind++)
        CU_ASSERT(test_found(&scenes, kind, 0, ""));
    ns_scenes_free(&scenes);
}

TEST(other_spellings_of_a_file_give_the_same_scenes)
{
    ns_scenes scenes = {0};
    ns_error err;
    test_json("train.json", test_coco);
    ASSERT_OK(test_load(&scenes, "", &err));
    uint64_t clean = scenes.fingerprint;
    const char *same[][2] = {{"{", "\xef\xbb\xbf\r\n{'info': {'images': 3},\r\n"},
                             {"'id': 1,", "'id': '1',"},
                             {"'subject_id': 10", "'subject_id': 10.0"},
                             {"[10, 5,", "[1e1, 5.00,"},
                             {"[10, 5,", "['10', ' 5.0',"},
                             {"'width': 100", "'width': '100'"},
                             {"'category_id': 9", "'category_id': '9'"},
                             {"'id': 20,", "'id': 20, 'iscrowd': '0',"},
                             {"'man'", "'m\\u0061n'"},
                             {"'id': 20,", "'iscrowd': false, 'features': null,"},
                             {"'a.jpg'", "'elsewhere.png'"}};
    for (int i = 0; i < NS_COUNT(same); i++) {
        const char *path =
            test_json(test_format("%d.json", i), test_edit(test_coco, same[i][0], same[i][1]));
        ASSERT_OK(test_load(&scenes, test_format("data.train=%s", path), &err));
        CU_ASSERT_EQUAL(scenes.fingerprint, clean);
    }
    const char *other[][2] = {
        {"[10, 5,", "[11, 5,"}, {"'hat'", "'cap'"}, {"'predicate_id': 2", "'predicate_id': 1"}};
    for (int i = 0; i < NS_COUNT(other); i++) {
        const char *path = test_json(test_format("other%d.json", i),
                                     test_edit(test_coco, other[i][0], other[i][1]));
        ASSERT_OK(test_load(&scenes, test_format("data.train=%s", path), &err));
        CU_ASSERT_NOT_EQUAL(scenes.fingerprint, clean);
    }
    ns_scenes_free(&scenes);
}

TEST(coco_faults_name_file_image_and_field)
{
    static const test_fault faults[] = {
        {"[5, 30, 60, 45]", "[5, 30, 60]",
         "train.json: image 1: annotations[2]: bbox has 3 values"},
        {"[5, 30, 60, 45]", "[5, 30, -60, 45]", "the box has width -60"},
        {"[5, 30, 60, 45]", "[5, '3,5', 60, 45]", "a value of bbox is \"3,5\""},
        {"[5, 30, 60, 45]", "[5, '0x1e', 60, 45]", "a value of bbox is \"0x1e\""},
        {"[5, 30, 60, 45]", "[5, '', 60, 45]", "a value of bbox is \"\""},
        {"'subject_id': 10", "'subject_id': 20",
         "subject_id 20 is no annotation of this image; data.skip_dangling"},
        {"'image_id': 2", "'image_id': 4", "image 4: annotations[1]: it is not among the images"},
        {"{'image_id': 1, 'subject_id'", "{'image_id': 4, 'subject_id'",
         "image 4: rel_annotations[0]"},
        {"[5, 30, 60, 45]", "[5, 1e99, 60, 45]", "at most 1e9"},
        {"[5, 30, 60, 45]", "[5, NaN, 60, 45]",
         "train.json:5:74: not valid JSON at `NaN, 60, 45]},`"},
        {"'bbox': [1, 2, 3, 4]", "'box': 0", "image 2: annotations[1]: bbox is missing"},
        {"'category_id': 9", "'category_id': 8", "category_id 8 is not among the categories"},
        {"'predicate_id': 2", "'predicate_id': 0", "rel_annotations[0]: predicate_id 0 is not"},
        {"'subject_id': 10", "'subject_id': []", "subject_id is an array; expected an id"},
        {"'id': 12", "'id': 11", "another entity of this image has the id 11"},
        {"'id': 20,", "'iscrowd': 2,", "iscrowd is 2"},
        {"'id': 3, 'width'", "'id': 2, 'width'", "images[2]: this image is already in"},
        {"'width': 100", "'width': 0", "width is 0"},
        {", 'height': 80", "", "height is missing"},
        {"'a.jpg'", "7", "file_name is 7; expected a string"},
        {"{'id': 3, 'width': 9, 'height': 9}", "3", "images[2]: this is 3; expected an object"},
        {"'hat'", "'man'", "the name \"man\" is given twice"},
        {"'hat'", "''", "expected a name"},
        {"'id': 9, 'name'", "'id': 3, 'name'", "the id 3 is given twice"},
        {"'rel_categories'", "'predicates'", "\"rel_categories\" is missing"},
        {"'images': [", "'images': 0, 'x': [", "\"images\" is a number"},
        {"'wears'}]}", "'wears'}]", "cut off"},
    };
    test_faults("train.json", test_coco, "", faults, NS_COUNT(faults));
}

static const char *printed(const ns_scenes *scenes)
{
    ns_text_builder builder;
    ns_print_scenes(ns_text_begin(&builder), scenes);
    char *text = ns_text_end(&builder);
    const char *kept = test_format("%s", text);
    free(text);
    return kept;
}

static const char *as_json(const ns_scenes *scenes)
{
    ns_json *json = ns_json_new(false);
    ns_scenes_to_json(json, scenes);
    char *text = ns_json_finish(json);
    const char *kept = test_format("%s", text);
    free(text);
    return kept;
}

TEST(a_failed_load_lists_all_faults_and_repairs)
{
    ns_scenes scenes = {0};
    ns_error err;
    const char *text = test_edit(test_coco, "[1, 2, 3, 4]", "[1, 2, -3, 4]");
    text = test_edit(text, "'category_id': 9", "'category_id': 8");
    test_json("train.json", test_edit(text, "[10, 5, 20, 40]", "[10, 5, 200, 40]"));
    ASSERT_REFUSED(test_load(&scenes, "", &err), "width -3 and height 4 (the first of 2 faults");
    CU_ASSERT_EQUAL(ns_scenes_faults(&scenes), 2);
    const char *words[] = {"width -3", "category_id 8", "man from (10, 5) to (210, 45)"};
    for (int i = 0; i < NS_COUNT(words); i++)
        CU_ASSERT(strstr(printed(&scenes), words[i]) && strstr(as_json(&scenes), words[i]));
    CU_ASSERT(!strstr(as_json(&scenes), "splits"));
    ns_scenes_free(&scenes);
}

TEST(what_is_dropped_or_repaired_is_counted_also_from_the_cache)
{
    ns_scenes scenes = {0};
    ns_error err;
    const char *text =
        with_relations("{'image_id': 1, 'subject_id': 10, 'object_id': 11, 'predicate_id': 1},"
                       "{'image_id': 1, 'subject_id': 12, 'object_id': 12, 'predicate_id': 1},"
                       "{'image_id': 1, 'subject_id': 10, 'object_id': 20, 'predicate_id': 1},"
                       "{'image_id': 4, 'subject_id': 10, 'object_id': 11, 'predicate_id': 1}");
    text = test_edit(text, "[5, 30, 60, 45]", "[-5, 30, 60, 55]");
    text = test_edit(text, "[12, 0, 10, 8]", "[0.1, 0.2, 0.3, 0.4]");
    test_json("train.json", test_edit(text, ", 'width': 50, 'height': 50", ""));
    for (int load = 0; load < 2; load++) {
        ASSERT_OK(test_load(&scenes, "data.skip_dangling=true data.misscaled_boxes=keep", &err));
        CU_ASSERT(test_found(&scenes, NS_FOUND_REPEAT, 1, "image 1: rides(man, horse)"));
        CU_ASSERT(test_found(&scenes, NS_FOUND_SELF_RELATION, 1, "rides(hat, hat)"));
        CU_ASSERT(test_found(&scenes, NS_FOUND_DANGLING, 1, "object_id 20"));
        CU_ASSERT(test_found(&scenes, NS_FOUND_UNKNOWN_IMAGE, 1, "image 4"));
        CU_ASSERT(test_found(&scenes, NS_FOUND_CLIPPED, 1, "horse"));
        CU_ASSERT(test_found(&scenes, NS_FOUND_TINY_BOX, 1, "hat"));
        CU_ASSERT(test_found(&scenes, NS_FOUND_NO_SIZE, 1, "image 2"));
    }
    ns_scene scene = ns_scene_at(&scenes, NS_TRAIN, 0);
    CU_ASSERT(test_box_is(&scene.annotated.list[1], 0, 30, 55, 80));
    CU_ASSERT(test_relation_is(&scene, 0, (ns_relation){0, 1, 0, 2}));
    CU_ASSERT(test_relation_is(&scene, 2, (ns_relation){2, 2, 0, 1}));
    scene = ns_scene_at(&scenes, NS_TRAIN, 1);
    CU_ASSERT(scene.width == 4 && scene.height == 6);
    CU_ASSERT(strstr(printed(&scenes), "3 classes, 2 predicates") != NULL);
    CU_ASSERT(strstr(as_json(&scenes),
                     "\"train\":{\"images\":3,\"images_without_relations\":2,"
                     "\"entities\":4,\"relations\":3,\"relations_with_repeats\":4") != NULL);
    ns_scenes_free(&scenes);
}

TEST(past_the_limit_the_entities_with_most_relations_stay)
{
    ns_scenes scenes = {0};
    ns_error err;
    test_json(
        "train.json",
        with_relations("{'image_id': 1, 'subject_id': 12, 'object_id': 10, 'predicate_id': 1}"));
    ASSERT_OK(test_load(&scenes, "data.max_entities=2", &err));
    ns_scene scene = ns_scene_at(&scenes, NS_TRAIN, 0);
    CU_ASSERT(scene.annotated.count == 2 && scene.annotated.list[1].category == 2);
    CU_ASSERT(test_relation_is(&scene, 0, (ns_relation){0, 1, 1, 1}));
    CU_ASSERT(test_relation_is(&scene, 1, (ns_relation){1, 0, 0, 1}));
    CU_ASSERT(test_found(&scenes, NS_FOUND_SURPLUS_ENTITY, 1, "horse"));
    CU_ASSERT(test_found(&scenes, NS_FOUND_DROPPED_ENDPOINT, 1, "rides(man, horse)"));
    CU_ASSERT_FATAL(scene.cut_count == 1 && scene.lost_count == 1);
    CU_ASSERT(test_box_is(&scene.annotated.list[2], 5, 30, 65, 75));
    CU_ASSERT(scene.relations[2].subject == 0 && scene.relations[2].object == 2);
    ns_scenes_free(&scenes);
}

TEST(splits_may_number_names_and_images_in_their_own_ways)
{
    ns_scenes scenes = {0};
    ns_error err;
    test_json("train.json", test_coco);
    test_json("val.json",
              "{'images': [{'id': 8, 'width': 9, 'height': 9}],"
              " 'annotations': [{'image_id': 8, 'category_id': 9, 'bbox': [0, 0, 5, 5]}]}");
    test_json("test.json",
              "{'images': [{'id': 1, 'width': 9, 'height': 9}],"
              " 'categories': [{'id': 7, 'name': 'horse'}, {'id': 1, 'name': 'dog'}],"
              " 'annotations': [{'image_id': 1, 'category_id': 7, 'bbox': [0, 0, 5, 5]}]}");
    ASSERT_OK(test_load(&scenes, "data.validation_share=0.9 data.test_share=0.9", &err));
    CU_ASSERT_FATAL(scenes.counts[NS_TRAIN] == 3 && scenes.counts[NS_VALIDATION] == 1 &&
                    scenes.counts[NS_TEST] == 1);
    CU_ASSERT_EQUAL(ns_name_number(&scenes.vocabulary.classes, "dog"), 3);
    CU_ASSERT_EQUAL(ns_scene_at(&scenes, NS_VALIDATION, 0).annotated.list[0].category, 2);
    CU_ASSERT_EQUAL(ns_scene_at(&scenes, NS_TEST, 0).annotated.list[0].category, 1);
    CU_ASSERT_STRING_EQUAL(ns_scene_at(&scenes, NS_TEST, 0).id, "test/1");
    CU_ASSERT(test_found(&scenes, NS_FOUND_NEW_NAME, 1, "test.json: categories[1]: \"dog\""));
    CU_ASSERT(test_found(&scenes, NS_FOUND_SHARED_ID, 1, "now test/1"));
    const char *other = "{'images': [], 'categories': [{'id': 1, 'name': 'Horse '}]}";
    ASSERT_REFUSED(
        test_load(&scenes, test_format("data.test=%s", test_json("other.json", other)), &err),
        "\"Horse \" is spelt \"horse\" in the training file");

    const char *detection = "{'image_id': 1, 'category_id': 7, 'bbox': [0, 0, 5, 5], 'score': 1}";
    test_json("vague.json", detection);
    ASSERT_REFUSED(test_load(&scenes, "data.detections=@/vague.json", &err), "like \"train/1\"");
    test_json("both.json", test_format("%s %s", test_edit(detection, "1,", "'train/1',"),
                                       test_edit(detection, "1,", "'test/1',")));
    ASSERT_OK(test_load(&scenes, "data.detections=@/both.json", &err));
    CU_ASSERT_EQUAL(ns_scene_at(&scenes, NS_TRAIN, 0).detected.count, 1);
    CU_ASSERT_EQUAL(ns_scene_at(&scenes, NS_TEST, 0).detected.count, 1);
    ns_scenes_free(&scenes);
}

/* Images first, first + step, ... and so many predicates. */
static void write_bare(const char *name, int images, int first, int step, int predicates)
{
    FILE *file = fopen(test_path(name), "w");
    fputs("{\"annotations\": [], \"categories\": [{\"id\": 0, \"name\": \"a\"}], \"images\": [",
          file);
    for (int i = 0; i < images; i++)
        fprintf(file, "%s{\"id\": %d}", i ? "," : "", first + i * step);
    fputs("], \"rel_categories\": [", file);
    for (int i = 0; i < predicates; i++)
        fprintf(file, "%s{\"id\": %d, \"name\": \"p%d\"}", i ? "," : "", i, i);
    fputs("]}", file);
    fclose(file);
}

TEST(an_image_keeps_its_carved_split_whatever_the_seed_and_the_others)
{
    ns_scenes scenes = {0};
    ns_error err;
    const char *shares = "data.validation_share=0.1 data.test_share=0.2";
    int splits[2000];
    write_bare("train.json", NS_COUNT(splits), 0, 1, 1);
    ASSERT_OK(test_load(&scenes, shares, &err));
    CU_ASSERT(labs(scenes.counts[NS_TEST] - 400) < 60 &&
              labs(scenes.counts[NS_VALIDATION] - 160) < 40);
    for (int split = 0; split < NS_SCENE_SPLITS; split++) {
        for (int i = 0; i < scenes.counts[split]; i++)
            splits[strtol(ns_scene_at(&scenes, split, i).id, NULL, 10)] = split;
    }
    CU_ASSERT(test_found(&scenes, NS_FOUND_NO_SIZE, 2000, "image 0"));
    CU_ASSERT(strstr(printed(&scenes), "and 1997 more") != NULL);
    write_bare("train.json", 500, 1999, -3, 1);
    ASSERT_OK(test_load(&scenes, test_format("%s seed=2", shares), &err));
    for (int split = 0; split < NS_SCENE_SPLITS; split++) {
        for (int i = 0; i < scenes.counts[split]; i++)
            CU_ASSERT_EQUAL(splits[strtol(ns_scene_at(&scenes, split, i).id, NULL, 10)], split);
    }
    ns_scenes_free(&scenes);
}

TEST(data_with_nothing_to_train_on_or_too_many_names_is_refused)
{
    ns_scenes scenes = {0};
    ns_error err;
    write_bare("train.json", 0, 0, 1, 1);
    ASSERT_REFUSED(test_load(&scenes, "", &err), "train.json: holds no images");
    write_bare("train.json", 1, 0, 1, 0);
    ASSERT_REFUSED(test_load(&scenes, "", &err), "has no predicates");
    write_bare("train.json", 1, 0, 1, NS_MAX_PREDICATES + 1);
    ASSERT_REFUSED(test_load(&scenes, "", &err), "more than the limit of 1000 predicates");
    write_bare("train.json", 1, 0, 1, NS_MAX_PREDICATES);
    ASSERT_OK(test_load(&scenes, "", &err));
    ASSERT_REFUSED(test_load(&scenes, "data.validation_share=0.9 data.test_share=0.9", &err),
                   "no image is left for training");
    ns_scenes_free(&scenes);
}

TEST(a_wrong_path_is_blamed_on_its_key)
{
    ns_scenes scenes = {0};
    ns_error err;
    ASSERT_REFUSED(test_load(&scenes, "", &err), "has no train.json or");
    test_json("train.json", test_coco);
    mkfifo(test_path("pipe"), 0600);
    const char *cases[][2] = {
        {"data.dir=", "give the folder of train.json"},
        {"data.dir=@/absent", "absent: No such file"},
        {"data.dir=@/train.json", "is a file; expected a folder"},
        {"data.panoptic=@/absent", "data.panoptic: "},
        {"data.test=@/absent", "data.test: "},
        {"data.test=@/pipe", "not a folder or a pipe"},
        {"data.classes=@/train.json", "data.classes: the format coco reads no such file"},
        {"data.features=@/train.json", "belong to data.detections"},
        {"data.region_features=@/train.json", "belong to data.regions"},
        {"data.format=planted data.detections=@/train.json", "planted reads no such file"},
        {"data.cache=@/train.json/cache", "name a folder that you can write to"}};
    for (int i = 0; i < NS_COUNT(cases); i++)
        ASSERT_REFUSED(test_load(&scenes, cases[i][0], &err), cases[i][1]);
    ns_scenes_free(&scenes);
}

TEST(any_value_of_any_type_anywhere_is_read_or_refused)
{
    const char *values[] = {"null", "-1", "'x'", "[]", "{}", "[[1]]", "true"};
    ns_scenes scenes = {0};
    ns_error err;
    test_json("train.json", test_coco);
    ASSERT_OK(test_load(&scenes, "", &err));
    ns_config *config = test_scene_config("");
    int refused = 0;
    for (const char *at = test_coco; (at = strchr(at + 1, ':')) != NULL;) {
        /* The old value moves to a member that nothing reads. */
        const char *path =
            test_json("new.json", test_format("%.*s: %s, 'old'%s", (int)(at - test_coco), test_coco,
                                              values[test_between(0, NS_COUNT(values) - 1)], at));
        ns_scenes read;
        ns_status status = ns_scenes_read_new(&read, path, NULL, &scenes.vocabulary, config, &err);
        CU_ASSERT(status == NS_OK || test_refused(status, &err, "new.json"));
        refused += status != NS_OK;
        ns_scenes_free(&read);
    }
    CU_ASSERT(refused > 20);
    ns_config_free(config);
    ns_scenes_free(&scenes);
}
