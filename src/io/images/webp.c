#include "io/images/webp.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <webp/demux.h>

#include "core/memory.h"
#include "io/images/exif.h"

static int orientation_of(const WebPDemuxer *chunks)
{
    WebPChunkIterator exif;
    if (!WebPDemuxGetChunk(chunks, "EXIF", 1, &exif))
        return 1;
    /* Some writers keep JPEG's prefix. */
    size_t prefix = exif.chunk.size >= 6 && memcmp(exif.chunk.bytes, "Exif\0", 6) == 0 ? 6 : 0;
    int orientation = ns_exif_orientation(exif.chunk.bytes + prefix, exif.chunk.size - prefix);
    WebPDemuxReleaseChunkIterator(&exif);
    return orientation;
}

/* The one frame of an animation may cover only part of its transparent canvas. */
static bool decode_frame(ns_image *image, const WebPIterator *frame)
{
    bool alpha = frame->has_alpha || frame->width < image->width || frame->height < image->height;
    int64_t channels = 3 + alpha, stride = image->width * channels, size = image->height * stride;
    int64_t corner = frame->y_offset * stride + frame->x_offset * channels;
    image->pixels = NS_NEW(uint8_t, size);
    if (!(alpha ? WebPDecodeRGBAInto
                : WebPDecodeRGBInto)(frame->fragment.bytes, frame->fragment.size,
                                     image->pixels + corner, (size_t)(size - corner), (int)stride))
        return false;
    ns_image_take_samples(image, alpha, false);
    return true;
}

static ns_status decode_chunks(ns_image *image, const WebPDemuxer *chunks, bool header_only,
                               ns_error *err)
{
    *image = (ns_image){(int)WebPDemuxGetI(chunks, WEBP_FF_CANVAS_WIDTH),
                        (int)WebPDemuxGetI(chunks, WEBP_FF_CANVAS_HEIGHT), 3,
                        .orientation = orientation_of(chunks)};
    uint32_t frames = WebPDemuxGetI(chunks, WEBP_FF_FRAME_COUNT);
    if (frames != 1)
        return ns_fail(err, NS_BAD_INPUT, "it has %u frames; save each as a file of its own",
                       frames);
    if ((int64_t)image->width * image->height > NS_MAX_PIXELS)
        return ns_fail(err, NS_BAD_INPUT, NS_TOO_MANY_PIXELS);
    if (header_only)
        return NS_OK;
    WebPIterator frame;
    bool decoded = WebPDemuxGetFrame(chunks, 1, &frame) && decode_frame(image, &frame);
    WebPDemuxReleaseIterator(&frame);
    return decoded ? NS_OK : ns_fail(err, NS_BAD_INPUT, "its pixels are damaged");
}

static ns_status decode_bytes(ns_image *image, WebPData bytes, bool header_only, ns_error *err)
{
    uint32_t announced; /* the bytes after "RIFF" and this number */
    memcpy(&announced, bytes.bytes + 4, sizeof announced);
    if (bytes.size - 8 < announced)
        return ns_fail(err, NS_BAD_INPUT, "the file ends early");
    WebPDemuxer *chunks = WebPDemux(&bytes);
    if (!chunks)
        return ns_fail(err, NS_BAD_INPUT, "its header is damaged");
    ns_status status = decode_chunks(image, chunks, header_only, err);
    WebPDemuxDelete(chunks);
    return status;
}

/* The file is mapped, since its orientation lies behind the pixels. */
ns_status ns_webp_decode(ns_image *image, FILE *file, bool header_only, ns_error *err)
{
    struct stat info;
    void *map = fstat(fileno(file), &info)
                    ? MAP_FAILED
                    : mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, fileno(file), 0);
    if (map == MAP_FAILED)
        return ns_fail(err, NS_BAD_INPUT, "%s", strerror(errno));
    ns_status status = decode_bytes(image, (WebPData){map, (size_t)info.st_size}, header_only, err);
    munmap(map, (size_t)info.st_size);
    if (status != NS_OK)
        return ns_fail(err, status, "cannot read it as a WebP: %s", err->message);
    return NS_OK;
}
