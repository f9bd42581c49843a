#include "tests/support/scene_files.h"

#define VG150 "data.format=vg150 data.vg150_validation=1 data.skip_dangling=true"

/* The corrupted image 1592 has no row in the HDF5 file. */
static const char sizes[] = "[{'image_id': 1, 'width': 512, 'height': 256},"
                            " {'image_id': 1592, 'width': 9, 'height': 9},"
                            " {'image_id': 3, 'width': 1024, 'height': 1024},"
                            " {'image_id': 4, 'width': 1024, 'height': 1024},"
                            " {'image_id': 5, 'width': 100, 'height': 2048}]";

static void write_json_files(void)
{
    test_json("image_data.json", sizes);
    test_json("VG-SGG-dicts.json", "{'idx_to_label': {'1': 'man', '2': 'horse'},"
                                   " 'idx_to_predicate': {'1': 'on', '2': 'near'}}");
}

TEST(what_is_no_hdf5_file_or_has_no_reader_is_refused)
{
    ns_scenes scenes = {0};
    ns_error err;
    write_json_files();
    test_json("VG-SGG.h5", "version https://git-lfs");
#ifdef NS_HAVE_HDF5
    ASSERT_REFUSED(test_load(&scenes, VG150, &err), "VG-SGG.h5: not an HDF5 file");
#else
    ASSERT_REFUSED(test_load(&scenes, VG150, &err), "built without HDF5");
#endif
    ns_scenes_free(&scenes);
}

#ifdef NS_HAVE_HDF5
#include <hdf5.h>

typedef struct {
    const char *name;
    hsize_t sizes[2]; /* a second size of 0 makes it one-dimensional */
    double values[20];
    bool real;
} table;

enum { SPLIT, LAST_BOX = 2, LABELS = 5, BOXES, ENDS, TABLES = 9 };

typedef struct {
    table tables[TABLES];
} contents;

static const contents sound = {{
    {"split", {4}, .values = {0, 0, 0, 2}},
    {"img_to_first_box", {4}, .values = {0, -1, 2, 4}},
    {"img_to_last_box", {4}, .values = {1, -1, 3, 4}},
    {"img_to_first_rel", {4}, .values = {0, -1, 1, -1}},
    {"img_to_last_rel", {4}, .values = {0, -1, 2, -1}},
    {"labels", {5, 1}, .values = {1, 2, 2, 1, 1}},
    {"boxes_1024", {5, 4}, .values = {100, 50, 41, 20, 1000, 500, 100, 100, 9, 9,
                                      4,   4,  9,  9,  6,    6,   9,   9,   2, 2}},
    {"relationships", {3, 2}, .values = {0, 1, 3, 2, 3, 0}},
    {"predicates", {3, 1}, .values = {1, 2, 1}},
}};

static ns_status load(ns_scenes *scenes, const contents *given, const char *assignments,
                      ns_error *err)
{
    hid_t file = H5Fcreate(test_path("VG-SGG.h5"), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    for (const table *t = given->tables; t < given->tables + TABLES; t++) {
        hid_t space = H5Screate_simple(t->sizes[1] ? 2 : 1, t->sizes, NULL);
        hid_t set = H5Dcreate2(file, t->name, t->real ? H5T_IEEE_F32LE : H5T_STD_I64LE, space,
                               H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
        H5Dwrite(set, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, t->values);
        H5Dclose(set);
        H5Sclose(space);
    }
    H5Fclose(file);
    return test_load(scenes, assignments, err);
}

TEST(vg150_scales_boxes_and_keeps_rows_aligned)
{
    ns_scenes scenes = {0};
    ns_error err;
    write_json_files();
    ASSERT_OK(load(&scenes, &sound, VG150, &err));
    CU_ASSERT_FATAL(scenes.counts[NS_TRAIN] == 2 && scenes.counts[NS_VALIDATION] == 1 &&
                    scenes.counts[NS_TEST] == 1);
    ns_scene scene = ns_scene_at(&scenes, NS_VALIDATION, 0);
    CU_ASSERT_FATAL(strcmp(scene.id, "1") == 0 && scene.annotated.count == 2);
    CU_ASSERT(test_box_is(&scene.annotated.list[0], 39.5f, 20, 60, 30));
    CU_ASSERT(test_box_is(&scene.annotated.list[1], 475, 225, 511, 255));
    CU_ASSERT_EQUAL(ns_scene_at(&scenes, NS_TRAIN, 0).annotated.count, 0);
    scene = ns_scene_at(&scenes, NS_TRAIN, 1);
    CU_ASSERT(strcmp(scene.id, "4") == 0 && scene.annotated.list[0].category == 1);
    CU_ASSERT(scene.relation_count == 1 && test_relation_is(&scene, 0, (ns_relation){1, 0, 1, 1}));
    CU_ASSERT(test_box_is(ns_scene_at(&scenes, NS_TEST, 0).annotated.list, 16, 16, 20, 20));
    CU_ASSERT(test_found(&scenes, NS_FOUND_DANGLING, 1, "image 4: relationships[2]"));
    CU_ASSERT(test_found(&scenes, NS_FOUND_CLIPPED, 1, "image 1: horse"));
    ns_scenes_free(&scenes);
}

TEST(other_data_in_vg150s_layout_may_have_real_boxes_any_ids_and_few_images)
{
    ns_scenes scenes = {0};
    ns_error err;
    write_json_files();
    test_json("image_data.json",
              test_edit(sizes, "{'image_id': 3, 'width': 1024, 'height': 1024},", ""));
    contents real = sound;
    real.tables[BOXES].real = true;
    real.tables[BOXES].values[0] = 100.25;
    ASSERT_OK(load(&scenes, &real, "data.format=vg150 data.skip_dangling=true", &err));
    CU_ASSERT_FATAL(scenes.counts[NS_TRAIN] == 3);
    CU_ASSERT_STRING_EQUAL(ns_scene_at(&scenes, NS_TRAIN, 1).id, "1592");
    CU_ASSERT(
        test_box_is(ns_scene_at(&scenes, NS_TRAIN, 0).annotated.list, 39.875f, 20, 60.375f, 30));
    ns_scenes_free(&scenes);
}

TEST(faulty_vg150_is_refused)
{
    static const struct {
        int table, at, value;
        const char *words;
    } faults[] = {{SPLIT, 0, 3, "split is 3"},
                  {LAST_BOX, 3, 5, "are 4 and 5, but labels has 5 rows"},
                  {LAST_BOX, 0, 4, "images share rows"},
                  {LABELS, 2, 0, "image 4: labels[2]: is 0"},
                  {BOXES, 2, -40, "the box has width -20"}};
    ns_scenes scenes = {0};
    ns_error err;
    write_json_files();
    contents changed;
    for (int i = 0; i < NS_COUNT(faults); i++) {
        changed = sound;
        changed.tables[faults[i].table].values[faults[i].at] = faults[i].value;
        ASSERT_REFUSED(load(&scenes, &changed, VG150, &err), faults[i].words);
    }
    changed = sound;
    changed.tables[ENDS].sizes[1] = 3;
    ASSERT_REFUSED(load(&scenes, &changed, VG150, &err), "relationships is 3 x 3; expected 3 x 2");
    changed.tables[ENDS].name = "other";
    ASSERT_REFUSED(load(&scenes, &changed, VG150, &err), "relationships is missing");
    ASSERT_REFUSED(load(&scenes, &sound, VG150 " data.vg150_validation=2", &err),
                   "2 would leave none of the 2");
    ASSERT_REFUSED(load(&scenes, &sound, "data.format=vg150", &err), "boxes 3 and 0 are not both");
    changed = sound;
    changed.tables[LABELS].real = true;
    changed.tables[LABELS].values[1] = 1.5;
    ASSERT_REFUSED(load(&scenes, &changed, VG150, &err), "labels[1] is 1.5; expected a whole");
    changed = sound;
    changed.tables[BOXES].real = true;
    for (int i = 0; i < 20; i++)
        changed.tables[BOXES].values[i] /= 1024;
    ASSERT_REFUSED(load(&scenes, &changed, VG150, &err), "boxes are fractions");
    ns_scenes_free(&scenes);
    static const test_fault in_sizes[] = {{"1592", "2", "has 4 images, but"},
                                          {", 'width': 512, 'height': 256", "", "need a width"}};
    test_faults("image_data.json", sizes, VG150, in_sizes, NS_COUNT(in_sizes));
}
#endif
