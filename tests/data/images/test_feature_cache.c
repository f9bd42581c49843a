#include "data/images/feature_cache.h"
#include "tests/support/test.h"

static ns_feature_table table_of(const uint64_t *hashes, int count, int columns)
{
    return ns_feature_table_new(ns_duplicate(hashes, count, sizeof *hashes), count, columns);
}

typedef struct {
    ns_feature_table table;
    float values[3][2];
} found;

static void keep_row(void *self, int64_t row, const float *features)
{
    found *f = self;
    memcpy(f->values[row], features, (size_t)f->table.columns * sizeof *features);
    f->table.known[row] = true;
}

static int known_in(const char *folder, uint64_t key, int columns)
{
    found f = {.table = table_of((uint64_t[]){UINT64_MAX, 7, 8}, 3, columns)};
    ns_feature_cache_read(folder, key, &f.table, keep_row, &f);
    int known = f.table.known[0] + f.table.known[1] + f.table.known[2];
    if (known == 2)
        ASSERT_NEAR((float *)f.values, ((float[]){3, 4, 0, 0, 5, 6}), 6, 0);
    ns_feature_table_free(&f.table);
    return known;
}

TEST(features_are_found_by_image_across_files_and_only_for_their_extractor)
{
    ns_error err;
    const char *folder = test_path("features");
    ns_feature_table table = table_of((uint64_t[]){7, UINT64_MAX, 2, 7}, 4, 2);
    CU_ASSERT_FATAL(table.count == 3 && ns_feature_row(&table, 7) == 1);
    CU_ASSERT(ns_feature_row(&table, 3) == -1);
    CU_ASSERT(known_in(folder, 1, 2) == 0);
    ASSERT_OK(
        ns_feature_cache_add(folder, 1, &table, (int64_t[]){1, 0}, 2, (float[]){3, 4, 1, 2}, &err));
    ASSERT_OK(ns_feature_cache_add(folder, 1, &table, (int64_t[]){2}, 1, (float[]){5, 6}, &err));
    CU_ASSERT(known_in(folder, 1, 2) == 2);
    CU_ASSERT(known_in(folder, 2, 2) == 0);
    ASSERT_OK(ns_feature_cache_add(folder, 1, &table, (int64_t[]){1}, 1, (float[]){3, 4}, &err));
    CU_ASSERT(known_in(folder, 1, 1) == 0);
    ns_feature_table_free(&table);
}
