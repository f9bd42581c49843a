#include "io/images/tiff.h"

#include <string.h>
#include <sys/stat.h>
#include <tiffio.h>

#include "core/memory.h"

#define MAX_DIRECTORIES 100  /* a pyramid with masks has a few dozen */
#define LONGEST_SIDE 1000000 /* as libpng's; ns_image_resize needs one below 2^24 */

/* The file, and what libtiff has said of it. */
typedef struct {
    FILE *file;
    bool ends_early, decoding, failed;
    bool bands_undeclared; /* ExtraSamples is missing */
    char cause[256];
} source;

typedef enum { NO_EXTRA, ALPHA, PREMULTIPLIED_ALPHA, UNNAMED_BAND } extra_band;

typedef struct {
    uint32_t width, height;
    uint16_t bits, bands, photometric;
    int colours; /* the bands before the extra one */
    extra_band extra;
    bool is_signed, planar;
    uint16_t *palette[3];
    int palette_scale; /* to 16 bits */
} layout;

/* libtiff's handlers are global before its release 4.5. */
static _Thread_local source *current;

static void on_error(const char *module, const char *format, va_list args)
{
    (void)module;
    if (!current)
        return;
    if (!current->failed)
        vsnprintf(current->cause, sizeof current->cause, format, args);
    current->failed = true;
}

/* The codecs only warn of damage, and go on with made-up pixels. Their set-up warns of dialects. */
static void on_warning(const char *module, const char *format, va_list args)
{
    if (!current)
        return;
    bool dialect = module && (strstr(module, "PreDecode") || strstr(module, "OJPEG")) &&
                   !strstr(format, "Improper");
    if (current->decoding && !dialect)
        on_error(module, format, args);
    current->bands_undeclared |= strstr(format, "ExtraSamples doesn't match") != NULL;
}

/* For each file, since a program that uses libnesy may set its own. */
static void set_handlers(void)
{
    TIFFSetErrorHandler(on_error);
    TIFFSetWarningHandler(on_warning);
}

/* libtiff passes over a tag that lies beyond the end, be it the palette. */
static tmsize_t read_bytes(thandle_t handle, void *bytes, tmsize_t size)
{
    source *s = handle;
    tmsize_t count = (tmsize_t)fread(bytes, 1, (size_t)size, s->file);
    s->ends_early |= count < size;
    return count;
}

static toff_t seek(thandle_t handle, toff_t offset, int whence)
{
    FILE *file = ((source *)handle)->file;
    return (toff_t)(fseeko(file, (off_t)offset, whence) ? -1 : ftello(file));
}

static toff_t size_of(thandle_t handle)
{
    struct stat info;
    return fstat(fileno(((source *)handle)->file), &info) ? 0 : (toff_t)info.st_size;
}

static int leave_open(thandle_t handle)
{
    (void)handle;
    return 0;
}

static ns_status damaged(ns_error *err)
{
    return ns_fail(err, NS_BAD_INPUT, "%s", current->failed ? current->cause : "it is damaged");
}

static uint16_t short_tag(TIFF *tiff, uint32_t tag, uint16_t value)
{
    TIFFGetField(tiff, tag, &value);
    return value;
}

static uint32_t long_tag(TIFF *tiff, uint32_t tag, uint32_t value)
{
    TIFFGetField(tiff, tag, &value);
    return value;
}

/* A volume has one directory, and so has a large stack of ImageJ's or tifffile's. */
static bool is_stack(TIFF *tiff)
{
    const char *text = "";
    TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &text);
    const char *count = strncmp(text, "ImageJ=", 7) == 0 ? strstr(text, "\nimages=") : NULL;
    return (count && strtol(count + 8, NULL, 10) > 1) || strstr(text, "\"truncated\": true") ||
           long_tag(tiff, TIFFTAG_IMAGEDEPTH, 1) > 1;
}

/* Goes to the one directory that is neither a thumbnail nor a mask. */
static ns_status find_page(TIFF *tiff, ns_error *err)
{
    int page = -1, last = 0;
    for (;; last++) {
        uint32_t kind = long_tag(tiff, TIFFTAG_SUBFILETYPE, 0);
        if (!(kind & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK))) {
            if (page >= 0 || is_stack(tiff))
                return ns_fail(err, NS_BAD_INPUT,
                               "it has several pages; save each as a file of its own");
            page = last;
        }
        if (TIFFLastDirectory(tiff))
            break;
        if (last == MAX_DIRECTORIES)
            return ns_fail(err, NS_BAD_INPUT, "more than the limit of %d thumbnails",
                           MAX_DIRECTORIES);
        if (!TIFFReadDirectory(tiff))
            return damaged(err);
    }
    if (page < 0)
        return ns_fail(err, NS_BAD_INPUT, "it has only a thumbnail, as camera raw files do");
    return page == last || TIFFSetDirectory(tiff, (tdir_t)page) ? NS_OK : damaged(err);
}

/* 0 for a colour model that is not read. */
static int colours_of(TIFF *tiff, const layout *l)
{
    switch (l->photometric) {
    case PHOTOMETRIC_MINISBLACK: /* GDAL declares three deep bands so */
        return l->bands >= 3 ? 3 : 1;
    case PHOTOMETRIC_MINISWHITE:
    case PHOTOMETRIC_PALETTE:
        return 1;
    case PHOTOMETRIC_RGB:
        return 3;
    case PHOTOMETRIC_YCBCR:
    case PHOTOMETRIC_CIELAB:
        return l->bands == 3 && l->bits == 8 ? 3 : 0;
    case PHOTOMETRIC_SEPARATED:
        return short_tag(tiff, TIFFTAG_INKSET, INKSET_CMYK) == INKSET_CMYK ? 4 : 0;
    default:
        return 0;
    }
}

static extra_band extra_of(TIFF *tiff)
{
    uint16_t count = 0, *kinds;
    TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds);
    /* OpenCV writes alpha without the tag. */
    if (count == 0 || current->bands_undeclared || kinds[count - 1] == EXTRASAMPLE_UNASSALPHA)
        return ALPHA;
    return kinds[count - 1] == EXTRASAMPLE_ASSOCALPHA ? PREMULTIPLIED_ALPHA : UNNAMED_BAND;
}

static ns_status read_palette(TIFF *tiff, layout *l, ns_error *err)
{
    if (!TIFFGetField(tiff, TIFFTAG_COLORMAP, &l->palette[0], &l->palette[1], &l->palette[2]))
        return ns_fail(err, NS_BAD_INPUT, "its palette is missing");
    /* Some writers put 8-bit colours there. */
    int all = 0;
    for (int at = 0; at < 1 << l->bits; at++)
        all |= l->palette[0][at] | l->palette[1][at] | l->palette[2][at];
    l->palette_scale = all < 256 ? 257 : 1;
    return NS_OK;
}

static ns_status read_layout(TIFF *tiff, layout *l, ns_error *err)
{
    uint16_t format = short_tag(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
    uint16_t compression = short_tag(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    *l = (layout){.width = long_tag(tiff, TIFFTAG_IMAGEWIDTH, 0),
                  .height = long_tag(tiff, TIFFTAG_IMAGELENGTH, 0),
                  .bits = short_tag(tiff, TIFFTAG_BITSPERSAMPLE, 1),
                  .bands = short_tag(tiff, TIFFTAG_SAMPLESPERPIXEL, 1),
                  .photometric = short_tag(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK),
                  .is_signed = format == SAMPLEFORMAT_INT,
                  .planar = short_tag(tiff, TIFFTAG_PLANARCONFIG, 0) == PLANARCONFIG_SEPARATE};
    bool whole = format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID || l->is_signed;
    if (!whole || l->bits < 1 || l->bits > 16)
        return ns_fail(err, NS_BAD_INPUT,
                       "its samples are %d-bit %s; expected integers of up to 16 bits", l->bits,
                       whole                           ? "integers"
                       : format == SAMPLEFORMAT_IEEEFP ? "floats"
                                                       : "complex numbers");
    if (l->width == 0 || l->height == 0)
        return ns_fail(err, NS_BAD_INPUT, "it has no pixels");
    if ((uint64_t)l->width * l->height > NS_MAX_PIXELS)
        return ns_fail(err, NS_BAD_INPUT, NS_TOO_MANY_PIXELS);
    if (NS_MAX(l->width, l->height) > LONGEST_SIDE)
        return ns_fail(err, NS_BAD_INPUT, "a side has more than the limit of %d pixels",
                       LONGEST_SIDE);
    if (!TIFFIsCODECConfigured(compression))
        return ns_fail(err, NS_BAD_INPUT, "libtiff lacks its compression, number %d", compression);
    l->colours = colours_of(tiff, l);
    if (l->colours == 0)
        return ns_fail(err, NS_BAD_INPUT,
                       "its photometric interpretation is %d, at %d bits; expected grey, a "
                       "palette, RGB or CMYK",
                       l->photometric, l->bits);
    if (l->bands < l->colours || l->bands > l->colours + 1)
        return ns_fail(err, NS_BAD_INPUT,
                       "it has %d bands; expected grey, RGB or CMYK, and at most alpha", l->bands);
    l->extra = l->bands > l->colours ? extra_of(tiff) : NO_EXTRA;
    return l->photometric == PHOTOMETRIC_PALETTE ? read_palette(tiff, l, err) : NS_OK;
}

/* Number `at` of a row. libtiff swaps 16-bit samples; others are packed from the highest bit. */
static inline uint16_t unpack(const uint8_t *row, int64_t at, int bits)
{
    if (bits == 8 || bits == 16)
        return bits == 8 ? row[at] : ((const uint16_t *)row)[at];
    int64_t end = (at + 1) * bits;
    uint32_t window = 0;
    for (int64_t byte = at * bits / 8; byte * 8 < end; byte++)
        window = window << 8 | row[byte];
    return (uint16_t)(window >> (-end & 7) & ((1u << bits) - 1));
}

/* A strip or a tile, of one band or of all. */
typedef struct {
    int64_t left, top, width, height, stride;
    int first_band, bands;
    uint8_t *bytes;
} block;

static bool read_block(TIFF *tiff, const layout *l, const block *b, uint16_t *samples)
{
    int64_t rows = NS_MIN(b->height, l->height - b->top),
            columns = NS_MIN(b->width, l->width - b->left);
    uint32_t x = (uint32_t)b->left, y = (uint32_t)b->top;
    uint16_t band = (uint16_t)b->first_band;
    tmsize_t size = TIFFIsTiled(tiff) ? TIFFReadTile(tiff, b->bytes, x, y, 0, band)
                                      : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, y, band),
                                                             b->bytes, rows * b->stride);
    if (size < rows * b->stride || current->failed)
        return false;
    int64_t step = l->planar ? l->bands : 1;
    for (int64_t row = 0; row < rows; row++) {
        uint16_t *to = samples + ((b->top + row) * l->width + b->left) * l->bands + band;
        for (int64_t at = 0; at < columns * b->bands; at++)
            to[at * step] = unpack(b->bytes + row * b->stride, at, l->bits);
    }
    return true;
}

/* Fills samples[height][width][bands]. */
static ns_status read_blocks(TIFF *tiff, const layout *l, uint16_t *samples, ns_error *err)
{
    bool tiled = TIFFIsTiled(tiff);
    block b = {.width = tiled ? long_tag(tiff, TIFFTAG_TILEWIDTH, 0) : l->width,
               .height = tiled ? long_tag(tiff, TIFFTAG_TILELENGTH, 0)
                               : NS_MIN(long_tag(tiff, TIFFTAG_ROWSPERSTRIP, l->height), l->height),
               .stride = tiled ? TIFFTileRowSize(tiff) : TIFFScanlineSize(tiff),
               .bands = l->planar ? 1 : l->bands};
    if (b.width < 1 || b.height < 1 || b.stride != ns_ceil_div(b.width * b.bands * l->bits, 8))
        return damaged(err);
    b.bytes = NS_NEW(uint8_t, b.height * b.stride);
    bool read = true;
    for (b.first_band = 0; read && b.first_band < l->bands; b.first_band += b.bands) {
        for (b.top = 0; read && b.top < l->height; b.top += b.height) {
            for (b.left = 0; read && b.left < l->width; b.left += b.width)
                read = read_block(tiff, l, &b, samples);
        }
    }
    free(b.bytes);
    return read ? NS_OK : damaged(err);
}

/* In place, from the file's bands to grey or RGB and perhaps alpha, all of 16 bits. */
static void convert_pixel(const layout *l, uint32_t pixel[5])
{
    uint32_t full = (1u << l->bits) - 1, index = pixel[0];
    for (int band = 0; band < l->bands; band++) {
        uint32_t value = l->is_signed ? pixel[band] ^ (full / 2 + 1) : pixel[band];
        pixel[band] = UINT16_MAX % full ? (value * UINT16_MAX + full / 2) / full
                                        : value * (UINT16_MAX / full);
    }
    uint32_t alpha = pixel[l->colours];
    for (int c = 0; l->extra == PREMULTIPLIED_ALPHA && alpha > 0 && c < l->colours; c++)
        pixel[c] = NS_MIN((pixel[c] * UINT16_MAX + alpha / 2) / alpha, UINT16_MAX);
    if (l->photometric == PHOTOMETRIC_MINISWHITE)
        pixel[0] = UINT16_MAX - pixel[0];
    if (l->photometric != PHOTOMETRIC_PALETTE && l->photometric != PHOTOMETRIC_SEPARATED)
        return;
    for (int c = 0; c < 3; c++)
        pixel[c] = l->palette[c] ? (uint32_t)(l->palette[c][index] * l->palette_scale)
                                 : (UINT16_MAX - pixel[c]) * (UINT16_MAX - pixel[3]) / UINT16_MAX;
    pixel[3] = alpha;
}

static bool needs_converting(const layout *l)
{
    return (l->bits != 8 && l->bits != 16) || l->is_signed || l->extra > ALPHA ||
           (l->photometric != PHOTOMETRIC_MINISBLACK && l->photometric != PHOTOMETRIC_RGB);
}

/* A constant band is padding. Any other, such as infrared, would be lost. */
static bool last_band_varies(const layout *l, const uint16_t *samples)
{
    const uint16_t *band = samples + l->bands - 1;
    for (int64_t at = 1; at < (int64_t)l->width * l->height; at++) {
        if (band[at * l->bands] != *band)
            return true;
    }
    return false;
}

static void fill_image(ns_image *image, const layout *l, const uint16_t *samples)
{
    bool alpha = l->extra == ALPHA || l->extra == PREMULTIPLIED_ALPHA, deep = l->bits > 8;
    int64_t count = (int64_t)l->width * l->height, channels = image->channels + alpha;
    uint8_t *narrow = image->pixels = NS_NEW(uint8_t, count * channels * (1 + deep));
    uint16_t *wide = (uint16_t *)narrow;
    if (needs_converting(l)) {
        for (int64_t at = 0; at < count; at++) {
            uint32_t pixel[5] = {0};
            for (int band = 0; band < l->bands; band++)
                pixel[band] = *samples++;
            convert_pixel(l, pixel);
            for (int c = 0; c < channels; c++) {
                if (deep)
                    *wide++ = (uint16_t)pixel[c];
                else
                    *narrow++ = (uint8_t)(pixel[c] >> 8);
            }
        }
    } else if (deep) {
        memcpy(wide, samples, (size_t)(count * channels) * sizeof *wide);
    } else {
        for (int64_t at = 0; at < count * channels; at++)
            narrow[at] = (uint8_t)samples[at];
    }
    ns_image_take_samples(image, alpha, deep);
}

/* YCbCr and Lab by libtiff's own conversion. Asked for the file's orientation, it flips nothing. */
static ns_status read_as_rgb(TIFF *tiff, ns_image *image, ns_error *err)
{
    int64_t count = (int64_t)image->width * image->height;
    uint32_t *packed = NS_NEW(uint32_t, count);
    image->pixels = (uint8_t *)packed;
    if (!TIFFReadRGBAImageOriented(tiff, (uint32_t)image->width, (uint32_t)image->height, packed,
                                   image->orientation, true) ||
        current->failed)
        return damaged(err);
    for (int64_t at = 0; at < count; at++)
        memmove(image->pixels + 3 * at, packed + at, 3);
    return NS_OK;
}

/* Tiles may reach far past the image's edges. */
static bool tiles_are_too_large(TIFF *tiff, const layout *l)
{
    uint32_t width = long_tag(tiff, TIFFTAG_TILEWIDTH, 0),
             height = long_tag(tiff, TIFFTAG_TILELENGTH, 0);
    return (double)NS_MAX(width, l->width) * NS_MAX(height, l->height) > NS_MAX_PIXELS;
}

static ns_status decode(TIFF *tiff, ns_image *image, bool header_only, ns_error *err)
{
    layout l;
    NS_TRY(find_page(tiff, err));
    NS_TRY(read_layout(tiff, &l, err));
    if (tiles_are_too_large(tiff, &l))
        return ns_fail(err, NS_BAD_INPUT, "its tiles have " NS_TOO_MANY_PIXELS);
    *image = (ns_image){(int)l.width, (int)l.height, l.colours == 1 && !l.palette[0] ? 1 : 3,
                        .orientation = short_tag(tiff, TIFFTAG_ORIENTATION, 1)};
    if (header_only)
        return NS_OK;
    /* Faults in tags that libtiff could do without no longer count. */
    current->failed = false;
    current->decoding = true;
    if (l.photometric == PHOTOMETRIC_YCBCR || l.photometric == PHOTOMETRIC_CIELAB)
        return read_as_rgb(tiff, image, err);
    uint16_t *samples = NS_NEW(uint16_t, (int64_t)l.width * l.height * l.bands);
    ns_status status = read_blocks(tiff, &l, samples, err);
    if (status == NS_OK && l.extra == UNNAMED_BAND && last_band_varies(&l, samples))
        status = ns_fail(err, NS_BAD_INPUT, "it has %d bands, and the last is not marked as alpha",
                         l.bands);
    if (status == NS_OK)
        fill_image(image, &l, samples);
    free(samples);
    return status;
}

ns_status ns_tiff_decode(ns_image *image, FILE *file, bool header_only, ns_error *err)
{
    source s = {.file = file};
    set_handlers();
    current = &s;
    TIFF *tiff = TIFFClientOpen("TIFF", "rm", &s, read_bytes, read_bytes, seek, leave_open, size_of,
                                NULL, NULL);
    ns_status status = tiff ? decode(tiff, image, header_only, err) : damaged(err);
    if (tiff)
        TIFFClose(tiff);
    current = NULL;
    if (status == NS_OK && !s.ends_early)
        return NS_OK;
    return ns_fail(err, NS_BAD_INPUT, "cannot read it as a TIFF: %s",
                   s.ends_early ? "the file ends early" : err->message);
}
