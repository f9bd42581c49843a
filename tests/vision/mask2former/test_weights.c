#include "core/file.h"
#include "tests/support/image_files.h"
#include "vision/mask2former/weights.h"

static bool rows_are(const char *labels, int theirs, const int32_t expected[3])
{
    test_text("config.json",
              test_format("{\"model_type\": \"mask2former\", \"id2label\": {%s}}", labels));
    int32_t rows[3];
    ns_find_class_rows(test_path("."), theirs, (const char *[]){"cat", "traffic light", "sky"}, 3,
                       rows);
    return memcmp(rows, expected, sizeof rows) == 0;
}

TEST(a_pretrained_classifier_is_matched_by_name)
{
    CU_ASSERT(rows_are("\"0\": \"Sky\", \"1\": \"cat\", \"2\": \"traffic_light\"", 3,
                       (int32_t[]){1, 2, 0}));
    CU_ASSERT(rows_are("\"0\": \"dog\", \"1\": \"cat\"", 2, (int32_t[]){1, -1, -1}));
    CU_ASSERT(rows_are("\"0\": \"a\", \"1\": \"b\", \"2\": \"c\"", 3, (int32_t[]){-1, -1, -1}));
    CU_ASSERT(rows_are("\"0\": \"cat\", \"1\": \"traffic light\", \"2\": \"sky-other\"", 3,
                       (int32_t[]){0, 1, 2}));
    CU_ASSERT(rows_are("\"0\": \"LABEL_0\", \"1\": \"LABEL_1\", \"2\": \"LABEL_2\"", 3,
                       (int32_t[]){0, 1, 2}));
}

TEST(a_classifier_with_an_impossible_row_count_is_refused)
{
    const char *fixture = "tests/fixtures/mask2former";
    ns_config *config = ns_config_new();
    ns_config_declare(config, ns_mask2former_keys);
    ns_config_set_text(config, "vision.weights", fixture);
    ns_mask2former_sizes sizes;
    ns_error err;
    ASSERT_OK(ns_mask2former_sizes_from(&sizes, config, &err));
    ns_config_free(config);
    sizes.classes = 3;

    /* The same file, with digits before the count in its header. */
    const char *digits = "100000000000000";
    char *bytes;
    size_t size;
    ASSERT_OK(
        ns_read_file(test_format("%s/model.safetensors", fixture), 1 << 30, &bytes, &size, &err));
    uint64_t header_size;
    memcpy(&header_size, bytes, sizeof header_size);
    header_size += strlen(digits);
    memcpy(bytes, &header_size, sizeof header_size);
    const char *entry = strstr(bytes + sizeof header_size, "class_predictor.weight");
    size_t before = (size_t)(strchr(strstr(entry, "shape"), '[') + 1 - bytes);
    FILE *out = fopen(test_path("model.safetensors"), "wb");
    fwrite(bytes, 1, before, out);
    fputs(digits, out);
    fwrite(bytes + before, 1, size - before, out);
    fclose(out);
    free(bytes);
    test_text("config.json", "{\"model_type\": \"mask2former\"}");

    ns_params params = {0};
    ns_mask2former *model = ns_mask2former_declare(&params, sizes);
    ASSERT_REFUSED(ns_mask2former_init(model, test_path("."), NULL, &err),
                   "class_predictor.weight is F16");
    free(model);
    ns_params_free(&params);
}
