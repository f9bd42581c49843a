#include <stdio.h>

#include <jpeglib.h>
#include <png.h>

#include "io/images/exif.h"
#include "io/images/levels.h"
#include "io/images/resize.h"
#include "tests/io/images/images.h"

/* A TIFF header and one entry: the orientation, at ORIENTATION_AT. */
static const uint8_t exif[] = "Exif\0\0MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0\1\0\0\0\0\0";
enum { ORIENTATION_AT = 25 };

/* Rows of one byte a sample, or two for 16 bits. The palette is red, green, and a clear blue. */
static const char *write_png(int height, int width, int type, int depth, int interlace,
                             const uint8_t *samples, uint8_t orientation)
{
    FILE *file = fopen(test_path("a.png"), "wb");
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, file);
    png_set_IHDR(png, info, (png_uint_32)width, (png_uint_32)height, depth, type, interlace, 0, 0);
    if (type == PNG_COLOR_TYPE_PALETTE) {
        png_set_PLTE(png, info, (png_color[]){{200, 0, 0}, {0, 200, 0}, {0, 0, 200}}, 3);
        png_set_tRNS(png, info, (png_byte[]){255, 255, 0}, 3, NULL);
    }
    uint8_t *turned = memcpy(HOST(uint8_t, sizeof exif), exif, sizeof exif);
    turned[ORIENTATION_AT] = orientation;
    if (orientation)
        png_set_eXIf_1(png, info, sizeof exif - 6, turned + 6);
    png_set_gAMA(png, info, 1.0);
    png_write_info(png, info);
    png_set_packing(png);
    int64_t stride = (int64_t)width * png_get_channels(png, info) * (depth == 16 ? 2 : 1);
    for (int pass = png_set_interlace_handling(png); pass > 0; pass--) {
        for (int y = 0; y < height; y++)
            png_write_row(png, samples + y * stride);
    }
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &info);
    fclose(file);
    return test_path("a.png");
}

/* 16 high and 32 wide: the left half of one colour, the right half of another. */
static const char *write_jpeg(J_COLOR_SPACE space, int channels, const uint8_t *two_colours,
                              bool progressive, uint8_t orientation)
{
    FILE *file = fopen(test_path("a.jpg"), "wb");
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    jpeg_create_compress(&jpeg);
    jpeg_stdio_dest(&jpeg, file);
    jpeg.image_width = 32;
    jpeg.image_height = 16;
    jpeg.input_components = channels;
    jpeg.in_color_space = space;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, 100, TRUE);
    if (progressive)
        jpeg_simple_progression(&jpeg);
    jpeg_start_compress(&jpeg, TRUE);
    uint8_t *turned = memcpy(HOST(uint8_t, sizeof exif), exif, sizeof exif);
    turned[ORIENTATION_AT] = orientation;
    jpeg_write_marker(&jpeg, JPEG_APP0 + 1, turned, sizeof exif);
    JSAMPROW row = HOST(uint8_t, 32 * channels);
    for (int at = 0; at < 32 * channels; at++)
        row[at] = two_colours[at / (16 * channels) * channels + at % channels];
    for (int y = 0; y < 16; y++)
        jpeg_write_scanlines(&jpeg, &row, 1);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    fclose(file);
    return test_path("a.jpg");
}

static ns_image png_row(int width, int type, int depth, const uint8_t *samples)
{
    return read_image(write_png(1, width, type, depth, PNG_INTERLACE_NONE, samples, 0));
}

TEST(pngs_of_every_type_and_depth_keep_their_values)
{
    CU_ASSERT(HAS_PIXELS(png_row(3, PNG_COLOR_TYPE_GRAY, 1, BYTES(0, 1, 0)), 0, 255, 0));
    CU_ASSERT(HAS_PIXELS(png_row(2, PNG_COLOR_TYPE_GRAY, 4, BYTES(1, 15)), 17, 255));
    CU_ASSERT(HAS_PIXELS(png_row(2, PNG_COLOR_TYPE_GRAY, 16, BYTES(200, 0, 1, 255)), 200, 1));
    CU_ASSERT(HAS_PIXELS(png_row(1, PNG_COLOR_TYPE_RGB, 16, BYTES(9, 1, 8, 2, 7, 3)), 9, 8, 7));
    CU_ASSERT(HAS_PIXELS(png_row(3, PNG_COLOR_TYPE_PALETTE, 2, BYTES(1, 2, 0)), 0, 200, 0, 255, 255,
                         255, 200, 0, 0));
    uint8_t noise[11 * 9 * 3];
    for (size_t at = 0; at < sizeof noise; at++)
        noise[at] = (uint8_t)test_between(0, 255);
    CU_ASSERT(has_pixels(
        read_image(write_png(11, 9, PNG_COLOR_TYPE_RGB, 8, PNG_INTERLACE_ADAM7, noise, 0)), noise,
        sizeof noise));
    CU_ASSERT(has_pixels(read_image(test_png("b.png", noise, 9, 11, 3)), noise, sizeof noise));
}

TEST(deep_pngs_keep_all_their_bits_upright_and_opaque)
{
    CU_ASSERT(!png_row(1, PNG_COLOR_TYPE_GRAY, 8, BYTES(9)).deep);
    CU_ASSERT(
        HAS_DEEP(png_row(1, PNG_COLOR_TYPE_RGB, 16, BYTES(9, 1, 8, 2, 0, 3)), 0x901, 0x802, 3));
    const uint8_t *stored = BYTES(0, 1, 0, 2, 1, 3, 1, 4);
    CU_ASSERT(HAS_DEEP(read_image(write_png(2, 2, PNG_COLOR_TYPE_GRAY, 16, 0, stored, 6)), 0x103, 1,
                       0x104, 2));
    ns_image masked =
        png_row(3, PNG_COLOR_TYPE_GA, 16, BYTES(1, 2, 255, 255, 0, 0, 0, 0, 0, 7, 255, 255));
    CU_ASSERT(HAS_DEEP(masked, 0x102, 65535, 7));
    CU_ASSERT_EQUAL(ns_image_range(&masked).most, 0x102);
    CU_ASSERT(HAS_DEEP(png_row(1, PNG_COLOR_TYPE_GA, 16, BYTES(0, 0, 51, 51)), 204 * 257));
}

TEST(a_name_tells_images_that_can_be_read_from_others)
{
    CU_ASSERT_EQUAL(ns_image_name_kind("a.b/c.d.TiF"), NS_READABLE_IMAGE);
    CU_ASSERT_EQUAL(ns_image_name_kind("c.webp"), NS_READABLE_IMAGE);
    CU_ASSERT_EQUAL(ns_image_name_kind("IMG_1.HEIC"), NS_OTHER_IMAGE);
    static const char *const none[] = {"png", "a.", "a.png/b", "a.png.txt", "a.pn", "a.png jpg"};
    for (int i = 0; i < NS_COUNT(none); i++)
        CU_ASSERT_EQUAL(ns_image_name_kind(none[i]), NS_NO_IMAGE);
}

TEST(a_drawing_in_alpha_alone_stays_visible)
{
    CU_ASSERT(
        HAS_PIXELS(png_row(3, PNG_COLOR_TYPE_GA, 8, BYTES(0, 0, 0, 51, 0, 255)), 255, 204, 0));
    CU_ASSERT(HAS_PIXELS(png_row(2, PNG_COLOR_TYPE_GA, 8, BYTES(255, 0, 255, 255)), 0, 255));
    CU_ASSERT(HAS_PIXELS(png_row(2, PNG_COLOR_TYPE_RGBA, 8, BYTES(0, 0, 0, 0, 255, 255, 0, 255)),
                         255, 255, 255, 255, 255, 0));
}

TEST(all_eight_orientations_come_out_upright)
{
    static const uint8_t stored[] = {1, 2, 3, 4, 5, 6},
                         upright[8][6] = {{1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4},
                                          {6, 5, 4, 3, 2, 1}, {4, 5, 6, 1, 2, 3},
                                          {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3},
                                          {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
    for (uint8_t turn = 1; turn <= 8; turn++) {
        ns_image image = read_image(write_png(2, 3, PNG_COLOR_TYPE_GRAY, 8, 0, stored, turn));
        CU_ASSERT(has_pixels(image, upright[turn - 1], 6) && image.width == (turn < 5 ? 3 : 2));
    }
    static const uint8_t little[] = "II*\0\10\0\0\0\2\0\0\1\3\0\1\0\0\0\7\0\0\0"
                                    "\22\1\3\0\1\0\0\0\6\0\0";
    for (size_t size = 0; size <= sizeof little; size++)
        CU_ASSERT_EQUAL(ns_exif_orientation(little, size), size == sizeof little ? 6 : 1);
}

static bool corners_are(ns_image image, int channels, const uint8_t *first_and_last)
{
    const uint8_t *last = image.pixels + (int64_t)(image.width * image.height - 1) * channels;
    bool near = image.channels == channels;
    for (int c = 0; near && c < channels; c++)
        near = abs(image.pixels[c] - first_and_last[c]) <= 2 &&
               abs(last[c] - first_and_last[channels + c]) <= 2;
    return near;
}

TEST(jpegs_may_be_grey_progressive_cmyk_or_turned)
{
    const uint8_t greys[] = {30, 220}, colours[] = {200, 30, 60, 10, 90, 250};
    CU_ASSERT(corners_are(read_image(write_jpeg(JCS_GRAYSCALE, 1, greys, false, 1)), 1, greys));
    CU_ASSERT(corners_are(read_image(write_jpeg(JCS_RGB, 3, colours, true, 0)), 3, colours));
    /* As Adobe stores inks: pure cyan, and then half black. */
    const uint8_t inks[] = {0, 255, 255, 255, 255, 255, 255, 128};
    CU_ASSERT(corners_are(read_image(write_jpeg(JCS_CMYK, 4, inks, false, 1)), 3,
                          BYTES(0, 255, 255, 128, 128, 128)));
    ns_image turned = read_image(write_jpeg(JCS_GRAYSCALE, 1, greys, false, 8));
    CU_ASSERT(turned.width == 16 && corners_are(turned, 1, BYTES(220, 30)));
}

TEST(every_truncation_of_an_image_is_an_error)
{
    const uint8_t colours[] = {200, 30, 60, 10, 90, 250};
    ns_image image;
    ns_error err;
    for (int kind = 0; kind < 3; kind++) {
        const char *path = kind < 2 ? write_jpeg(JCS_RGB, 3, colours, kind, 1)
                                    : test_png("a.png", colours, 2, 3, 1);
        char *bytes;
        size_t size, accepted = 0;
        ASSERT_OK(ns_read_file(path, 1 << 20, &bytes, &size, &err));
        for (size_t kept = 0; kept < size; kept += 1 + (size - kept) / 40)
            accepted += ns_image_read(&image, test_file("cut", bytes, kept), false, &err) == NS_OK;
        CU_ASSERT(accepted == 0 && strstr(err.message, "the file ends early"));
        free(bytes);
    }
}

TEST(damaged_huge_and_foreign_images_are_refused)
{
    ns_image image;
    ns_error err;
    char *bytes;
    size_t size;
    ASSERT_OK(ns_read_file(test_flat_png("a.png", 9, 9, 7), 1 << 20, &bytes, &size, &err));
    bytes[size - 20] ^= 1;
    ASSERT_REFUSED(ns_image_read(&image, test_file("a.png", bytes, size), false, &err),
                   "a.png: cannot read it as a PNG");
    free(bytes);

    const char *path = write_jpeg(JCS_GRAYSCALE, 1, BYTES(1, 2), false, 1);
    ASSERT_OK(ns_read_file(path, 1 << 20, &bytes, &size, &err));
    char *sizes = (char *)memmem(bytes, size, "\xff\xc0", 2) + 5;
    sizes[0] = 1; /* higher than its data */
    ASSERT_REFUSED(ns_image_read(&image, test_file("a.jpg", bytes, size), false, &err), "Corrupt");
    memset(sizes, 0x70, 4);
    ASSERT_REFUSED(ns_image_read(&image, test_file("a.jpg", bytes, size), true, &err), "the limit");
    free(bytes);
    CU_ASSERT(is_refused(test_text("a.png", "GIF89a"), true, "a.png: a GIF file, not a PNG"));
    CU_ASSERT(is_refused(test_file("a.jpg", "\0\0\0\30ftypheic", 12), true, "a HEIC file"));
    CU_ASSERT(is_refused(test_text("a.jpg", "\xff\x0a"), true, "a JPEG XL file"));
    CU_ASSERT(is_refused(test_text("a.jpg", "words"), true, "a.jpg: not a " NS_IMAGE_FORMATS));
}

static const char *with_inserted(const uint8_t *bytes, size_t size, size_t at, const void *extra,
                                 size_t count)
{
    uint8_t *all = memcpy(HOST(uint8_t, size + count), bytes, at);
    memcpy(all + at, extra, count);
    memcpy(all + at + count, bytes + at, size - at);
    return test_file("longer", all, size + count);
}

TEST(an_animated_png_is_refused)
{
    size_t size;
    const uint8_t *bytes = bytes_of(test_flat_png("a.png", 2, 2, 7), &size);
    static const char two_frames[] = "\0\0\0\10acTL\0\0\0\2\0\0\0\0\xf3\x8d\x93\x70";
    CU_ASSERT(is_refused(with_inserted(bytes, size, 33, two_frames, 20), true, "several frames"));
}

enum {
    BASELINE,
    RESTARTS,
    PROGRESSIVE,
    NOISE_SIDE = 32,
    NOISE_BYTES = NOISE_SIDE * NOISE_SIDE * 3
};

static uint8_t *noise_jpeg(int kind, size_t *size)
{
    FILE *file = fopen(test_path("a.jpg"), "wb");
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    jpeg_create_compress(&jpeg);
    jpeg_stdio_dest(&jpeg, file);
    jpeg.image_width = jpeg.image_height = NOISE_SIDE;
    jpeg.input_components = 3;
    jpeg.in_color_space = JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg.restart_in_rows = kind == RESTARTS;
    if (kind == PROGRESSIVE)
        jpeg_simple_progression(&jpeg);
    jpeg_start_compress(&jpeg, TRUE);
    for (int y = 0; y < NOISE_SIDE; y++)
        jpeg_write_scanlines(&jpeg, (JSAMPROW[]){noise_bytes(NOISE_SIDE * 3)}, 1);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    fclose(file);
    return bytes_of(test_path("a.jpg"), size);
}

TEST(padding_before_any_marker_of_a_jpeg_changes_nothing)
{
    static const char paddings[][21] = {
        "", "words from a camera.",
        "\xde\xad\xbe\xef\x01\x9c\x37\xe2\x55\x80\x13\xfa\x6b\xc4\x08\x91\x2e\xd7\x70\xb9"};
    for (int kind = BASELINE; kind <= PROGRESSIVE; kind++) {
        size_t size;
        uint8_t *bytes = noise_jpeg(kind, &size);
        const uint8_t *pixels = read_image(test_path("a.jpg")).pixels;
        bytes[11] = 7; /* JFIF's major version */
        for (size_t at = 2; at <= size; at++) {
            bool gap = at == size || (bytes[at] == 0xff && bytes[at + 1] != 0);
            for (int i = 0; gap && i < (kind == PROGRESSIVE ? 2 : 3); i++)
                CU_ASSERT(has_pixels(read_image(with_inserted(bytes, size, at, paddings[i], 20)),
                                     pixels, NOISE_BYTES));
        }
    }
}

/* libjpeg calls all of these extraneous bytes. */
TEST(what_damage_leaves_over_in_a_jpeg_is_no_padding)
{
    for (int trial = 0; trial < 30; trial++) {
        size_t size;
        int kind = trial % 3;
        uint8_t *bytes = noise_jpeg(kind, &size);
        uint8_t *height =
            (uint8_t *)memmem(bytes, size, kind == PROGRESSIVE ? "\xff\xc2" : "\xff\xc0", 2) + 6;
        if (kind != RESTARTS) {
            *height = NOISE_SIDE / 2;
            CU_ASSERT(is_refused(test_file("low", bytes, size), false, "extraneous bytes"));
            *height = NOISE_SIDE;
        }
        /* A part of the file was lost, and reads as zeros. */
        memset(bytes + size - 60, 0, 58);
        const char *path = with_inserted(bytes, size, size - 2, HOST(uint8_t, 2000), 2000);
        CU_ASSERT(is_refused(path, false, "Corrupt JPEG data"));
    }
    size_t size;
    uint8_t *bytes = noise_jpeg(PROGRESSIVE, &size), *last_scan = bytes + size - 2;
    while (memcmp(last_scan, "\xff\xda", 2) != 0)
        last_scan--;
    memset(last_scan, 'x', (size_t)(bytes + size - 2 - last_scan));
    CU_ASSERT(is_refused(test_file("short", bytes, size), false, "in place of scans"));
}

static ns_image resized(ns_image from, const int32_t box[4], int height, int width, int channels)
{
    ns_image to = {width, height, channels, .pixels = HOST(uint8_t, width * height * channels)};
    ns_image_resize(&from, box, &to);
    return to;
}

TEST(shrinking_averages_by_area_and_growing_interpolates)
{
    ns_image grey = {3, 2, 1, .pixels = BYTES(0, 90, 240, 30, 120, 210)};
    CU_ASSERT(HAS_PIXELS(resized(grey, (int32_t[]){0, 0, 3, 2}, 2, 2, 1), 30, 190, 60, 180));
    CU_ASSERT(HAS_PIXELS(resized(grey, (int32_t[]){0, 0, 3, 2}, 1, 1, 3), 115, 115, 115));
    CU_ASSERT(HAS_PIXELS(resized(grey, (int32_t[]){1, 1, 3, 2}, 1, 2, 1), 120, 210));
    CU_ASSERT(HAS_PIXELS(resized(grey, (int32_t[]){2, 0, 3, 2}, 4, 1, 1), 240, 233, 218, 210));
    ns_image colour = {2, 1, 3, .pixels = BYTES(255, 0, 0, 77, 77, 77)};
    CU_ASSERT(HAS_PIXELS(resized(colour, (int32_t[]){0, 0, 2, 1}, 1, 2, 1), 77, 77));
    for (int trial = 0; trial < 200; trial++) {
        int width = test_between(1, 40), height = test_between(1, 40);
        ns_image flat = {width, height, 1, .pixels = HOST(uint8_t, width * height)};
        memset(flat.pixels, 255, (size_t)width * height);
        ns_image to = resized(flat, (int32_t[]){0, 0, width, height}, test_between(1, 40),
                              test_between(1, 40), 1);
        CU_ASSERT(to.pixels[0] == 255 &&
                  memcmp(to.pixels, to.pixels + 1, (size_t)to.width * to.height - 1) == 0);
    }
}
