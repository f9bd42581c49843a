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
