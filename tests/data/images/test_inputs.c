#include <sys/stat.h>

#include "data/images/inputs.h"
#include "tests/support/image_files.h"

static const ns_image_set small_grey = {0, 2, 3, 1, .features = false};

typedef struct {
    ns_config *config;
    ns_knowledge knowledge;
    ns_inputs *inputs;
    ns_input_chunk chunk;
} reading;

static void finish(reading *r)
{
    ns_inputs_free(r->inputs);
    if (r->config)
        ns_knowledge_free(&r->knowledge);
    ns_config_free(r->config);
    *r = (reading){0};
}

/* Reads the first chunk of one or two inputs. */
static ns_status start(reading *r, const char *first, const char *second, const ns_image_set *shape,
                       ns_error *err)
{
    finish(r);
    r->config = test_config(NULL);
    NS_TRY(ns_knowledge_from_config(&r->knowledge, r->config, err));
    const char *paths[] = {test_path(first), second ? test_path(second) : NULL};
    NS_TRY(ns_inputs_open(&r->inputs, paths, second ? 2 : 1, &r->knowledge,
                          &(ns_input_settings){*shape, .threads = 2}, err));
    return ns_inputs_next(r->inputs, &r->chunk, err);
}

TEST(manifests_and_folders_become_examples_and_lone_objects)
{
    test_numbered_pngs(4);
    test_text("new.csv", "image;example;digit;label\n1.png;a;?\n3.png;b\n2.png;a;;7\n");
    mkdir(test_path("more"), 0777);
    mkdir(test_path("more/sub"), 0777);
    test_flat_png("more/10.PNG", 9, 9, 10);
    test_flat_png("more/9.png", 1, 1, 9);
    test_flat_png("more/sub/1.png", 1, 1, 11);
    test_text("more/._9.png", "a resource fork");
    test_text("more/notes.txt", "not a picture");
    reading r = {0};
    ns_error err;
    ASSERT_OK(start(&r, "new.csv", "more", &small_grey, &err));
    const ns_input_chunk *chunk = &r.chunk;
    CU_ASSERT_FATAL(chunk->examples == 5);
    CU_ASSERT(memcmp(chunk->objects, (int32_t[]){2, 1, 1, 1, 1}, 20) == 0);
    CU_ASSERT(memcmp(chunk->image_of, (int32_t[]){0, 1, 2, NS_PADDING, 3}, 20) == 0);
    for (int image = 0; image < 6; image++)
        CU_ASSERT_EQUAL(test_shade(&chunk->images, image), image + (image < 3 ? 1 : 6));
    CU_ASSERT(strcmp(chunk->ids[1], "b") == 0 && strcmp(chunk->origins[1].image, "2.png") == 0);
    CU_ASSERT_STRING_EQUAL(chunk->ids[2], test_path("more/9.png"));
    CU_ASSERT(strcmp(chunk->label_cells[0], "7") == 0 && !*chunk->label_cells[1]);
    ASSERT_OK(ns_inputs_next(r.inputs, &r.chunk, &err));
    CU_ASSERT_EQUAL(chunk->examples, 0);

    test_text("list.txt", "image\n2.png\n2.png\n");
    ASSERT_OK(start(&r, "list.txt", NULL, &small_grey, &err));
    CU_ASSERT(chunk->examples == 2 && strcmp(chunk->ids[1], "2.png") == 0);
    finish(&r);
}

TEST(a_long_matrix_comes_in_chunks)
{
    enum { ROWS = 5000 };
    float *values = HOST(float, ROWS);
    for (int row = 0; row < ROWS; row++)
        values[row] = (float)row;
    test_npy("all.npy", "{'descr': '<f4', 'fortran_order': False, 'shape': (5000, 1), }", values,
             ROWS * sizeof *values);
    reading r = {0};
    ns_error err;
    ASSERT_OK(start(&r, "all.npy", NULL, &(ns_image_set){0, 1, 1, 1, .features = true}, &err));
    int64_t first = r.chunk.examples;
    ASSERT_OK(ns_inputs_next(r.inputs, &r.chunk, &err));
    CU_ASSERT_FATAL(first == 4096 && r.chunk.examples == ROWS - first);
    CU_ASSERT_EQUAL(r.chunk.origins[0].row, first);
    ASSERT_NEAR((float *)r.chunk.images.pixels, values + first, ROWS - first, 0);
    ASSERT_REFUSED(start(&r, "all.npy", NULL, &small_grey, &err),
                   "expected a PNG, JPEG, TIFF or WebP");
    finish(&r);
}

TEST(faulty_inputs_are_named)
{
    test_numbered_pngs(1);
    mkdir(test_path("empty"), 0777);
    test_text("lost.csv", "image\n0.png\nlost.png\n");
    test_text("three.csv", "example,image\na,0.png\na,0.png\na,0.png\n");
    test_text("text.png", "text");
    static const char *const cases[][2] = {{"empty", "holds nothing to read"},
                                           {"absent.png", "absent.png: No such file"},
                                           {"lost.csv", "lost.csv: row 3: "},
                                           {"three.csv", "example a has 3 rows"},
                                           {"text.png", "text.png: not a PNG"}};
    reading r = {0};
    ns_error err;
    for (int i = 0; i < NS_COUNT(cases); i++)
        ASSERT_REFUSED(start(&r, "0.png", cases[i][0], &small_grey, &err), cases[i][1]);
    finish(&r);
}
