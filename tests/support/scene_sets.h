/* Seeded scene sets in the coco format, with whole tasks of them. */
#ifndef NS_TESTS_SCENE_SETS_H
#define NS_TESTS_SCENE_SETS_H

#include "neurorule/task.h"
#include "tests/support/scene_files.h"

/* Image i has the id first_id + i and has the content k = first + i % distinct, whose boxes follow
 * from k. Entity e has class e % 3, and relation e % 2 from entity 0. Zeros mean the usual. */
typedef struct {
    int images, first_id, first;
    int distinct;      /* as many as images */
    int entities;      /* 3 */
    bool one_layout;   /* all images have the same boxes */
    bool own_layouts;  /* the boxes follow from the id instead */
    bool own_files;    /* and so does the file */
    const char *files; /* a format for the file's number, such as "%d.png"; none */
    float scale;       /* of the boxes, which fit 64 x 64 at 1 */
    const char *size;  /* the members that record 64 x 64 */
} test_scene_set;

/* Returns the text, with ' for ". */
const char *test_write_scenes(const char *name, test_scene_set set);

/* A grey PNG of noise, which follows from the seed. */
void test_noise_png(const char *name, int seed, int side, int channels);

/* Assignments for the smallest model with vision. */
#define TEST_EXTRACTOR                                                                          \
    "vision={model=\"mask2former\";size=[32];swin={width=8;depths=[1,1,1,1];heads=[1,1,1,1];};" \
    "width=32;heads=1;queries=5;pixel_layers=1;pixel_mlp=8;query_layers=1;query_mlp=8;} "

/* A small model's settings on the test's folder, with the usual shares. Assignments are as for
 * test_scene_config. Frees *task, which starts from {0}, and loads it anew. */
ns_status test_load_neurorule_task(ns_neurorule_task *task, const char *assignments, ns_error *err);
void test_neurorule_task_free(ns_neurorule_task *task);

/* Free the model on failure too. */
ns_status test_load_model(ns_scene_model *model, const ns_neurorule_task *task, const char *path,
                          ns_error *err);

/* How many of the kind were dropped from that split. */
int64_t test_dropped(const ns_neurorule_task *task, ns_split_id split, ns_diagnostic kind);

#endif
