#include "io/images/image.h"

#include <errno.h>
#include <string.h>

#include "core/memory.h"
#include "io/images/jpeg.h"
#include "io/images/png.h"
#include "io/images/tiff.h"
#include "io/images/webp.h"

#define NEARLY_WHITE 224

static bool ends_in_one_of(const char *path, const char *endings)
{
    const char *dot = strrchr(path, '.');
    char word[16];
    return dot && !strchr(dot, ' ') &&
           snprintf(word, sizeof word, " %s ", dot + 1) < (int)sizeof word &&
           strcasestr(endings, word);
}

ns_image_kind ns_image_name_kind(const char *path)
{
    static const char others[] =
        " apng avif avifs bmp btf dcm dds dib dicom dpx emf eps exr fit fits gif hdp hdr heic heics"
        " heif hif icns ico j2c j2k jif jfi jls jp2 jpc jpf jpx jxl jxr mpo ndpi nii pam pbm pcx"
        " pfm pgm pjpeg pnm ppm psb psd qoi ras sgi svg svgz svs tf8 tga wbmp wdp wmf xbm xcf xpm"
        " 3fr arw cr2 cr3 crw dcr dng erf iiq kdc mef mos mrw nef nrw orf pef raf raw rw2 rwl sr2"
        " srf srw x3f czi lif lsm nd2 mrc mha mhd nrrd ";
    if (ends_in_one_of(path, " png jpg jpeg jpe jfif tif tiff webp "))
        return NS_READABLE_IMAGE;
    return ends_in_one_of(path, others) || strcasestr(path, ".nii.gz") ? NS_OTHER_IMAGE
                                                                       : NS_NO_IMAGE;
}

static int64_t sample_count(const ns_image *image)
{
    return (int64_t)image->width * image->height * image->channels;
}

static void allocate(ns_image *image, bool deep)
{
    int64_t count = sample_count(image), even = count + count % 2;
    image->pixels = NS_NEW(uint8_t, deep ? even + 2 * count : count);
    image->deep = deep ? (uint16_t *)(image->pixels + even) : NULL;
}

/* White, or black under a drawing that is all white and would vanish. `pixels` have alpha, and
 * their high bytes lie `step` apart. */
static int background_of(const uint8_t *pixels, int64_t count, int64_t channels, int64_t step)
{
    bool all_white = true, any_ink = false;
    for (int64_t at = 0; at < count && all_white; at++) {
        const uint8_t *pixel = pixels + at * (channels + 1) * step;
        int alpha = pixel[channels * step];
        any_ink |= alpha > 0;
        for (int c = 0; c < channels; c++)
            all_white &= alpha == 0 || pixel[c * step] >= NEARLY_WHITE;
    }
    return all_white && any_ink ? 0 : 255;
}

static int64_t blend(int64_t value, int64_t alpha, int64_t background, int64_t full)
{
    return (value * alpha + background * (full - alpha) + full / 2) / full;
}

static void make_opaque(ns_image *image)
{
    int channels = image->channels;
    int64_t count = (int64_t)image->width * image->height;
    int background = background_of(image->pixels, count, channels, 1);
    for (int64_t at = 0; at < count; at++) {
        const uint8_t *pixel = image->pixels + at * (channels + 1);
        int alpha = pixel[channels];
        for (int c = 0; c < channels; c++)
            image->pixels[at * channels + c] = (uint8_t)blend(pixel[c], alpha, background, 255);
    }
}

static void make_deep_opaque(ns_image *image, const uint16_t *samples)
{
    int channels = image->channels;
    int64_t count = (int64_t)image->width * image->height;
    int64_t background = background_of((const uint8_t *)samples + 1, count, channels, 2);
    for (int64_t at = 0; at < count; at++) {
        const uint16_t *pixel = samples + at * (channels + 1);
        int alpha = pixel[channels];
        image->shows_white |= alpha == 0 && background > 0;
        for (int c = 0; c < channels; c++) {
            /* The high byte is what the same image gives at 8 bits. */
            int64_t high = blend(pixel[c] >> 8, alpha >> 8, background, 255) << 8;
            int64_t exact = blend(pixel[c], alpha, 257 * background, UINT16_MAX);
            image->deep[at * channels + c] = (uint16_t)NS_MIN(NS_MAX(exact, high), high + 255);
        }
    }
}

void ns_image_take_samples(ns_image *image, bool alpha, bool deep)
{
    if (!deep) {
        if (alpha)
            make_opaque(image);
        return;
    }
    uint16_t *samples = (uint16_t *)image->pixels;
    allocate(image, true);
    if (alpha)
        make_deep_opaque(image, samples);
    else
        memcpy(image->deep, samples, (size_t)sample_count(image) * sizeof *samples);
    for (int64_t at = 0, count = sample_count(image); at < count; at++)
        image->pixels[at] = (uint8_t)(image->deep[at] >> 8);
    free(samples);
}

/* Orientations 5 to 8 swap the axes; then some of the stored axes run backwards. */
static void turn_upright(ns_image *image)
{
    ns_image stored = *image;
    int turn = stored.orientation, channels = stored.channels;
    bool swapped = turn >= 5, x_back = turn == 2 || turn == 3 || turn == 7 || turn == 8;
    bool y_back = turn == 3 || turn == 4 || turn == 6 || turn == 7;
    image->orientation = 1;
    image->width = swapped ? stored.height : stored.width;
    image->height = swapped ? stored.width : stored.height;
    if (turn == 1 || !stored.pixels)
        return;
    allocate(image, stored.deep);
    int64_t to = 0;
    for (int y = 0; y < image->height; y++) {
        for (int x = 0; x < image->width; x++) {
            int64_t column = swapped ? y : x, row = swapped ? x : y;
            column = x_back ? stored.width - 1 - column : column;
            row = y_back ? stored.height - 1 - row : row;
            int64_t from = (row * stored.width + column) * channels;
            for (int c = 0; c < channels; c++, to++) {
                image->pixels[to] = stored.pixels[from + c];
                if (stored.deep)
                    image->deep[to] = stored.deep[from + c];
            }
        }
    }
    free(stored.pixels);
}

#define AT(offset, magic) offset, sizeof(magic) - 1, magic

/* The first that matches counts. */
static const struct {
    size_t offset, size;
    const char *magic, *name;
    ns_status (*decode)(ns_image *image, FILE *file, bool header_only, ns_error *err);
} formats[] = {
    {AT(0, "\x89PNG"), .decode = ns_png_decode},
    {AT(0, "\xff\xd8"), .decode = ns_jpeg_decode},
    {AT(0, "II*\0\x10\0\0\0CR"), .name = "a camera raw"},
    {AT(0, "II*\0"), .decode = ns_tiff_decode},
    {AT(0, "MM\0*"), .decode = ns_tiff_decode},
    {AT(0, "II+\0"), .decode = ns_tiff_decode},
    {AT(0, "MM\0+"), .decode = ns_tiff_decode},
    {AT(8, "WEBP"), .decode = ns_webp_decode},
    {AT(128, "DICM"), .name = "a DICOM"},
    {AT(0, "GIF8"), .name = "a GIF"},
    {AT(0, "BM"), .name = "a BMP"},
    {AT(4, "ftypavi"), .name = "an AVIF"},
    {AT(4, "ftyphe"), .name = "a HEIC"},
    {AT(4, "ftypmif1"), .name = "a HEIF"},
    {AT(4, "ftypcrx"), .name = "a camera raw"},
    {AT(4, "ftyp"), .name = "a video"},
    {AT(0, "\xff\x0a"), .name = "a JPEG XL"},
    {AT(4, "JXL "), .name = "a JPEG XL"},
    {AT(4, "jP  "), .name = "a JPEG 2000"},
    {AT(0, "\xff\x4f\xff\x51"), .name = "a JPEG 2000"},
    {AT(0, "v/1\x01"), .name = "an OpenEXR"},
    {AT(0, "#?RADIANCE"), .name = "a Radiance HDR"},
    {AT(0, "8BPS"), .name = "a Photoshop"},
    {AT(0, "qoif"), .name = "a QOI"},
    {AT(0, "\0\0\1\0"), .name = "an ICO"},
    {AT(0, "SIMPLE  ="), .name = "a FITS"},
    {AT(0, "FUJIFILM"), .name = "a camera raw"},
    {AT(0, "IIRO"), .name = "a camera raw"},
    {AT(0, "IIU\0"), .name = "a camera raw"},
    {AT(0, "P1"), .name = "a PBM"},
    {AT(0, "P4"), .name = "a PBM"},
    {AT(0, "P2"), .name = "a PGM"},
    {AT(0, "P5"), .name = "a PGM"},
    {AT(0, "P3"), .name = "a PPM"},
    {AT(0, "P6"), .name = "a PPM"},
    {AT(0, "%PDF"), .name = "a PDF"},
    {AT(0, "<svg"), .name = "an SVG"},
    {AT(0, "<"), .name = "an HTML or XML"},
    {AT(0, "\x93NUMPY"), .name = "a NumPy"},
    {AT(0, "version https://git-lfs"), .name = "a Git LFS pointer"},
};

static ns_status decode(ns_image *image, FILE *file, bool header_only, ns_error *err)
{
    char start[132];
    size_t size = fread(start, 1, sizeof start, file);
    if (ferror(file) || fseek(file, 0, SEEK_SET))
        return ns_fail(err, NS_BAD_INPUT, "%s", strerror(errno));
    for (int i = 0; i < NS_COUNT(formats); i++) {
        if (formats[i].offset + formats[i].size > size ||
            memcmp(start + formats[i].offset, formats[i].magic, formats[i].size) != 0)
            continue;
        if (formats[i].decode)
            return formats[i].decode(image, file, header_only, err);
        return ns_fail(err, NS_BAD_INPUT, "%s file, not a " NS_IMAGE_FORMATS " file",
                       formats[i].name);
    }
    return ns_fail(err, NS_BAD_INPUT, "%s",
                   size == 0 ? "the file is empty" : "not a " NS_IMAGE_FORMATS " file");
}

ns_status ns_image_read(ns_image *image, const char *path, bool header_only, ns_error *err)
{
    *image = (ns_image){.orientation = 1};
    FILE *file = fopen(path, "rb");
    if (!file)
        return ns_fail(err, NS_BAD_INPUT, "%s: %s", path, strerror(errno));
    ns_status status = decode(image, file, header_only, err);
    fclose(file);
    if (status != NS_OK) {
        free(image->pixels);
        image->pixels = NULL;
        image->deep = NULL;
        return ns_fail(err, status, "%s: %s", path, err->message);
    }
    turn_upright(image);
    return NS_OK;
}
