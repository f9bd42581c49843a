#include "io/images/jpeg.h"

#include <jpeglib.h>

#include <jerror.h>
#include <setjmp.h>
#include <string.h>

#include "core/memory.h"
#include "io/images/exif.h"

#define MAX_SCANS 500 /* a small progressive file can otherwise take minutes */
#define LOOK_AHEAD 8  /* the bytes of libjpeg's bit buffer */

typedef struct {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf failed;
    ns_error *err;
    FILE *file;
    off_t scan_start; /* of a file with one Huffman-coded scan; otherwise 0 */
    bool padded;      /* behind the header */
} decoder;

/* The coded bits between two markers. */
typedef struct {
    FILE *file;
    int64_t bytes;   /* read so far */
    uint32_t latest; /* the last four of them */
    int bits_left;
    uint8_t ones, zeros; /* the bits that were so in any byte */
    bool at_marker;
} segment;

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

static bool next_byte(segment *s)
{
    int byte = s->at_marker ? EOF : getc(s->file), code = byte;
    while (code == 0xff)
        code = getc(s->file);
    s->at_marker = byte == EOF || (byte == 0xff && code != 0);
    if (s->at_marker)
        return false;
    s->bytes++;
    s->latest = s->latest << 8 | (uint32_t)byte;
    s->bits_left = 8;
    s->ones |= byte;
    s->zeros |= ~byte;
    return true;
}

/* 0 once the marker is reached. */
static int next_bit(segment *s)
{
    return s->bits_left > 0 || next_byte(s) ? (int)(s->latest >> --s->bits_left & 1) : 0;
}

/* Passes over a code and the bits of its value, and returns its symbol: run << 4 | bits. */
static int skip_code(segment *s, const JHUFF_TBL *table)
{
    for (int length = 1, offset = 0, first = 0; length <= 16; length++) {
        offset = 2 * offset + next_bit(s);
        if (offset < table->bits[length]) {
            int symbol = table->huffval[(first + offset) & 255];
            for (int bit = 0; bit < (symbol & 15); bit++)
                next_bit(s);
            return symbol;
        }
        offset -= table->bits[length];
        first += table->bits[length];
    }
    return 0;
}

/* Whether a whole MCU was there. */
static bool skip_mcu(segment *s, const struct jpeg_decompress_struct *jpeg)
{
    for (int block = 0; block < jpeg->blocks_in_MCU; block++) {
        const jpeg_component_info *component = jpeg->cur_comp_info[jpeg->MCU_membership[block]];
        skip_code(s, jpeg->dc_huff_tbl_ptrs[component->dc_tbl_no]);
        for (int at = 1, symbol; at < DCTSIZE2; at += 1 + (symbol >> 4)) {
            symbol = skip_code(s, jpeg->ac_huff_tbl_ptrs[component->ac_tbl_no]);
            if ((symbol & 15) == 0 && symbol != 0xf0)
                break;
        }
    }
    return !s->at_marker;
}

/* An encoder fills its last byte with ones. Zeros are what a lost part of a file reads as. */
static bool ends_a_code(const segment *s)
{
    return s->latest != 0 && (~s->latest & ((1u << s->bits_left) - 1)) == 0;
}

/* Padding follows an encoder's end. Damage that makes the MCUs run out early leaves the true last
 * ones over instead, with that end just before the marker. */
static bool rest_is_padding(segment *s, const struct jpeg_decompress_struct *jpeg)
{
    segment end = *s, last = *s;
    s->ones = s->zeros = 0;
    while (skip_mcu(s, jpeg))
        last = *s;
    bool text = s->ones < 0x80, repeated = (s->ones & s->zeros) == 0 && s->bytes > end.bytes + 1;
    bool coded = last.bytes == s->bytes && ends_a_code(&last) && !text && !repeated;
    return end.bytes == s->bytes || (ends_a_code(&end) && !coded);
}

static bool scan_is_whole(decoder *d)
{
    const struct jpeg_decompress_struct *jpeg = &d->jpeg;
    int64_t left = (int64_t)jpeg->MCUs_per_row * jpeg->MCU_rows_in_scan;
    int64_t interval = jpeg->restart_interval ? jpeg->restart_interval : left;
    bool whole = fseeko(d->file, d->scan_start, SEEK_SET) == 0;
    for (; whole && left > 0; left -= interval) {
        segment s = {.file = d->file};
        for (int64_t mcu = 0; whole && mcu < NS_MIN(interval, left); mcu++)
            whole = skip_mcu(&s, jpeg);
        whole = whole && rest_is_padding(&s, jpeg);
    }
    return whole;
}

/* Whether the `count` bytes before `end` are text or one byte repeated, which coded data are not.
 * A run that starts before libjpeg's look-ahead has been decoded as pixels. */
static bool is_filler(FILE *file, off_t end, int count)
{
    uint8_t before[LOOK_AHEAD + 1];
    if (fseeko(file, end - count - (off_t)sizeof before, SEEK_SET) ||
        fread(before, sizeof before, 1, file) != 1)
        return false;
    int first = getc(file);
    bool repeated = true, text = first < 0x80, decoded = true;
    for (size_t at = 0; at < sizeof before; at++)
        decoded &= before[at] == first;
    for (int at = 1; at < count && (repeated || text); at++) {
        int byte = getc(file);
        repeated &= byte == first;
        text &= byte < 0x80;
    }
    return (repeated || text) && !decoded;
}

/* Of a progressive file: whether its scans have given every bit of every coefficient. */
static bool has_all_scans(const struct jpeg_decompress_struct *jpeg)
{
    bool all = true;
    for (int at = 0; at < jpeg->num_components * DCTSIZE2; at++)
        all &= jpeg->coef_bits[at / DCTSIZE2][at % DCTSIZE2] == 0;
    return all;
}

static off_t position_of(const decoder *d)
{
    return ftello(d->file) - (off_t)d->jpeg.src->bytes_in_buffer;
}

/* libjpeg gives one warning for padding and for the data that damage leaves over. */
static bool skipped_padding(decoder *d)
{
    if (d->jpeg.input_scan_number == 0 || (d->scan_start > 0 && d->padded))
        return true;
    off_t resume_at = ftello(d->file);
    d->padded = true;
    bool padding = d->scan_start > 0 ? scan_is_whole(d)
                                     : is_filler(d->file, position_of(d), d->errors.msg_parm.i[0]);
    return fseeko(d->file, resume_at, SEEK_SET) == 0 && padding;
}

/* libjpeg only warns of damage, and goes on with made-up pixels. */
static void on_message(j_common_ptr jpeg, int level)
{
    int code = jpeg->err->msg_code;
    bool harmless = level >= 0 || code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM ||
                    code == JWRN_NOT_SEQUENTIAL ||
                    (code == JWRN_EXTRANEOUS_DATA && skipped_padding((decoder *)jpeg));
    if (!harmless)
        on_error(jpeg);
}

static void on_progress(j_common_ptr jpeg)
{
    if (((j_decompress_ptr)jpeg)->input_scan_number > MAX_SCANS)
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

static void decode(decoder *d, ns_image *image, bool header_only)
{
    struct jpeg_decompress_struct *jpeg = &d->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &d->progress;
    jpeg_stdio_src(jpeg, d->file);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(jpeg, TRUE);
    *image = (ns_image){(int)jpeg->image_width, (int)jpeg->image_height,
                        jpeg->num_components == 1 ? 1 : 3, .orientation = orientation_of(jpeg)};
    int64_t count = (int64_t)image->width * image->height;
    if (count > NS_MAX_PIXELS)
        give_up(d, NS_TOO_MANY_PIXELS);
    if (header_only)
        return;
    if (!jpeg_has_multiple_scans(jpeg) && !jpeg->arith_code)
        d->scan_start = position_of(d);
    bool inks = jpeg->num_components == 4;
    jpeg->out_color_space = inks ? JCS_CMYK : image->channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_start_decompress(jpeg);
    if (jpeg->progressive_mode && d->padded && !has_all_scans(jpeg))
        give_up(d, "Corrupt JPEG data: extraneous bytes in place of scans");
    image->pixels = NS_NEW(uint8_t, count * jpeg->output_components);
    for (int64_t y = 0; y < image->height; y++) {
        JSAMPROW row = image->pixels + y * image->width * jpeg->output_components;
        jpeg_read_scanlines(jpeg, &row, 1);
    }
    if (inks)
        inks_to_rgb(image->pixels, count, jpeg->saw_Adobe_marker);
    jpeg_finish_decompress(jpeg);
}

static ns_status try_decoding(decoder *d, ns_image *image, bool header_only)
{
    if (setjmp(d->failed))
        return NS_BAD_INPUT;
    decode(d, image, header_only);
    return NS_OK;
}

ns_status ns_jpeg_decode(ns_image *image, FILE *file, bool header_only, ns_error *err)
{
    decoder d = {.progress.progress_monitor = on_progress, .err = err, .file = file};
    d.jpeg.err = jpeg_std_error(&d.errors);
    d.errors.error_exit = on_error;
    d.errors.emit_message = on_message;
    ns_status status = try_decoding(&d, image, header_only);
    jpeg_destroy_decompress(&d.jpeg);
    return status;
}
