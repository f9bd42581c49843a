/* .npy files and panoptic PNGs. */
#include <math.h>
#include <png.h>
#include <unistd.h>

#include "core/file.h"
#include "io/images/png.h"
#include "io/npy.h"
#include "tests/support/scene_files.h"

static const char header[] = "{'descr': '<f4', 'fortran_order': False, 'shape': (3, 1, 2), }";
static const float singles[] = {9, 9, 1, -2.5f, 0x1p-24f, 65504};

TEST(npy_rows_read_alike_in_each_precision)
{
    const uint16_t halves[] = {0x7c00, 0x7e00, 0x3c00, 0xc100, 0x0001, 0x7bff};
    const double doubles[] = {9, 9, 1, -2.5, 0x1p-24, 65504};
    const char *paths[] = {test_npy("4", header, singles, sizeof singles),
                           test_npy("8", test_edit(header, "f4", "f8"), doubles, sizeof doubles),
                           test_npy("2", test_edit(header, "f4", "f2"), halves, sizeof halves)};
    for (int i = 0; i < NS_COUNT(paths); i++) {
        ns_npy npy;
        ns_error err;
        float values[4];
        ASSERT_OK(ns_npy_open(&npy, paths[i], &err));
        CU_ASSERT(npy.rows == 3 && npy.columns == 2);
        ASSERT_OK(ns_npy_read(&npy, 1, 2, values, &err));
        ASSERT_NEAR(values, singles + 2, 4, 0);
        ASSERT_OK(ns_npy_read(&npy, 0, 1, values, &err));
        CU_ASSERT(i < 2 ? values[0] == 9 : isinf(values[0]) && isnan(values[1]));
        ns_npy_close(&npy);
    }
}

TEST(npy_of_integers_booleans_or_big_endian_numbers_keeps_its_values)
{
    static const struct {
        const char *type, *bytes;
        float value;
    } cases[] = {{"|b1", "\1", 1},
                 {"|u1", "\xfe", 254},
                 {"|i1", "\xfe", -2},
                 {"<i2", "\0\xff", -256},
                 {">u2", "\xff\1", 65281},
                 {">i4", "\xff\xff\xfe\0", -512},
                 {"<u4", "\0\0\0\x80", 0x1p31f},
                 {"<i8", "\0\0\0\0\0\xff\xff\xff", -0x1p40f},
                 {"<u8", "\0\0\0\0\0\0\0\x80", 0x1p63f},
                 {">f2", "\xc1\0", -2.5f},
                 {">f4", "\xc0\x20\0\0", -2.5f},
                 {">f8", "\xc0\4\0\0\0\0\0\0", -2.5f}};
    for (int i = 0; i < NS_COUNT(cases); i++) {
        const char *one = test_edit(test_edit(header, "3, 1, 2", "1,"), "<f4", cases[i].type);
        ns_npy npy;
        ns_error err;
        float value;
        ASSERT_OK(ns_npy_open(
            &npy, test_npy("a", one, cases[i].bytes, (size_t)(cases[i].type[2] - '0')), &err));
        ASSERT_OK(ns_npy_read(&npy, 0, 1, &value, &err));
        CU_ASSERT_EQUAL(value, cases[i].value);
        ns_npy_close(&npy);
    }
}

TEST(npy_in_fortran_order_gives_the_same_rows)
{
    enum { ROWS = 150, COLUMNS = 2 * 3 * 4, COUNT = ROWS * COLUMNS };
    static const char *const shapes[] = {"150, 24", "150, 2, 3, 4"};
    float *rows = test_normals(COUNT), *stored = HOST(float, COUNT), *values = HOST(float, COUNT);
    for (int nested = 0; nested < 2; nested++) {
        for (int at = 0; at < COUNT; at++) {
            int c = at % COLUMNS, column = nested ? c / 12 + 2 * (c / 4 % 3) + 6 * (c % 4) : c;
            stored[column * ROWS + at / COLUMNS] = rows[at];
        }
        const char *turned =
            test_edit(test_edit(header, "False", "True"), "3, 1, 2", shapes[nested]);
        ns_npy npy;
        ns_error err;
        ASSERT_OK(ns_npy_open(&npy, test_npy("a", turned, stored, COUNT * sizeof *stored), &err));
        ASSERT_OK(ns_npy_read(&npy, 0, ROWS, values, &err));
        ASSERT_NEAR(values, rows, COUNT, 0);
        ASSERT_OK(ns_npy_read(&npy, ROWS - 1, 1, values, &err));
        ASSERT_NEAR(values, rows + COUNT - COLUMNS, COLUMNS, 0);
        CU_ASSERT_EQUAL(truncate(npy.path, 100), 0);
        ASSERT_REFUSED(ns_npy_read(&npy, 0, 1, values, &err), "cut off while");
        ns_npy_close(&npy);
    }
}

static ns_status open_npy(const char *path, ns_error *err)
{
    ns_npy npy;
    ns_status status = ns_npy_open(&npy, path, err);
    ns_npy_close(&npy);
    return status;
}

TEST(npy_of_another_kind_or_cut_anywhere_is_refused)
{
    static const test_fault faults[] = {
        {"<f4", "<c8", "of type <c8"},
        {"<f4", "<f16", "of type <f16"},
        {"<f4", "|O", "of type |O"},
        {"'<f4'", "[('a', '<f4')]", "are records"},
        {"False", "1", "True or False"},
        {"3, 1, 2", "", "1 to 4 dimensions"},
        {"3, 1, 2", "3, 1, 1, 1, 2", "1 to 4 dimensions"},
        {"3, 1, 2", "99999999999999999999, 2", "holds 24 data bytes"}};
    ns_error err;
    for (int i = 0; i < NS_COUNT(faults); i++) {
        const char *changed = test_edit(header, faults[i].old, faults[i].replacement);
        ASSERT_REFUSED(open_npy(test_npy("bad", changed, singles, sizeof singles), &err),
                       faults[i].words);
    }
    char *bytes;
    size_t size;
    ASSERT_OK(ns_read_file(test_npy("whole", header, singles, sizeof singles), 1000, &bytes, &size,
                           &err));
    for (size_t kept = 0; kept < size; kept++)
        ASSERT_REFUSED(open_npy(test_file("cut", bytes, kept), &err), "cut: ");
    free(bytes);
}

/* Two rows of two pixels, interlaced, and with a gamma that must not touch the ids. */
static const char *write_png(int type, int depth, const uint8_t *pixels, int row_bytes)
{
    FILE *file = fopen(test_path("ids.png"), "wb");
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, file);
    png_set_IHDR(png, info, 2, 2, depth, type, PNG_INTERLACE_ADAM7, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_set_gAMA(png, info, 0.3);
    if (type == PNG_COLOR_TYPE_PALETTE) {
        png_set_PLTE(png, info, (png_color[]){{1, 2, 3}, {0, 0, 0}, {200, 0, 0}}, 3);
        png_set_tRNS(png, info, (png_byte[]){255, 0}, 2, NULL);
    }
    png_set_rows(png, info, (png_bytep[]){(png_bytep)pixels, (png_bytep)pixels + row_bytes});
    png_write_png(png, info, PNG_TRANSFORM_IDENTITY, NULL);
    png_destroy_write_struct(&png, &info);
    fclose(file);
    return test_path("ids.png");
}

TEST(png_ids_survive_every_way_of_storing_them)
{
    static const struct {
        int type, depth, row_bytes;
        uint8_t pixels[16];
        int32_t ids[4];
    } cases[] = {
        {PNG_COLOR_TYPE_RGB,
         8,
         6,
         {1, 2, 3, 0, 0, 0, 200, 0, 0, 1, 2, 3},
         {0x030201, 0, 200, 0x030201}},
        {PNG_COLOR_TYPE_RGBA,
         8,
         8,
         {1, 2, 3, 9, 0, 0, 0, 9, 200, 0, 0, 0, 0, 1},
         {0x030201, 0, 200, 256}},
        {PNG_COLOR_TYPE_PALETTE, 2, 1, {0x10, 0x80}, {0x030201, 0, 200, 0x030201}},
        {PNG_COLOR_TYPE_GRAY, 4, 1, {0x12, 0xf0}, {1, 2, 15, 0}},
        {PNG_COLOR_TYPE_GRAY, 16, 4, {1, 2, 0, 0, 0, 200, 255, 255}, {258, 0, 200, 65535}},
    };
    ns_error err;
    ns_id_map map;
    for (int i = 0; i < NS_COUNT(cases); i++) {
        ASSERT_OK(ns_png_read_ids(
            &map, write_png(cases[i].type, cases[i].depth, cases[i].pixels, cases[i].row_bytes),
            &err));
        CU_ASSERT(map.width == 2 && memcmp(map.ids, cases[i].ids, sizeof cases[i].ids) == 0);
        free(map.ids);
    }
    ASSERT_REFUSED(
        ns_png_read_ids(&map, write_png(PNG_COLOR_TYPE_RGB, 16, (uint8_t[24]){0}, 12), &err),
        "ids need 8");
}

TEST(png_cut_anywhere_or_damaged_is_refused)
{
    ns_error err;
    ns_id_map map;
    char *bytes;
    size_t size;
    ASSERT_OK(ns_read_file(test_panoptic("whole", (int32_t[]){1, 2, 3, 4}, 2, 2), 1000, &bytes,
                           &size, &err));
    for (size_t kept = 0; kept < size; kept++)
        ASSERT_REFUSED(ns_png_read_ids(&map, test_file("cut", bytes, kept), &err), "ends early");
    bytes[size - 14] ^= 1;
    ASSERT_REFUSED(ns_png_read_ids(&map, test_file("bad", bytes, size), &err), "CRC error");
    CU_ASSERT_PTR_NULL(map.ids);
    free(bytes);
}
