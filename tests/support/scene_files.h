/* Scene data sets that a test writes into its own folder. */
#ifndef NS_TESTS_SCENE_FILES_H
#define NS_TESTS_SCENE_FILES_H

#include "data/scenes/scenes.h"
#include "data/scenes/store.h"
#include "tests/support/test.h"

/* A small data set in the coco format, with ' for ". Image 1 is 100 x 80 with a man (id 10), a
 * horse (11) and a hat (12), rides(man, horse) and wears(man, hat). Image 2 has one man, and
 * image 3 nothing. */
extern const char test_coco[];

/* Text that lasts until the test ends. */
const char *test_format(const char *format, ...) NS_PRINTF(1);

/* The text with its first `old`, which must be there, replaced. */
const char *test_edit(const char *text, const char *old, const char *replacement);

/* Writes the text with " for each ', and returns the path. */
const char *test_json(const char *name, const char *text);

/* A .npy file of version 1 with this dict as its header. */
const char *test_npy(const char *name, const char *header, const void *data, size_t size);

/* An RGB PNG of ids[height][width]. */
const char *test_panoptic(const char *name, const int32_t *ids, int width, int height);

/* Assignments are separated by spaces, and @ is the test's folder. Unless they say otherwise, the
 * data lies there, the cache in @/cache, and no split is carved. */
ns_config *test_scene_config(const char *assignments);

/* Frees *scenes, which starts from {0}, and loads it anew on one rank. */
ns_status test_load(ns_scenes *scenes, const char *assignments, ns_error *err);

/* Whether there are so many findings of that kind, and the first has these words. */
bool test_found(const ns_scenes *scenes, ns_diagnostic kind, int64_t count, const char *words);

bool test_box_is(const ns_entity *entity, float x1, float y1, float x2, float y2);
bool test_relation_is(const ns_scene *scene, int index, ns_relation expected);

/* A change to a file, and words of the message that refuses it. */
typedef struct {
    const char *old, *replacement, *words;
} test_fault;

/* Makes each change alone, and asserts its refusal. Leaves the file as `text`. */
void test_faults(const char *name, const char *text, const char *assignments,
                 const test_fault *faults, int count);

#endif
