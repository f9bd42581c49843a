#include <utime.h>
#include <zlib.h>

#include "core/file.h"
#include "io/idx.h"
#include "io/safetensors.h"
#include "tests/support/test.h"

static const uint8_t small_idx[] = {0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0,
                                    1, 0, 0, 0, 3, 1, 2, 3, 4, 5, 6};

static char *gzipped_idx(size_t *size)
{
    gzFile file = gzopen(test_path("packed"), "wb");
    gzwrite(file, small_idx, sizeof small_idx);
    gzclose(file);
    char *bytes;
    ns_read_file(test_path("packed"), 1000, &bytes, size, &(ns_error){""});
    return bytes;
}

static uint8_t idx_bytes[6];

static ns_status read_idx(ns_idx *idx, const char *path, ns_error *err)
{
    uint8_t *bytes = NULL;
    ns_status status = ns_idx_open(idx, path, err);
    if (status == NS_OK)
        status = ns_idx_read_all(idx, &bytes, err);
    if (status == NS_OK)
        memcpy(idx_bytes, bytes, sizeof idx_bytes);
    free(bytes);
    ns_idx_close(idx);
    return status;
}

TEST(idx_reads_the_same_plain_and_gzipped)
{
    size_t size;
    free(gzipped_idx(&size));
    const char *paths[] = {test_file("plain", small_idx, sizeof small_idx), test_path("packed")};
    for (int i = 0; i < 2; i++) {
        ns_error err;
        ns_idx idx;
        ASSERT_OK(read_idx(&idx, paths[i], &err));
        CU_ASSERT(idx.rank == 3 && idx.sizes[0] == 2 && idx.sizes[2] == 3 && idx.sizes[3] == 1);
        CU_ASSERT_EQUAL(memcmp(idx_bytes, small_idx + 16, 6), 0);
    }
}

TEST(idx_cut_anywhere_is_refused)
{
    ns_error err;
    ns_idx idx;
    size_t size;
    char *packed = gzipped_idx(&size);
    for (size_t kept = 0; kept < sizeof small_idx; kept++)
        ASSERT_REFUSED(read_idx(&idx, test_file("cut", small_idx, kept), &err), "cut off");
    for (size_t kept = 0; kept < size; kept++)
        ASSERT_REFUSED(read_idx(&idx, test_file("cut", packed, kept), &err), "cut off");
    packed[size - 6] ^= 1;
    ASSERT_REFUSED(read_idx(&idx, test_file("bad", packed, size), &err), "damaged");
    free(packed);
}

TEST(idx_with_a_wrong_header_is_refused)
{
    static const struct {
        int at;
        uint8_t value;
        const char *cause;
    } faults[] = {{0, '<', "not an IDX file"}, {2, 0x0d, "element type 0x0d"},
                  {3, 9, "not an IDX file"},   {7, 0, "holds nothing"},
                  {7, 1, "longer than"},       {4, 0xff, "the limit"},
                  {4, 0x7f, "cut off after 6"}};
    for (int i = 0; i < NS_COUNT(faults); i++) {
        uint8_t bytes[sizeof small_idx];
        memcpy(bytes, small_idx, sizeof bytes);
        bytes[faults[i].at] = faults[i].value;
        ns_error err;
        ns_idx idx;
        ASSERT_REFUSED(read_idx(&idx, test_file("bad", bytes, sizeof bytes), &err),
                       faults[i].cause);
    }
}

static const ns_file_format format = {"test", 2};

static const char *write_arrays(void)
{
    ns_array arrays[] = {{"a", NS_F32, {2, {2, 2}}, (float[]){1, 2, 3, 4}},
                         {"b", NS_I64, {1, {1}}, (int64_t[]){-5}}};
    ns_error err;
    CU_ASSERT(
        test_succeeded(ns_safetensors_write(test_path("arrays"), format, arrays, 2, &err), &err));
    return test_path("arrays");
}

TEST(safetensors_round_trip_and_check_what_is_asked)
{
    ns_error err;
    ns_safetensors *file;
    const char *path = write_arrays();
    ASSERT_REFUSED(ns_safetensors_open(&file, path, (ns_file_format){"test", 1}, &err),
                   "newer nesy");
    ASSERT_REFUSED(ns_safetensors_open(&file, path, (ns_file_format){"model", 2}, &err),
                   "not a model file");
    ASSERT_OK(ns_safetensors_open(&file, path, format, &err));
    float a[4];
    int64_t b;
    ASSERT_OK(ns_safetensors_get(file, &(ns_array){"a", NS_F32, {2, {2, 2}}, a}, &err));
    ASSERT_OK(ns_safetensors_get(file, &(ns_array){"b", NS_I64, {1, {1}}, &b}, &err));
    CU_ASSERT(a[0] == 1 && a[3] == 4 && b == -5);
    ASSERT_REFUSED(ns_safetensors_get(file, &(ns_array){"a", NS_F32, {1, {4}}, a}, &err),
                   "a is F32 [2, 2]");
    ASSERT_REFUSED(ns_safetensors_get(file, &(ns_array){"c", NS_F32, {1, {4}}, a}, &err),
                   "no array c");
    ns_safetensors_close(file);
}

TEST(safetensors_notice_any_changed_byte_and_any_cut)
{
    ns_error err;
    ns_safetensors *file;
    char *bytes;
    size_t size;
    ASSERT_OK(ns_read_file(write_arrays(), 10000, &bytes, &size, &err));
    for (size_t at = 0; at < size; at++) {
        ASSERT_REFUSED(ns_safetensors_open(&file, test_file("bad", bytes, at), format, &err),
                       "bad: ");
        bytes[at] ^= 4;
        ASSERT_REFUSED(ns_safetensors_open(&file, test_file("bad", bytes, size), format, &err),
                       "bad: ");
        bytes[at] ^= 4;
    }
    free(bytes);
}

TEST(cleaning_up_under_a_local_lock_spares_what_another_host_is_writing)
{
    const char *path = test_path("entry"), *others = test_file("entry.h000000012345678.tmp", "", 0);
    ns_error err;
    ns_output own;
    ASSERT_OK(ns_output_open(&own, path, &err));
    ns_output_clean_up_here(path);
    CU_ASSERT(!ns_exists(own.temporary) && ns_exists(others));
    ns_output_discard(&own);
    utime(others, &(struct utimbuf){0});
    ns_output_clean_up_here(path);
    CU_ASSERT(!ns_exists(others));
}
