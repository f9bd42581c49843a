/* PSG, and masks in any format. */
#include "core/file.h"
#include "tests/support/scene_files.h"

#define PSG "data.format=psg data.skip_dangling=true"
#define FAR_ID 0x030201

static const char psg[] =
    "{'data': [{'image_id': 5, 'width': 3, 'height': 2, 'file_name': 'val/5.jpg',"
    "  'pan_seg_file_name': 'masks/5.png',"
    "  'segments_info': [{'id': 197121, 'category_id': 0}, {'id': 7, 'category_id': 2, 'iscrowd': "
    "1}],"
    "  'annotations': [{'bbox': [0, 0, 2, 1], 'bbox_mode': 0, 'category_id': 0},"
    "                  {'bbox': [1, 1, 2, 1], 'bbox_mode': 1}],"
    "  'relations': [[0, 1, 1], [0, 2, 0]]},"
    " {'image_id': '6', 'width': 3, 'height': 2, 'segments_info': [], 'annotations': []}],"
    " 'test_image_ids': ['5', 99], 'predicate_classes': ['over', 'on'],"
    " 'stuff_classes': ['grass'], 'thing_classes': ['man', 'horse']}";

static const int32_t ids[] = {FAR_ID, FAR_ID, 0, 99, 7, 7};
static const int32_t expected_places[] = {0, 0, -1, -1, 1, 1};

static bool has_expected_mask(const ns_entities *entities)
{
    int32_t *places;
    ns_error err;
    bool same = test_succeeded(ns_entities_mask(entities, 3, 2, &places, &err), &err) &&
                memcmp(places, expected_places, sizeof expected_places) == 0;
    free(places);
    return same;
}

TEST(psg_reads_boxes_alone_until_its_masks_arrive)
{
    ns_scenes scenes = {0};
    ns_error err;
    test_json("psg.json", psg);
    ASSERT_OK(test_load(&scenes, PSG, &err));
    CU_ASSERT_FATAL(scenes.counts[NS_TRAIN] == 1 && scenes.counts[NS_TEST] == 1);
    CU_ASSERT_EQUAL(ns_name_number(&scenes.vocabulary.classes, "grass"), 2);
    ns_scene scene = ns_scene_at(&scenes, NS_TEST, 0);
    CU_ASSERT_FATAL(scene.annotated.count == 2 && scene.relation_count == 1);
    CU_ASSERT(test_box_is(&scene.annotated.list[0], 0, 0, 2, 1) && !scene.annotated.list[0].crowd);
    CU_ASSERT(test_box_is(&scene.annotated.list[1], 1, 1, 3, 2) && scene.annotated.list[1].crowd);
    CU_ASSERT(test_relation_is(&scene, 0, (ns_relation){0, 1, 1, 1}));
    CU_ASSERT(!scenes.has_masks && !*scene.annotated.panoptic &&
              scene.annotated.list[0].segment == 0);
    CU_ASSERT(test_found(&scenes, NS_FOUND_NO_MASKS, 1, "masks does not exist"));
    CU_ASSERT(test_found(&scenes, NS_FOUND_DANGLING, 1, "image 5: relations[1]"));
    CU_ASSERT(test_found(&scenes, NS_FOUND_UNKNOWN_IMAGE, 1, "99"));

    ASSERT_OK(ns_make_folder(test_path("coco/masks"), &err));
    test_panoptic("coco/masks/5.png", ids, 3, 2);
    ASSERT_OK(test_load(&scenes, PSG, &err));
    ASSERT_OK(ns_scenes_check_masks(&scenes, &err));
    scene = ns_scene_at(&scenes, NS_TEST, 0);
    CU_ASSERT(scenes.has_masks && has_expected_mask(&scene.annotated));
    CU_ASSERT(strstr(scene.image, "/coco/val/5.jpg") != NULL);
    ns_scenes_free(&scenes);
}

static ns_status check_masks(const char *assignments, ns_error *err)
{
    ns_scenes scenes = {0};
    CU_ASSERT(test_succeeded(test_load(&scenes, assignments, err), err));
    ns_status status = ns_scenes_check_masks(&scenes, err);
    ns_scenes_free(&scenes);
    return status;
}

TEST(masks_that_do_not_fit_their_records_are_faults)
{
    const char *settings = PSG " data.panoptic=@/elsewhere";
    ns_error err;
    test_json("psg.json", psg);
    ASSERT_OK(ns_make_folder(test_path("elsewhere/masks"), &err));
    ASSERT_REFUSED(check_masks(settings, &err), "5.png: No such file");
    test_panoptic("elsewhere/masks/5.png", ids, 2, 3);
    ASSERT_REFUSED(check_masks(settings, &err), "is 2 x 3, but its image is 3 x 2");
    test_panoptic("elsewhere/masks/5.png", (int32_t[6]){FAR_ID}, 3, 2);
    ASSERT_REFUSED(check_masks(settings, &err), "image 5: segment 7 has no pixel");
}

TEST(faulty_psg_is_refused)
{
    static const test_fault faults[] = {
        {"[0, 1, 1]", "[0, 1]", "image 5: relations[0]: expected [subject, object, predicate]"},
        {"[0, 1, 1]", "[0, 1, 2]", "the predicate is 2"},
        {"[0, 1, 1]", "[-1, 1, 1]", "the subject is -1"},
        {"'id': 7", "'id': 197121", "segments_info[1]: another segment has the id 197121"},
        {"'category_id': 2", "'category_id': 3", "the classes are 0 to 2"},
        {"0, 'category_id': 0", "0, 'category_id': 1", "but 0 in segments_info"},
        {"'bbox_mode': 1", "'bbox_mode': 4", "bbox_mode is 4"},
        {"'annotations': []", "'annotations': [{}]", "has 0 entries, but annotations has 1"},
        {"'image_id': '6'", "'image_id': '5'", "already in"},
        {"['5', 99]", "[[5]]", "test_image_ids[0]: expected an id"},
        {"'grass'", "'man'", "stuff_classes[0]"},
    };
    test_faults("psg.json", psg, PSG, faults, NS_COUNT(faults));
    static const test_fault dangling[] = {
        {", 99]", "]", "relations[1]: names segment 2"},
        {"[0, 2, 0]", "[0, 1, 0]", "no record has the image_id 99"}};
    test_faults("psg.json", psg, "data.format=psg", dangling, NS_COUNT(dangling));
}

TEST(coco_and_detections_have_masks_too)
{
    ns_scenes scenes = {0};
    ns_error err;
    test_json(
        "train.json",
        "{'images': [{'id': 1, 'width': 3, 'height': 2}], 'categories': [{'id': 1, 'name': 'a'}],"
        " 'annotations': [{'image_id': 1, 'file_name': '1.png', 'segments_info': ["
        "  {'id': 197121, 'category_id': 1, 'bbox': [0, 0, 2, 1]},"
        "  {'id': 7, 'category_id': 1, 'bbox': [1, 1, 2, 1]}]}],"
        " 'rel_categories': [{'id': 1, 'name': 'on'}], 'rel_annotations': ["
        "  {'image_id': 1, 'subject_id': 7, 'object_id': 197121, 'predicate_id': 1}]}");
    const char *found =
        "{'image_id': 1, 'category_id': 1, 'bbox': [0, 0, 2, 1], 'panoptic': 'train/1.png'";
    test_json("found.json",
              test_format("%s, 'score': 0.5, 'segment': 7} %s, 'score': 0.6, 'segment': 197121}"
                          "%s, 'score': 0.1, 'segment': 8}",
                          found, found, found));
    ASSERT_OK(ns_make_folder(test_path("train"), &err));
    test_panoptic("train/1.png", ids, 3, 2);
    ASSERT_OK(test_load(&scenes, "data.detections=@/found.json", &err));
    ASSERT_OK(ns_scenes_check_masks(&scenes, &err));
    ns_scene scene = ns_scene_at(&scenes, NS_TRAIN, 0);
    CU_ASSERT(scenes.has_masks && test_relation_is(&scene, 0, (ns_relation){1, 0, 0, 1}));
    CU_ASSERT(has_expected_mask(&scene.annotated) && has_expected_mask(&scene.detected));
    CU_ASSERT(test_found(&scenes, NS_FOUND_EMPTY_MASK, 1, "segment 8"));
    ns_scenes_free(&scenes);
}
