#include "io/images/png.h"

#include <errno.h>
#include <png.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#include "core/memory.h"
#include "io/images/exif.h"

static void on_error(png_structp png, png_const_charp cause)
{
    ns_error_set(png_get_error_ptr(png), "%s", cause);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp cause)
{
    (void)png;
    (void)cause;
}

/* Not libpng's simplified reader, which would apply the file's gamma to the ids. */
static void decode_ids(png_structp png, png_infop info, void *result)
{
    ns_id_map *map = result;
    map->width = (int)png_get_image_width(png, info);
    map->height = (int)png_get_image_height(png, info);
    int type = png_get_color_type(png, info), depth = png_get_bit_depth(png, info);
    if (type & PNG_COLOR_MASK_COLOR && depth == 16)
        png_error(png, "16 bits a colour; ids need 8");
    if (type == PNG_COLOR_TYPE_PALETTE)
        png_set_palette_to_rgb(png);
    png_set_packing(png);
    png_set_swap(png);
    png_set_strip_alpha(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);

    /* Each row is decoded into the start of its own ids, and then widened from the right. */
    int bytes = (int)png_get_rowbytes(png, info) / map->width;
    map->ids = NS_NEW(int32_t, (int64_t)map->width * map->height);
    for (int pass = 0; pass < passes; pass++) {
        for (int64_t y = 0; y < map->height; y++)
            png_read_row(png, (png_bytep)(map->ids + y * map->width), NULL);
    }
    png_read_end(png, NULL);
    for (int64_t y = 0; y < map->height; y++) {
        int32_t *row = map->ids + y * map->width;
        for (int x = map->width - 1; x >= 0; x--) {
            const uint8_t *pixel = (const uint8_t *)row + x * bytes;
            row[x] = pixel[0] | (bytes > 1 ? pixel[1] << 8 : 0) | (bytes > 2 ? pixel[2] << 16 : 0);
        }
    }
}

/* libpng reads an animation's first frame in silence. acTL starts with the number of frames. */
static void check_one_frame(png_structp png, png_infop info)
{
    png_unknown_chunkp control;
    if (png_get_unknown_chunks(png, info, &control) > 0 && control->size >= 4 &&
        png_get_uint_32(control->data) > 1)
        png_error(png, "it has several frames; save each as a file of its own");
}

static void decode_header(png_structp png, png_infop info, void *result)
{
    check_one_frame(png, info);
    png_bytep exif;
    png_uint_32 size;
    *(ns_image *)result = (ns_image){
        (int)png_get_image_width(png, info), (int)png_get_image_height(png, info),
        png_get_color_type(png, info) & PNG_COLOR_MASK_COLOR ? 3 : 1,
        .orientation =
            png_get_eXIf_1(png, info, &size, &exif) ? ns_exif_orientation(exif, size) : 1};
}

static void decode_image(png_structp png, png_infop info, void *result)
{
    ns_image *image = result;
    decode_header(png, info, image);
    png_set_expand(png);
    png_set_swap(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    int64_t stride = (int64_t)png_get_rowbytes(png, info);
    image->pixels = NS_NEW(uint8_t, image->height * stride);
    for (int pass = 0; pass < passes; pass++) {
        for (int64_t y = 0; y < image->height; y++)
            png_read_row(png, image->pixels + y * stride, NULL);
    }
    png_read_end(png, NULL);
    ns_image_take_samples(image, png_get_channels(png, info) > image->channels,
                          png_get_bit_depth(png, info) == 16);
}

typedef void decoder(png_structp png, png_infop info, void *result);

static ns_status try_decoding(png_structp png, png_infop info, decoder *decode, void *result)
{
    if (setjmp(png_jmpbuf(png)))
        return NS_BAD_INPUT;
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_ALWAYS, (png_const_bytep) "acTL", 1);
    png_read_info(png, info);
    if ((int64_t)png_get_image_width(png, info) * png_get_image_height(png, info) > NS_MAX_PIXELS)
        png_error(png, NS_TOO_MANY_PIXELS);
    decode(png, info, result);
    return NS_OK;
}

/* The message gives the cause alone. */
static ns_status decode_file(FILE *file, decoder *decode, void *result, ns_error *err)
{
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, err, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    if (!info)
        ns_fatal("out of memory");
    png_init_io(png, file);
    ns_status status = try_decoding(png, info, decode, result);
    if (status != NS_OK && feof(file))
        ns_error_set(err, "the file ends early");
    png_destroy_read_struct(&png, &info, NULL);
    return status;
}

ns_status ns_png_read_ids(ns_id_map *map, const char *path, ns_error *err)
{
    *map = (ns_id_map){0};
    FILE *file = fopen(path, "rb");
    if (!file)
        return ns_fail(err, NS_BAD_INPUT, "%s: %s", path, strerror(errno));
    ns_status status = decode_file(file, decode_ids, map, err);
    if (status != NS_OK) {
        ns_error_set(err, "%s: cannot read it as a panoptic PNG: %s", path, err->message);
        free(map->ids);
        map->ids = NULL;
    }
    fclose(file);
    return status;
}

ns_status ns_png_decode(ns_image *image, FILE *file, bool header_only, ns_error *err)
{
    if (decode_file(file, header_only ? decode_header : decode_image, image, err) != NS_OK)
        return ns_fail(err, NS_BAD_INPUT, "cannot read it as a PNG: %s", err->message);
    return NS_OK;
}

uint8_t *ns_png_encode(const uint8_t *pixels, int height, int width, int channels, size_t *size)
{
    static const png_uint_32 formats[] = {PNG_FORMAT_GRAY, PNG_FORMAT_GA, PNG_FORMAT_RGB,
                                          PNG_FORMAT_RGBA};
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)width,
                       .height = (png_uint_32)height,
                       .format = formats[channels - 1]};
    *size = PNG_IMAGE_PNG_SIZE_MAX(image);
    uint8_t *bytes = ns_alloc(1, *size);
    if (!png_image_write_to_memory(&image, bytes, size, 0, pixels, 0, NULL))
        ns_fatal("cannot encode a PNG: %s", image.message);
    return bytes;
}

/* A text chunk may follow the header, which ends at byte 33. Its CRC covers its type and text. */
void ns_png_put_marked(FILE *out, const uint8_t *png, size_t size)
{
    static const char chunk[] = "tEXtSoftware\0" NS_PNG_MARK;
    png_byte length[4], sum[4];
    png_save_uint_32(length, sizeof chunk - 5);
    png_save_uint_32(sum, (png_uint_32)crc32(0, (const Bytef *)chunk, sizeof chunk - 1));
    fwrite(png, 1, 33, out);
    fwrite(length, 1, 4, out);
    fwrite(chunk, 1, sizeof chunk - 1, out);
    fwrite(sum, 1, 4, out);
    fwrite(png + 33, 1, size - 33, out);
}
