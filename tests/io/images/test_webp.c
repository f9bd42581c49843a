#include <webp/encode.h>

#include "tests/io/images/images.h"

typedef struct {
    uint8_t bytes[1024];
    uint32_t size;
} chunks;

static void add_chunk(chunks *to, const char name[4], const void *bytes, uint32_t size)
{
    memcpy(to->bytes + to->size, name, 4);
    memcpy(to->bytes + to->size + 4, &size, 4);
    memcpy(to->bytes + to->size + 8, bytes, size);
    to->size += 8 + size + size % 2;
}

static void add_pixels(chunks *to, const uint8_t *rgba, int width, int height)
{
    uint8_t *file;
    size_t size = WebPEncodeLosslessRGBA(rgba, width, height, 4 * width, &file);
    add_chunk(to, "VP8L", file + 20, (uint32_t)size - 20);
    WebPFree(file);
}

static const char *write_webp(const chunks *body)
{
    chunks file = {0};
    add_chunk(&file, "RIFF", body->bytes, body->size);
    return test_file("a.webp", file.bytes, file.size);
}

static const uint8_t two_pixels[] = {1, 2, 3, 255, 4, 5, 6, 255};

/* Two pixels at x = 2 of a canvas, whose sides are stored less one. */
static const char *write_animation(int frames, uint8_t width, uint8_t upper_bytes)
{
    chunks body = {"WEBP", 4}, frame = {{1, [6] = 1}, 16};
    add_chunk(&body, "VP8X", BYTES(2, 0, 0, 0, width - 1, upper_bytes, 0, 0, upper_bytes, 0), 10);
    add_chunk(&body, "ANIM", BYTES(0, 0, 0, 0, 0, 0), 6);
    add_pixels(&frame, two_pixels, 2, 1);
    for (int at = 0; at < frames; at++)
        add_chunk(&body, "ANMF", frame.bytes, frame.size);
    return write_webp(&body);
}

TEST(webps_may_be_lossless_lossy_transparent_or_turned)
{
    chunks body = {"WEBP", 4};
    add_pixels(&body, BYTES(1, 2, 3, 255, 0, 0, 0, 51), 2, 1);
    CU_ASSERT(HAS_PIXELS(read_image(write_webp(&body)), 1, 2, 3, 204, 204, 204));

    uint8_t *file;
    size_t size = WebPEncodeRGB(BYTES(200, 30, 60), 1, 1, 3, 100, &file);
    const uint8_t *lossy = read_image(test_file("b.webp", file, size)).pixels;
    CU_ASSERT(abs(lossy[0] - 200) < 4 && abs(lossy[1] - 30) < 4 && abs(lossy[2] - 60) < 4);
    WebPFree(file);

    static const char exif[] = "Exif\0\0MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0\10\0\0\0\0\0";
    for (uint32_t prefix = 0; prefix <= 6; prefix += 6) {
        body = (chunks){"WEBP", 4};
        add_chunk(&body, "VP8X", BYTES(8, 0, 0, 0, 1, 0, 0, 0, 0, 0), 10);
        add_pixels(&body, two_pixels, 2, 1);
        add_chunk(&body, "EXIF", &exif[prefix], sizeof exif - prefix);
        ns_image turned = read_image(write_webp(&body));
        CU_ASSERT(turned.width == 1 && HAS_PIXELS(turned, 4, 5, 6, 1, 2, 3));
    }
    CU_ASSERT(no_cut_is_read(write_webp(&body)));
}

TEST(a_webp_has_one_frame_within_the_limit)
{
    CU_ASSERT(HAS_PIXELS(read_image(write_animation(1, 4, 0)), 255, 255, 255, 255, 255, 255, 1, 2,
                         3, 4, 5, 6));
    CU_ASSERT(is_refused(write_animation(2, 4, 0), true,
                         "a.webp: cannot read it as a WebP: it has 2 frames"));
    CU_ASSERT(is_refused(write_animation(1, 3, 0), true, "damaged"));
    CU_ASSERT(is_refused(write_animation(1, 4, 40), true, NS_TOO_MANY_PIXELS));
}
