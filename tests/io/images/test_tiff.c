#include <tiffio.h>
#include <unistd.h>

#include "tests/io/images/images.h"

typedef struct {
    int width, height, bands, bits, photometric;
    const void *samples; /* rows as libtiff takes them, with the bands interleaved */
    int compression, format, extra, orientation, subfile;
    bool tiled, planar, has_extra;
    const char *description;
} page;

enum { TILE = 16, STRIP_ROWS = 8 };

/* Entry i is (i, 100, 255 - i). */
static void set_palette(TIFF *tiff)
{
    uint16_t colours[3][256];
    for (int i = 0; i < 256; i++) {
        colours[0][i] = (uint16_t)(i << 8);
        colours[1][i] = 100 << 8;
        colours[2][i] = (uint16_t)((255 - i) << 8);
    }
    TIFFSetField(tiff, TIFFTAG_COLORMAP, colours[0], colours[1], colours[2]);
}

static void set_tags(TIFF *tiff, const page *p)
{
    const int tags[][2] = {
        {TIFFTAG_IMAGEWIDTH, p->width},
        {TIFFTAG_IMAGELENGTH, p->height},
        {TIFFTAG_SAMPLESPERPIXEL, p->bands},
        {TIFFTAG_BITSPERSAMPLE, p->bits},
        {TIFFTAG_PLANARCONFIG, p->planar ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG},
        {TIFFTAG_COMPRESSION, p->compression},
        {TIFFTAG_SAMPLEFORMAT, p->format},
        {TIFFTAG_ORIENTATION, p->orientation},
        {TIFFTAG_SUBFILETYPE, p->subfile},
        {TIFFTAG_TILEWIDTH, p->tiled * TILE},
        {TIFFTAG_TILELENGTH, p->tiled * TILE},
        {TIFFTAG_ROWSPERSTRIP, !p->tiled * STRIP_ROWS}};
    for (int i = 0; i < NS_COUNT(tags); i++) {
        if (tags[i][1])
            TIFFSetField(tiff, (uint32_t)tags[i][0], tags[i][1]);
    }
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, p->photometric);
    if (p->has_extra)
        TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, 1, (uint16_t[]){(uint16_t)p->extra});
    if (p->description)
        TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, p->description);
    if (p->photometric == PHOTOMETRIC_PALETTE)
        set_palette(tiff);
    if (p->photometric == PHOTOMETRIC_YCBCR) {
        TIFFSetField(tiff, TIFFTAG_YCBCRSUBSAMPLING, 1, 1);
        TIFFSetField(tiff, TIFFTAG_JPEGQUALITY, 100);
        TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    }
}

static void write_block(TIFF *tiff, const page *p, int left, int top, int band)
{
    int64_t stride = p->tiled ? TIFFTileRowSize(tiff) : TIFFScanlineSize(tiff);
    int64_t rows = NS_MIN(p->tiled ? TILE : STRIP_ROWS, p->height - top), bytes = p->bits / 8;
    int64_t line = ns_ceil_div((int64_t)p->width * p->bands * p->bits, 8), pixel = p->bands * bytes;
    uint8_t *block = HOST(uint8_t, TILE * stride);
    for (int64_t y = 0; y < rows; y++) {
        const uint8_t *from = (const uint8_t *)p->samples + (top + y) * line + left * pixel;
        if (!p->planar)
            memcpy(block + y * stride, from, (size_t)NS_MIN(stride, line - left * pixel));
        for (int64_t x = 0; p->planar && x < NS_MIN(stride / bytes, p->width - left); x++)
            memcpy(block + y * stride + x * bytes, from + x * pixel + band * bytes, (size_t)bytes);
    }
    if (p->tiled)
        TIFFWriteTile(tiff, block, (uint32_t)left, (uint32_t)top, 0, (uint16_t)band);
    else
        TIFFWriteEncodedStrip(tiff, TIFFComputeStrip(tiff, (uint32_t)top, (uint16_t)band), block,
                              rows * stride);
}

/* The mode "a" adds a page. */
static const char *write_tiff(const char *mode, page p)
{
    TIFF *tiff = TIFFOpen(test_path("a.tif"), mode);
    set_tags(tiff, &p);
    for (int band = 0; band < (p.planar ? p.bands : 1); band++) {
        for (int top = 0; top < p.height; top += p.tiled ? TILE : STRIP_ROWS) {
            for (int left = 0; left < p.width; left += p.tiled ? TILE : p.width)
                write_block(tiff, &p, left, top, band);
        }
    }
    TIFFClose(tiff);
    return test_path("a.tif");
}

/* One row. */
#define TIFF_OF(width, bands, bits, photometric, ...) \
    write_tiff("w",                                   \
               (page){width, 1, bands, bits, PHOTOMETRIC_##photometric, .samples = __VA_ARGS__})
#define ROW(...) read_image(TIFF_OF(__VA_ARGS__))

TEST(tiffs_keep_their_samples_however_they_are_laid_out)
{
    static const char *const modes[] = {"wl", "wb", "w8"};
    static const int compressions[] = {COMPRESSION_NONE, COMPRESSION_LZW,
                                       COMPRESSION_ADOBE_DEFLATE};
    enum { WIDTH = 21, HEIGHT = 19, COUNT = WIDTH * HEIGHT * 3 };
    const void *noise = noise_bytes(2 * COUNT);
    for (int trial = 0; trial < 72; trial++) {
        bool deep = trial & 1;
        ns_image image = read_image(
            write_tiff(modes[trial / 8 % 3],
                       (page){WIDTH, HEIGHT, 3, deep ? 16 : 8, PHOTOMETRIC_RGB, noise,
                              compressions[trial / 24], .tiled = trial & 2, .planar = trial & 4}));
        CU_ASSERT(image.width == WIDTH && (deep ? has_deep(image, noise, COUNT)
                                                : !image.deep && has_pixels(image, noise, COUNT)));
    }
}

TEST(tiffs_of_every_depth_and_colour_model_keep_their_values)
{
    CU_ASSERT(HAS_PIXELS(ROW(3, 1, 1, MINISWHITE, BYTES(0x40)), 255, 0, 255));
    CU_ASSERT(HAS_PIXELS(ROW(3, 1, 4, MINISBLACK, BYTES(0x1f, 0x20)), 17, 255, 34));
    CU_ASSERT(HAS_DEEP(ROW(2, 1, 12, MINISBLACK, BYTES(0xff, 0xf0, 0x01)), 65535, 16));
    CU_ASSERT(HAS_DEEP(ROW(2, 1, 16, MINISBLACK, WORDS(0xfc18, 1000), .format = SAMPLEFORMAT_INT),
                       31768, 33768));
    CU_ASSERT(HAS_DEEP(ROW(1, 3, 16, MINISBLACK, WORDS(1, 2, 3)), 1, 2, 3));
    CU_ASSERT(HAS_PIXELS(ROW(2, 1, 4, PALETTE, BYTES(0x2f)), 2, 100, 253, 15, 100, 240));
    CU_ASSERT(HAS_PIXELS(ROW(2, 4, 8, SEPARATED, BYTES(255, 0, 0, 0, 0, 0, 0, 51)), 0, 255, 255,
                         204, 204, 204));
    CU_ASSERT(HAS_PIXELS(ROW(3, 1, 8, MINISBLACK, BYTES(1, 2, 3), .orientation = 2), 3, 2, 1));
    ns_image turned = ROW(2, 3, 8, YCBCR, BYTES(200, 30, 60, 10, 90, 250),
                          .compression = COMPRESSION_JPEG, .orientation = 8);
    CU_ASSERT(turned.height == 2 && abs(turned.pixels[2] - 250) < 4 &&
              abs(turned.pixels[3] - 200) < 4);
}

TEST(a_tiffs_extra_band_is_alpha_or_padding_or_an_error)
{
    CU_ASSERT(HAS_PIXELS(ROW(2, 2, 8, MINISBLACK, BYTES(0, 51, 9, 255), .has_extra = true,
                             .extra = EXTRASAMPLE_UNASSALPHA),
                         204, 9));
    CU_ASSERT(HAS_PIXELS(
        ROW(1, 2, 8, MINISBLACK, BYTES(20, 51), .has_extra = true, .extra = EXTRASAMPLE_ASSOCALPHA),
        224));
    const uint8_t *clear = BYTES(1, 2, 3, 0, 4, 5, 6, 255);
    CU_ASSERT(HAS_PIXELS(ROW(2, 4, 8, RGB, clear), 255, 255, 255, 4, 5, 6));
    CU_ASSERT(HAS_PIXELS(ROW(2, 4, 8, RGB, BYTES(1, 2, 3, 0, 4, 5, 6, 0), .has_extra = true), 1, 2,
                         3, 4, 5, 6));
    CU_ASSERT(
        is_refused(TIFF_OF(2, 4, 8, RGB, clear, .has_extra = true), false, "not marked as alpha"));
    CU_ASSERT(is_refused(TIFF_OF(1, 5, 8, RGB, clear), true,
                         "a.tif: cannot read it as a TIFF: it has 5 bands"));
}

TEST(a_tiff_may_have_thumbnails_but_only_one_page)
{
    page whole = {2, 1, 1, 8, PHOTOMETRIC_MINISBLACK, .samples = BYTES(7, 8)}, small = whole;
    small.width = 1;
    small.subfile = FILETYPE_REDUCEDIMAGE;
    CU_ASSERT(is_refused(write_tiff("w", small), true, "only a thumbnail"));
    write_tiff("a", whole);
    CU_ASSERT(HAS_PIXELS(read_image(write_tiff("a", small)), 7, 8));
    CU_ASSERT(is_refused(write_tiff("a", whole), true, "several pages"));
    whole.description = "ImageJ=1.54\nimages=40\n";
    CU_ASSERT(is_refused(write_tiff("w", whole), true, "several pages"));
}

TEST(tiffs_that_are_too_deep_huge_or_damaged_are_refused_without_other_output)
{
    const uint8_t *noise = noise_bytes(600);
    CU_ASSERT(is_refused(TIFF_OF(1, 1, 32, MINISBLACK, noise), true, "32-bit integers"));
    CU_ASSERT(is_refused(TIFF_OF(1, 1, 16, MINISBLACK, noise, .format = SAMPLEFORMAT_IEEEFP), true,
                         "16-bit floats"));
    CU_ASSERT(no_cut_is_read(TIFF_OF(20, 1, 8, PALETTE, noise)));

    TIFF *tiff = TIFFOpen(test_path("huge.tif"), "w");
    set_tags(tiff, &(page){2000000, 51, 1, 8, .compression = COMPRESSION_LZW});
    TIFFWriteRawStrip(tiff, 0, "ab", 2);
    TIFFClose(tiff);
    CU_ASSERT(is_refused(test_path("huge.tif"), true, NS_TOO_MANY_PIXELS));

    CU_ASSERT(is_refused(TIFF_OF(1000001, 1, 1, MINISBLACK, HOST(uint8_t, 125001)), true,
                         "a side has more"));

    int kept = dup(STDERR_FILENO);
    FILE *output = tmpfile();
    dup2(fileno(output), STDERR_FILENO);
    static const int compressions[] = {COMPRESSION_ADOBE_DEFLATE, COMPRESSION_JPEG};
    for (int i = 0; i < NS_COUNT(compressions); i++) {
        size_t size;
        uint8_t *bytes =
            bytes_of(TIFF_OF(600, 1, 8, MINISBLACK, noise, .compression = compressions[i]), &size);
        bytes[100] = 0xff;
        bytes[101] = 0xd9;
        CU_ASSERT(is_refused(test_file("b.tif", bytes, size), false, "cannot read it as a TIFF"));
    }
    CU_ASSERT_EQUAL(lseek(STDERR_FILENO, 0, SEEK_END), 0);
    dup2(kept, STDERR_FILENO);
    close(kept);
    fclose(output);
}

TEST(one_threads_damaged_tiff_does_not_fail_anothers)
{
    size_t size;
    const char *good =
        TIFF_OF(600, 1, 8, MINISBLACK, noise_bytes(600), .compression = COMPRESSION_ADOBE_DEFLATE);
    uint8_t *bytes = bytes_of(good, &size);
    bytes[100] ^= 1;
    const char *bad = test_file("b.tif", bytes, size);
    int wrong = 0;
#pragma omp parallel for schedule(static, 1) num_threads(4) reduction(+ : wrong)
    for (int at = 0; at < 1000; at++) {
        ns_image image;
        ns_error err;
        wrong += (ns_image_read(&image, at % 2 ? bad : good, false, &err) == NS_OK) == at % 2;
        free(image.pixels);
    }
    CU_ASSERT_EQUAL(wrong, 0);
}
