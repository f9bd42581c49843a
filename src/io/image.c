#include "io/image.h"

#include <errno.h>
#include <string.h>

#include "core/memory.h"
#include "io/jpeg.h"
#include "io/png.h"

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
    uint8_t *to = image->pixels = NS_NEW(uint8_t, (int64_t)stored.width * stored.height * channels);
    for (int y = 0; y < image->height; y++) {
        for (int x = 0; x < image->width; x++) {
            int64_t column = swapped ? y : x, row = swapped ? x : y;
            column = x_back ? stored.width - 1 - column : column;
            row = y_back ? stored.height - 1 - row : row;
            for (int c = 0; c < channels; c++)
                *to++ = stored.pixels[(row * stored.width + column) * channels + c];
        }
    }
    free(stored.pixels);
}

static ns_status decode(ns_image *image, FILE *file, bool header_only, ns_error *err)
{
    int first = ungetc(getc(file), file);
    if (first == 0x89)
        return ns_png_decode(image, file, header_only, err);
    if (first == 0xff)
        return ns_jpeg_decode(image, file, header_only, err);
    return ns_fail(err, NS_BAD_INPUT, "%s",
                   ferror(file)   ? strerror(errno)
                   : first == EOF ? "the file is empty"
                                  : "not a PNG or JPEG file");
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
        return ns_fail(err, status, "%s: %s", path, err->message);
    }
    turn_upright(image);
    return NS_OK;
}
