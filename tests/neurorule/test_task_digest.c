#include "core/file.h"
#include "tests/support/image_files.h"
#include "tests/support/scene_sets.h"

#define VISION "vision.model=mask2former "

static ns_data_digest digest_of(const char *assignments)
{
    ns_neurorule_task task = {0};
    ns_error err;
    ASSERT_OK(test_load_neurorule_task(&task, assignments, &err));
    ns_data_digest digest = ns_neurorule_task_digest(&task);
    for (ns_split_id id = NS_TRAIN; id <= NS_TEST; id++) {
        uint64_t *own = digest.contents[id];
        digest.contents[id] = memcpy(HOST(uint64_t, digest.counts[id] + 1), own,
                                     (size_t)digest.counts[id] * sizeof *own);
        free(own);
    }
    test_neurorule_task_free(&task);
    return digest;
}

static bool same_splits(ns_data_digest a, ns_data_digest b)
{
    return memcmp(a.splits, b.splits, sizeof a.splits) == 0 && a.splits[NS_TEST] != 0;
}

TEST(splits_are_known_whatever_the_limits_and_scenes_whatever_their_ids)
{
    const char *text = test_write_scenes("train.json", (test_scene_set){30, .entities = 6});
    test_json("found.json", "{'image_id': 1, 'category': 'a', 'bbox': [1, 1, 9, 9], 'score': 1}");
    ns_data_digest usual = digest_of(""), limited = digest_of("data.max_entities=3");
    ns_data_digest detected = digest_of("task=sgdet data.detections=@/found.json");
    CU_ASSERT(same_splits(usual, limited) && same_splits(usual, detected));
    CU_ASSERT(usual.training != limited.training && usual.truth != detected.truth);
    test_json("train.json", test_edit(text, "'predicate_id': 1", "'predicate_id': 0"));
    CU_ASSERT(!same_splits(usual, digest_of("")));

    test_write_scenes("train.json", (test_scene_set){30, 500, .entities = 6});
    ns_data_digest renumbered = digest_of("");
    int known = 0;
    for (int64_t i = 0; i < renumbered.counts[NS_TEST]; i++) {
        for (ns_split_id id = NS_TRAIN; id <= NS_TEST; id++) {
            for (int64_t k = 0; k < usual.counts[id]; k++)
                known += usual.contents[id][k] == renumbered.contents[NS_TEST][i];
        }
    }
    CU_ASSERT(known > 0 && known == renumbered.counts[NS_TEST]);
}

TEST(rules_names_images_and_weights_are_part_of_the_digest)
{
    ns_error err;
    test_write_scenes("train.json", (test_scene_set){6, .files = "%d.png"});
    test_write_scenes("test.json", (test_scene_set){2, 6, 6, .files = "%d.png"});
    for (int i = 0; i < 8; i++)
        test_noise_png(test_format("%d.png", i), i, 8, 1);
    ASSERT_OK(ns_make_folder(test_path("weights"), &err));
    const char *names = "{'classes': {'a': [1, 0], 'b': [0, 1], 'c': [1, 1]},"
                        " 'predicates': {'p': [1, 0], 'q': [0, 1]}}";
    const char *files[][3] = {{"rules.txt", "p(x, y) <- q(x, y)", "p(x, y) <- q(y, x)"},
                              {"names.json", names, test_edit(names, "[1, 1]", "[1, 2]")},
                              {"split.txt", "class: b", "class: c"}};
    for (int i = 0; i < NS_COUNT(files); i++)
        test_json(files[i][0], files[i][1]);
    const char *all = VISION "rules.file=@/rules.txt open.embeddings=@/names.json "
                             "open.split=@/split.txt vision.weights=@/weights";
    uint64_t last = digest_of(all).training;
    CU_ASSERT_EQUAL(digest_of(all).training, last);
    for (int i = 0; i < NS_COUNT(files); i++) {
        test_json(files[i][0], files[i][2]);
        uint64_t now = digest_of(all).training;
        CU_ASSERT_NOT_EQUAL(now, last);
        last = now;
    }
    test_text("weights/model.safetensors", "one");
    uint64_t weights = digest_of(all).weights;
    test_text("weights/model.safetensors", "two");
    CU_ASSERT_NOT_EQUAL(digest_of(all).weights, weights);
    ns_data_digest before = digest_of(VISION), old = digest_of(VISION "defaults=1");
    test_noise_png("7.png", 70, 8, 1);
    CU_ASSERT(digest_of(VISION).training == before.training &&
              digest_of(VISION).truth != before.truth);
    test_noise_png("1.png", 10, 8, 1);
    CU_ASSERT_NOT_EQUAL(digest_of(VISION).training, before.training);
    CU_ASSERT_EQUAL(digest_of(VISION "defaults=1").training, old.training);
}
