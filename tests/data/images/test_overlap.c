/* Copies, bad images and 16-bit levels, as whole data sets meet them. */
#include <png.h>
#include <unistd.h>

#include "core/text.h"
#include "data/content.h"
#include "data/images/inputs.h"
#include "tests/support/image_files.h"

#define OWN_SPLITS "data.validation= data.test_share=0.2 "

/* The file `name`.png shows image number `which`, in grey or as RGB. */
static void write_image(int name, int which, int channels)
{
    uint8_t pixels[4 * 3];
    for (int at = 0; at < 4 * channels; at++)
        pixels[at] = (uint8_t[]){(uint8_t)which, (uint8_t)(which >> 8), 7, 9}[at / channels];
    test_png(test_format("%d.png", name), pixels, 2, 2, channels);
}

/* Example e shows the files first + 2e and first + 2e + 1. */
static void write_manifest(const char *name, int first, int examples)
{
    ns_text_builder text;
    fputs("example,image,label\n", ns_text_begin(&text));
    for (int at = 0; at < 2 * examples; at++)
        fprintf(text.stream, "%d,%d.png,1\n", at / 2, first + at);
    test_text(name, ns_text_end(&text));
    free(text.text);
}

/* By the decoded pixels, and not by the hashes under test. */
static int64_t shared_images(const ns_dataset *dataset, ns_split_id a, ns_split_id b)
{
    const ns_image_set *one = &dataset->splits[a].images, *other = &dataset->splits[b].images;
    size_t bytes = ns_bytes_per_image(one);
    int64_t shared = 0;
    for (int64_t at = 0; at < one->count * other->count; at++)
        shared += memcmp(one->pixels + at / other->count * bytes,
                         other->pixels + at % other->count * bytes, bytes) == 0;
    return shared;
}

TEST(copies_under_other_names_stay_on_one_side)
{
    write_manifest("train.csv", 0, 150);
    for (int name = 0; name < 300; name++)
        write_image(name, test_between(0, 89), name % 2 ? 3 : 1);
    test_data data = {0};
    ns_error err;
    const ns_split *s = data.dataset.splits;
    ASSERT_OK(test_load_data(&data, OWN_SPLITS, ns_comm_solo(), &err));
    CU_ASSERT(s[NS_VALIDATION].examples > 0 && s[NS_TEST].examples > 0 &&
              s[NS_TRAIN].examples >= 70);
    CU_ASSERT_EQUAL(s[0].examples + s[1].examples + s[2].examples + s[0].dropped[NS_SPANS_SPLITS],
                    150);
    CU_ASSERT_EQUAL(shared_images(&data.dataset, NS_TRAIN, NS_VALIDATION) +
                        shared_images(&data.dataset, NS_TRAIN, NS_TEST) +
                        shared_images(&data.dataset, NS_VALIDATION, NS_TEST),
                    0);

    ASSERT_OK(test_load_data(&data, OWN_SPLITS "data.overlap=keep", ns_comm_solo(), &err));
    int64_t trained = s[NS_TRAIN].examples, validated = s[NS_VALIDATION].examples,
            seen = s[NS_TEST].seen;
    CU_ASSERT(seen > 0 && shared_images(&data.dataset, NS_TRAIN, NS_TEST) > 0);
    ASSERT_OK(test_load_data(&data, OWN_SPLITS "data.overlap=drop", ns_comm_solo(), &err));
    CU_ASSERT(s[NS_TRAIN].examples == trained && s[NS_VALIDATION].examples == validated);
    CU_ASSERT(s[NS_TEST].dropped[NS_OVERLAPPING] == seen &&
              shared_images(&data.dataset, NS_TRAIN, NS_TEST) == 0);

    for (int name = 0; name < 300; name++)
        write_image(name, test_between(0, 4), 1);
    ASSERT_REFUSED(test_load_data(&data, OWN_SPLITS "data.cache=@/new", ns_comm_solo(), &err),
                   "150 examples show only 5 distinct pictures");
    test_data_free(&data);
}

TEST(ids_with_an_exponent_are_held_out_like_plain_ones)
{
    test_data data = {0};
    ns_error err;
    uint64_t hashes[2];
    for (int name = 0; name < 60; name++)
        write_image(name, name, 1);
    for (int form = 0; form < 2; form++) {
        const char *text = "example,image,label\n";
        for (int at = 0; at < 60; at++)
            text = test_format(form ? "%s%.2E,%d.png,1\n" : "%s%.0f,%d.png,1\n", text,
                               floor(at / 2.0), at);
        test_text("train.csv", text);
        ASSERT_OK(test_load_data(&data, OWN_SPLITS, ns_comm_solo(), &err));
        hashes[form] = test_data_hash(&data);
    }
    CU_ASSERT_EQUAL(hashes[0], hashes[1]);
    test_data_free(&data);
}

TEST(a_users_own_splits_are_scored_on_their_clean_part)
{
    for (int name = 0; name < 80; name++)
        write_image(name, name == 61 ? 3 : name == 63 ? 40 : name, 1);
    write_manifest("train.csv", 0, 20);
    write_manifest("validation.csv", 36, 6);
    write_manifest("test.csv", 60, 10);
    test_data data = {0};
    ns_error err;
    const ns_split *s = data.dataset.splits;
    ASSERT_OK(test_load_data(&data, "data.validation=@/validation.csv data.test=@/test.csv",
                             ns_comm_solo(), &err));
    CU_ASSERT(s[NS_TRAIN].examples == 20 && s[NS_VALIDATION].examples == 4 &&
              s[NS_TEST].examples == 8);
    CU_ASSERT(s[NS_VALIDATION].dropped[NS_OVERLAPPING] == 2 &&
              s[NS_TEST].dropped[NS_OVERLAPPING] == 2);
    ASSERT_OK(test_load_data(&data, "data.validation=@/test.csv data.test=@/test.csv",
                             ns_comm_solo(), &err));
    CU_ASSERT(s[NS_VALIDATION].examples == 9 && s[NS_TEST].examples == 9);
    ASSERT_OK(test_load_data(&data, "data.test=@/train.csv", ns_comm_solo(), &err));
    CU_ASSERT(s[NS_TEST].examples == 0 && s[NS_VALIDATION].dropped[NS_OVERLAPPING] == 20);
    CU_ASSERT(s[NS_VALIDATION].examples > 0 &&
              shared_images(&data.dataset, NS_TRAIN, NS_VALIDATION) == 0);
    test_data_free(&data);
}

/* Labels for `count` images from `first` on, each named by its number and this ending. */
static void write_labels(int first, int count, const char *ending)
{
    ns_text_builder text;
    fputs("image,digit\n", ns_text_begin(&text));
    for (int at = first; at < first + count; at++)
        fprintf(text.stream, "%d%s,1\n", at, ending);
    test_text("labels.csv", ns_text_end(&text));
    free(text.text);
}

TEST(concept_labels_take_images_from_validation_but_never_most)
{
    for (int name = 0; name < 60; name++)
        write_image(name, name, 1);
    write_manifest("train.csv", 0, 20);
    write_manifest("validation.csv", 40, 10);
    test_data data = {0};
    ns_error err;
    const ns_split *train = data.dataset.splits, *validation = train + NS_VALIDATION;
    const char *settings = "data.validation=@/validation.csv data.concept_labels=@/labels.csv";
    write_labels(38, 5, ".png");
    ASSERT_OK(test_load_data(&data, settings, ns_comm_solo(), &err));
    CU_ASSERT(train->images.count == 43 && validation->examples == 8);
    write_labels(0, 60, ".png");
    ASSERT_OK(test_load_data(&data, settings, ns_comm_solo(), &err));
    CU_ASSERT(train->images.count == 40 && train->dropped[NS_VALIDATION_LABELS] == 20 &&
              validation->examples == 10);
    write_labels(0, 4000, "");
    ASSERT_OK(test_load_data(
        &data, "data.format=mnist data.train= data.validation= data.concept_labels=@/labels.csv",
        ns_comm_solo(), &err));
    CU_ASSERT(train->images.count == 3600 && train->dropped[NS_VALIDATION_LABELS] == 400 &&
              train->given[3599] == 1);
    CU_ASSERT(validation->examples > 0 &&
              shared_images(&data.dataset, NS_TRAIN, NS_VALIDATION) == 0);
    test_data_free(&data);
}

TEST(the_boxes_of_one_sheet_are_held_out_one_by_one)
{
    enum { BOXES = 200 };
    uint8_t pixels[2 * BOXES];
    ns_text_builder text;
    fputs("image,label,x1,y1,x2,y2\n", ns_text_begin(&text));
    for (int at = 0; at < 2 * BOXES; at++)
        pixels[at] = at < BOXES ? (uint8_t)at : 255;
    for (int box = 0; box < BOXES; box++)
        fprintf(text.stream, "sheet.png,1,%d,0,%d,2\n", box, box + 1);
    test_text("train.csv", ns_text_end(&text));
    free(text.text);
    test_png("sheet.png", pixels, 2, BOXES, 1);
    test_data data = {0};
    ns_error err;
    ASSERT_OK(test_load_data(&data, OWN_SPLITS "knowledge.objects=1 knowledge.label=digit[0]",
                             ns_comm_solo(), &err));
    CU_ASSERT(labs(data.dataset.splits[NS_TEST].examples - 40) < 18 &&
              labs(data.dataset.splits[NS_VALIDATION].examples - 20) < 13);
    test_data_free(&data);
}

TEST(blank_images_and_codes_are_no_copies)
{
    uint8_t blank[] = {5, 6, 7, 5, 6, 7}, marked[] = {5, 6, 7, 5, 6, 8};
    const int32_t box[] = {0, 0, 2, 1};
    CU_ASSERT_EQUAL(ns_image_content(&(ns_image){2, 1, 3, .pixels = blank}, box), NS_ANONYMOUS);
    CU_ASSERT_NOT_EQUAL(ns_image_content(&(ns_image){2, 1, 3, .pixels = marked}, box),
                        NS_ANONYMOUS);
    uint16_t widened[6];
    for (int at = 0; at < 6; at++)
        widened[at] = (uint16_t)(257 * marked[at]);
    CU_ASSERT_EQUAL(ns_image_content(&(ns_image){2, 1, 3, .pixels = marked, .deep = widened}, box),
                    ns_image_content(&(ns_image){2, 1, 3, .pixels = marked}, box));
    float *vector = HOST(float, 784);
    vector[3] = 0.9f;
    CU_ASSERT_EQUAL(ns_vector_content(vector, 100), NS_ANONYMOUS);
    vector[9] = vector[40] = 0.9f;
    CU_ASSERT_NOT_EQUAL(ns_vector_content(vector, 50), NS_ANONYMOUS);
    for (int at = 0; at < 784; at++)
        vector[at] = at % 7 == 0;
    CU_ASSERT_NOT_EQUAL(ns_vector_content(vector, 784), NS_ANONYMOUS);
    CU_ASSERT_NOT_EQUAL(ns_vector_content((float[]){0.12f, 3.4f}, 2), NS_ANONYMOUS);
}

TEST(idx_test_files_that_repeat_training_are_not_scored)
{
    static const char *const kinds[] = {"images-idx3", "labels-idx1"};
    for (int i = 0; i < 4; i++) {
        char *from =
            realpath(test_format("data/mnist-sample/train-%s-ubyte.gz", kinds[i % 2]), NULL);
        CU_ASSERT_EQUAL(
            symlink(from, test_path(test_format("%s-%s-ubyte.gz", i < 2 ? "train" : "t10k",
                                                kinds[i % 2]))),
            0);
        free(from);
    }
    test_data data = {0};
    ns_error err;
    const ns_split *test = &data.dataset.splits[NS_TEST];
    ASSERT_OK(test_load_data(&data, "data.format=mnist data.train= data.validation= data.dir=@",
                             ns_comm_solo(), &err));
    CU_ASSERT(test->examples == 0 && test->dropped[NS_COPIED_IMAGES] == 4000);
    test_data_free(&data);
}

TEST(bad_images_are_counted_at_once_and_skipped_on_request)
{
    write_manifest("train.csv", 0, 20);
    for (int name = 1; name < 40; name++)
        write_image(name, name, 1);
    test_text("7.png", "<html>");
    test_text("30.png", "");
    test_data data = {0};
    ns_error err;
    ASSERT_REFUSED(test_load_data(&data, OWN_SPLITS, ns_comm_solo(), &err),
                   "show the 3 bad pictures");
    CU_ASSERT_PTR_NOT_NULL(strstr(err.message, "train.csv: row 2: "));
    ASSERT_OK(
        test_load_data(&data, OWN_SPLITS "data.skip_bad_pictures=true", ns_comm_solo(), &err));
    int64_t kept = 0, skipped = 0;
    for (const ns_split *s = data.dataset.splits; s < data.dataset.splits + NS_SPLITS; s++) {
        kept += s->examples;
        skipped += s->dropped[NS_BAD_IMAGE];
    }
    CU_ASSERT(kept == 17 && skipped == 3);

    test_text("8.bmp", "BM");
    ns_inputs *inputs;
    ns_input_chunk chunk;
    ns_input_settings settings = {.shape = data.dataset.splits[NS_TRAIN].images};
    ASSERT_REFUSED(ns_inputs_open(&inputs, (const char *[]){test_path(".")}, 1, &data.knowledge,
                                  &settings, &err),
                   "show the 3 bad pictures");
    settings.skips_bad_images = true;
    CU_ASSERT_EQUAL(unlink(test_path("8.bmp")), 0);
    ASSERT_OK(ns_inputs_open(&inputs, (const char *[]){test_path(".")}, 1, &data.knowledge,
                             &settings, &err));
    ASSERT_OK(ns_inputs_next(inputs, &chunk, &err));
    CU_ASSERT(chunk.examples == 37 && test_shade(&chunk.images, 6) == 8);
    ns_inputs_free(inputs);
    test_data_free(&data);
}

static void write_deep(int name, int low, int high)
{
    uint16_t samples[16];
    for (int at = 0; at < 16; at++)
        samples[at] = (uint16_t)(at < 4 + name ? low : high);
    png_image image = {
        .version = PNG_IMAGE_VERSION, .width = 4, .height = 4, .format = PNG_FORMAT_LINEAR_Y};
    CU_ASSERT(png_image_write_to_file(&image, test_path(test_format("%d.png", name)), 0, samples, 0,
                                      NULL));
}

TEST(one_scale_serves_all_16_bit_images_of_a_data_set)
{
    write_manifest("train.csv", 0, 2);
    write_manifest("test.csv", 4, 1);
    for (int name = 0; name < 6; name++)
        write_deep(name, name < 3 ? 1000 : 1100, name < 4 ? 1255 : 3000);
    test_data data = {0};
    ns_error err;
    const char *settings = "data.test=@/test.csv data.overlap=keep";
    ASSERT_OK(test_load_data(&data, settings, ns_comm_solo(), &err));
    const ns_image_set *train = &data.dataset.splits[NS_TRAIN].images,
                       *test = &data.dataset.splits[NS_TEST].images;
    CU_ASSERT(data.dataset.levels.black == 1000 && data.dataset.levels.white == 1255);
    CU_ASSERT(test_shade(train, 0) == 0 && train->pixels[15] == 255 && test_shade(train, 3) == 100);
    CU_ASSERT(test_shade(test, 0) == 100 && test->pixels[15] == 255);
    for (int name = 0; name < 4; name++)
        write_image(name, name, 1);
    ASSERT_REFUSED(test_load_data(&data, settings, ns_comm_solo(), &err),
                   "4.png: uses only part of its 16 bits, from 1100 to 3000, but the training "
                   "pictures have 8 bits");
    test_data_free(&data);
}
