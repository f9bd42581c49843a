#include "io/jpeg.h"

#include <jpeglib.h>

#include <jerror.h>
#include <setjmp.h>
#include <string.h>

#include "core/memory.h"
#include "io/exif.h"

#define MOST_SCANS 500 /* a small progressive file can otherwise take minutes */

typedef struct {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf failed;
    ns_error *err;
} decoder;

static void __attribute__((noreturn)) give_up(decoder *d, const char *cause)
{
    ns_error_set(d->err, "cannot read it as a JPEG: %s", cause);
    longjmp(d->failed, 1);
}

static void on_error(j_common_ptr jpeg)
{
    char cause[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, cause);
    give_up((decoder *)jpeg, jpeg->err->msg_code == JWRN_JPEG_EOF ? "the file ends early" : cause);
}

/* libjpeg only warns of damage, and goes on with made-up pixels. */
static void on_message(j_common_ptr jpeg, int level)
{
    int code = jpeg->err->msg_code;
    bool in_header = ((j_decompress_ptr)jpeg)->input_scan_number == 0;
    bool harmless = code == JWRN_JFIF_MAJOR || code == JWRN_NOT_SEQUENTIAL ||
                    (code == JWRN_EXTRANEOUS_DATA && in_header);
    if (level < 0 && !harmless)
        on_error(jpeg);
}

static void on_progress(j_common_ptr jpeg)
{
    if (((j_decompress_ptr)jpeg)->input_scan_number > MOST_SCANS)
        give_up((decoder *)jpeg, "more than the limit of 500 scans");
}

static int orientation_of(const struct jpeg_decompress_struct *jpeg)
{
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next) {
        if (marker->data_length >= 6 && memcmp(marker->data, "Exif\0", 6) == 0)
            return ns_exif_orientation(marker->data + 6, marker->data_length - 6);
    }
    return 1;
}

/* In place. Adobe's files hold 255 for no ink. */
static void inks_to_rgb(uint8_t *pixels, int64_t count, bool adobe)
{
    int flip = adobe ? 0 : 255;
    for (int64_t at = 0; at < count; at++) {
        int light = pixels[4 * at + 3] ^ flip;
        for (int c = 0; c < 3; c++)
            pixels[3 * at + c] = (uint8_t)(((pixels[4 * at + c] ^ flip) * light + 127) / 255);
    }
}

static void decode(decoder *d, ns_image *image, FILE *file, bool header_only)
{
    struct jpeg_decompress_struct *jpeg = &d->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &d->progress;
    jpeg_stdio_src(jpeg, file);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(jpeg, TRUE);
    *image = (ns_image){(int)jpeg->image_width, (int)jpeg->image_height,
                        jpeg->num_components == 1 ? 1 : 3, .orientation = orientation_of(jpeg)};
    int64_t count = (int64_t)image->width * image->height;
    if (count > NS_MOST_PIXELS)
        give_up(d, "more than the limit of 100 million pixels");
    if (header_only)
        return;
    bool inks = jpeg->num_components == 4;
    jpeg->out_color_space = inks ? JCS_CMYK : image->channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_start_decompress(jpeg);
    image->pixels = NS_NEW(uint8_t, count * jpeg->output_components);
    for (int64_t y = 0; y < image->height; y++) {
        JSAMPROW row = image->pixels + y * image->width * jpeg->output_components;
        jpeg_read_scanlines(jpeg, &row, 1);
    }
    if (inks)
        inks_to_rgb(image->pixels, count, jpeg->saw_Adobe_marker);
    jpeg_finish_decompress(jpeg);
}

static ns_status try_decoding(decoder *d, ns_image *image, FILE *file, bool header_only)
{
    if (setjmp(d->failed))
        return NS_BAD_INPUT;
    decode(d, image, file, header_only);
    return NS_OK;
}

ns_status ns_jpeg_decode(ns_image *image, FILE *file, bool header_only, ns_error *err)
{
    decoder d = {.progress.progress_monitor = on_progress, .err = err};
    d.jpeg.err = jpeg_std_error(&d.errors);
    d.errors.error_exit = on_error;
    d.errors.emit_message = on_message;
    ns_status status = try_decoding(&d, image, file, header_only);
    jpeg_destroy_decompress(&d.jpeg);
    return status;
}
