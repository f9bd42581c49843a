#include "core/file.h"
#include "data/images/export.h"
#include "tests/support/test.h"

TEST(images_too_large_for_a_png_file_are_not_exported)
{
    ns_dataset dataset = {0};
    dataset.splits[NS_TRAIN] =
        (ns_split){.examples = 1, .images = {1, 1, 1100000, .channels = 1}, .file = "wide"};
    ns_error err;
    ASSERT_REFUSED(ns_dataset_export(&dataset, NULL, NULL, test_path("out"), &err),
                   "wide: its pictures are 1100000 x 1, too large");
    CU_ASSERT(!ns_exists(test_path("out")));
}
