/* tests/oracle/vision.py --detr-fixture wrote the folder and what transformers made of it. */
#include <string.h>
#include <unistd.h>

#include "core/file.h"
#include "tests/support/test.h"
#include "tests/support/vision_case.h"

#define FIXTURE "tests/fixtures/detr"

static test_detr_errors errors_of(const char *folder)
{
    ns_error err;
    ns_detr *detr;
    test_detr_errors colour, grey;
    ASSERT_OK(ns_detr_open(&detr, folder, BACKEND, &err));
    ASSERT_OK(
        test_run_detr(&colour, detr, FIXTURE "/colour.png", FIXTURE "/colour.safetensors", &err));
    ASSERT_OK(test_run_detr(&grey, detr, FIXTURE "/grey.png", FIXTURE "/grey.safetensors", &err));
    ns_detr_close(detr);
    return (test_detr_errors){fmax(colour.logits, grey.logits), fmax(colour.boxes, grey.boxes)};
}

/* The test's folder gets the fixture's file under a name. */
static void borrow(const char *file, const char *name)
{
    char *path = ns_format(FIXTURE "/%s", file), *absolute = ns_absolute_path(path);
    CU_ASSERT_EQUAL(symlink(absolute, test_path(name)), 0);
    free(path);
    free(absolute);
}

static void write_text(const char *name, const char *text)
{
    test_file(name, text, strlen(text));
}

TEST(logits_and_boxes_match_from_the_files_of_an_enlarged_and_a_shrunk_picture)
{
    test_detr_errors errors = errors_of(FIXTURE);
    CU_ASSERT(errors.logits < 5e-4 && errors.boxes < 5e-5);
    /* The fixture's heads magnify rounding about tenfold, and its logits spread over ±6. */
    test_set_precision(NS_BF16);
    errors = errors_of(FIXTURE);
    CU_ASSERT(errors.logits > 1e-3 && errors.logits < 2 && errors.boxes < 0.15);
}

TEST(the_tensors_may_have_their_other_names)
{
    borrow("config.json", "config.json");
    borrow("preprocessor_config.json", "preprocessor_config.json");
    borrow("other_names.safetensors", "model.safetensors");
    test_detr_errors errors = errors_of(test_path("."));
    CU_ASSERT(errors.logits < 5e-4 && errors.boxes < 5e-5);
}

TEST(pictures_of_any_shape_give_boxes_inside_them)
{
    static const ns_extent sizes[] = {{1, 1}, {1, 900}, {900, 1}, {2, 3}};
    ns_error err;
    ns_detr *detr;
    ASSERT_OK(ns_detr_open(&detr, FIXTURE, BACKEND, &err));
    for (int i = 0; i < NS_COUNT(sizes); i++) {
        ns_image image = {sizes[i].width, sizes[i].height, 3, .pixels = HOST(uint8_t, 2700)};
        const float *boxes = ns_detr_run(detr, &image).boxes;
        for (int at = 0; at < 4 * detr->config.queries; at++)
            CU_ASSERT(boxes[at] >= 0 && boxes[at] <= 1);
    }
    ns_detr_close(detr);
}

/* The expected sizes are transformers', but for a side of 0. */
TEST(sizes_follow_the_preprocessor)
{
    static const struct {
        const char *json;
        ns_extent image, size;
    } cases[] = {
        {"{}", {427, 640}, {800, 1199}},
        {"{}", {360, 640}, {750, 1333}},
        {"{}", {640, 360}, {1333, 750}},
        {"{}", {5, 2666}, {2, 1333}},
        {"{}", {1, 1000}, {1, 1000}},
        {"{}", {1, 9000}, {1, 1333}},
        {"{\"size\": 400, \"max_size\": 500}", {100, 200}, {250, 500}},
        {"{\"size\": {\"height\": 30, \"width\": 20}}", {100, 200}, {30, 20}},
        {"{\"size\": {\"max_height\": 60, \"max_width\": 90}, \"pad_size\": null}",
         {100, 200},
         {45, 90}},
    };
    for (int i = 0; i < NS_COUNT(cases); i++) {
        ns_error err;
        ns_size_rule rule;
        write_text("preprocessor_config.json", cases[i].json);
        ASSERT_OK(ns_size_rule_read(&rule, test_path("."), &err));
        ns_extent size = ns_size_by_rule(rule, cases[i].image);
        CU_ASSERT(size.height == cases[i].size.height && size.width == cases[i].size.width);
    }
}

static void write_config(const char *members)
{
    char *json = ns_format("{\"model_type\": \"detr\", %s}", members);
    write_text("config.json", json);
    free(json);
}

TEST(a_backbone_is_named_in_the_old_way_or_the_new)
{
    static const struct {
        const char *members;
        int third_depth, features;
    } cases[] = {
        {"\"backbone_config\": null", 6, 2048},
        {"\"backbone\": \"resnet101\"", 23, 2048},
        {"\"backbone_config\": {\"model_type\": \"timm_backbone\", \"backbone\": \"resnet34\"}", 6,
         512},
        {"\"backbone\": \"resnet18\", \"backbone_config\": {\"model_type\": \"resnet\"}", 6, 2048},
    };
    for (int i = 0; i < NS_COUNT(cases); i++) {
        ns_error err;
        ns_detr_config config;
        write_config(cases[i].members);
        ASSERT_OK(ns_detr_read_config(&config, test_path("."), &err));
        CU_ASSERT_EQUAL(config.resnet.depths[2], cases[i].third_depth);
        CU_ASSERT_EQUAL(config.resnet.widths[3], cases[i].features);
        CU_ASSERT(config.labels.count == 2 && strcmp(config.labels.texts[1], "LABEL_1") == 0);
        ns_text_list_free(&config.labels);
    }
}

TEST(what_is_not_implemented_is_refused_by_name)
{
    static const char *const configs[][2] = {
        {"\"model_type\": \"yolos\"", "model_type is yolos, but nesy needs detr"},
        {"\"dilation\": true", "dilation is true"},
        {"\"position_embedding_type\": \"learned\"", "position_embedding_type is learned"},
        {"\"backbone\": \"resnext50\"", "backbone is resnext50"},
        {"\"backbone_config\": {\"model_type\": \"swin\"}", "backbone_config.model_type is swin"},
        {"\"backbone_config\": {\"model_type\": \"resnet\", \"depths\": [1, 1, 48, 1]}",
         "the sum of depths is 51"},
        {"\"decoder_attention_heads\": 7", "7 decoder_attention_heads"},
        {"\"encoder_layers\": 33", "encoder_layers is 33"},
        {"\"id2label\": {\"0\": \"a\", \"2\": \"b\"}", "has none for 1"}};
    static const char *const preprocessors[][2] = {
        {"{\"size\": {\"shortest_edge\": 800}}", "size must be shortest_edge and longest_edge"},
        {"{\"do_resize\": false}", "do_resize must be true"},
        {"{\"resample\": 3}", "resample must be 2"},
        {"{\"pad_size\": {\"height\": 9, \"width\": 9}}", "pad_size must be null"},
        {"{\"image_std\": 0}", "image_std must be"}};
    ns_error err;
    ns_detr *detr;
    for (int i = 0; i < NS_COUNT(configs); i++) {
        write_config(configs[i][0]);
        ASSERT_REFUSED(ns_detr_open(&detr, test_path("."), BACKEND, &err), configs[i][1]);
    }
    unlink(test_path("config.json"));
    borrow("config.json", "config.json");
    borrow("grey.safetensors", "model.safetensors");
    ASSERT_REFUSED(ns_detr_open(&detr, test_path("."), BACKEND, &err), "DetrForObjectDetection");
    for (int i = 0; i < NS_COUNT(preprocessors); i++) {
        write_text("preprocessor_config.json", preprocessors[i][0]);
        ASSERT_REFUSED(ns_detr_open(&detr, test_path("."), BACKEND, &err), preprocessors[i][1]);
    }
    CU_ASSERT_PTR_NULL(detr);
}
