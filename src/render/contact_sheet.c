#include "render/contact_sheet.h"

#include <string.h>

#include "core/memory.h"
#include "io/images/png.h"

#define GAP_GREY 128

ns_contact_sheet_layout ns_lay_out_tiles(const ns_image_set *like, int count, int columns,
                                         int longest_side)
{
    if (count == 0 || like->features || like->channels > 4)
        return (ns_contact_sheet_layout){0};
    int stride = (int)ns_ceil_div(NS_MAX(like->height, like->width), longest_side);
    return (ns_contact_sheet_layout){NS_MIN(count, columns), (int)ns_ceil_div(count, columns),
                                     (int)ns_ceil_div(like->height, stride),
                                     (int)ns_ceil_div(like->width, stride), stride};
}

static uint8_t shrink(const ns_image_set *from, const uint8_t *pixels, int stride, int y, int x,
                      int channel)
{
    int sum = 0, count = 0;
    for (int row = y * stride; row < NS_MIN((y + 1) * stride, from->height); row++) {
        for (int column = x * stride; column < NS_MIN((x + 1) * stride, from->width); column++) {
            sum += pixels[(row * from->width + column) * from->channels + channel];
            count++;
        }
    }
    return (uint8_t)(sum / NS_MAX(count, 1));
}

uint8_t *ns_contact_sheet_png(ns_contact_sheet_layout layout, const ns_tile *tiles, int count,
                              size_t *size)
{
    if (layout.width == 0)
        return NULL;
    int channels = tiles->images->channels;
    int64_t down = layout.height + NS_TILE_GAP, across = layout.width + NS_TILE_GAP;
    int64_t height = layout.rows * down - NS_TILE_GAP,
            width = layout.columns * across - NS_TILE_GAP;
    size_t bytes = (size_t)(height * width * channels);
    uint8_t *sheet = memset(NS_NEW(uint8_t, bytes), GAP_GREY, bytes);
    for (int i = 0; i < count; i++) {
        uint8_t *corner =
            sheet + (i / layout.columns * down * width + i % layout.columns * across) * channels;
        uint8_t *pixels = tiles[i].images ? ns_pixels_of(tiles[i].images, tiles[i].image) : NULL;
        for (int at = 0; pixels && at < layout.height * layout.width * channels; at++) {
            int y = at / channels / layout.width, x = at / channels % layout.width;
            corner[(y * width + x) * channels + at % channels] =
                shrink(tiles[i].images, pixels, layout.stride, y, x, at % channels);
        }
        free(pixels);
    }
    uint8_t *png = ns_png_encode(sheet, (int)height, (int)width, channels, size);
    free(sheet);
    return png;
}
