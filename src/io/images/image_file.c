#include "io/images/image_file.h"

#include <errno.h>
#include <string.h>

#include "core/memory.h"
#include "io/images/jpeg.h"
#include "io/images/png.h"
#include "io/images/tiff.h"
#include "io/images/webp.h"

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
    ns_image_turn_upright(image);
    return NS_OK;
}
