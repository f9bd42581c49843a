#include "data/manifest/image_store.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/memory.h"
#include "core/random.h"
#include "data/cache.h"
#include "io/images/resize.h"

#define BLOCK (1 << 20) /* digests depend on it */

typedef struct {
    int64_t count;
    int32_t height, width, channels, features;
    uint64_t key;
    uint64_t digest; /* of the fields before the key, and the pixels */
} trailer;

static ns_image_set shape_of(const trailer *t)
{
    return (ns_image_set){
        t->count,           t->height,          t->width, t->channels, .features = t->features,
        .has_digest = true, .digest = t->digest};
}

static int64_t pixel_bytes(const ns_image_set *shape)
{
    return shape->count * (int64_t)ns_bytes_per_image(shape);
}

static bool compute_digest(int file, const trailer *t, int64_t bytes, uint64_t *digest)
{
    uint8_t *block = NS_NEW(uint8_t, BLOCK);
    bool read = true;
    *digest = ns_hash(0, t, offsetof(trailer, key));
    for (int64_t done = 0; read && done < bytes; done += BLOCK) {
        size_t size = (size_t)NS_MIN(BLOCK, bytes - done);
        read = ns_read_at(file, block, size, done);
        *digest = ns_hash(*digest, block, size);
    }
    free(block);
    return read;
}

static bool read_trailer(ns_image_set *images, int file, uint64_t key, int64_t count, bool verify)
{
    struct stat info;
    trailer t;
    if (fstat(file, &info) || !ns_read_at(file, &t, sizeof t, info.st_size - (int64_t)sizeof t))
        return false;
    int64_t bytes = info.st_size - (int64_t)sizeof t;
    double announced = (double)t.count * t.height * t.width * t.channels * (t.features ? 4 : 1);
    uint64_t digest;
    if (t.key != key || t.count != count || announced != (double)bytes ||
        (verify && (!compute_digest(file, &t, bytes, &digest) || digest != t.digest)))
        return false;
    *images = shape_of(&t);
    return true;
}

bool ns_image_store_open(ns_image_set *images, const char *path, uint64_t key, int64_t count,
                         bool verify)
{
    int file = ns_cache_open(path);
    if (file < 0)
        return false;
    bool sound = read_trailer(images, file, key, count, verify) &&
                 (images->file = fdopen(file, "r")) != NULL;
    if (!sound)
        close(file);
    return sound;
}

size_t ns_image_store_bytes(const ns_image_set *images)
{
    return ns_image_set_bytes(images) + sizeof(trailer);
}

static ns_status write_error(const ns_image_writer *writer, ns_error *err)
{
    return ns_fail(err, NS_FAILED,
                   "%s: cannot write its %.0f MB: %s; data.cache can name another folder",
                   writer->output.path, (double)ns_ceil_div(pixel_bytes(&writer->shape), 1000000),
                   strerror(errno));
}

ns_status ns_image_writer_open(ns_image_writer *writer, const char *path, const ns_image_set *shape,
                               ns_error *err)
{
    *writer = (ns_image_writer){.shape = *shape};
    NS_TRY(ns_output_open(&writer->output, path, err));
    writer->file = open(writer->output.temporary, O_RDWR);
    /* A full disk shows at once, where the file system can reserve. */
    if (writer->file < 0 ||
        (fallocate(writer->file, 0, 0, pixel_bytes(shape) + (int64_t)sizeof(trailer)) &&
         (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)))
        return write_error(writer, err);
    return NS_OK;
}

ns_status ns_image_writer_put(ns_image_writer *writer, int64_t number, const uint8_t *image,
                              ns_error *err)
{
    size_t bytes = ns_bytes_per_image(&writer->shape);
    return ns_write_at(writer->file, image, bytes, number * (int64_t)bytes)
               ? NS_OK
               : write_error(writer, err);
}

ns_status ns_image_writer_make_grey(ns_image_writer *writer, ns_error *err)
{
    writer->shape.channels = 1;
    int64_t pixels = pixel_bytes(&writer->shape);
    uint8_t *block = NS_NEW(uint8_t, 3 * (int64_t)BLOCK);
    bool going = true;
    for (int64_t done = 0; going && done < pixels; done += BLOCK) {
        size_t size = (size_t)NS_MIN(BLOCK, pixels - done);
        going = ns_read_at(writer->file, block, 3 * size, 3 * done);
        for (size_t at = 0; at < size; at++)
            block[at] = ns_luma(block + 3 * at);
        going = going && ns_write_at(writer->file, block, size, done);
    }
    ns_status status = going ? NS_OK : write_error(writer, err);
    free(block);
    return status;
}

ns_status ns_image_writer_commit(ns_image_writer *writer, uint64_t key, ns_error *err)
{
    const ns_image_set *shape = &writer->shape;
    int64_t bytes = pixel_bytes(shape);
    trailer t = {shape->count,    shape->height,   shape->width,
                 shape->channels, shape->features, .key = key};
    if (!compute_digest(writer->file, &t, bytes, &t.digest) ||
        !ns_write_at(writer->file, &t, sizeof t, bytes) ||
        ftruncate(writer->file, bytes + (int64_t)sizeof t) || fsync(writer->file))
        return write_error(writer, err);
    close(writer->file);
    return ns_output_commit(&writer->output, err);
}

void ns_image_writer_close(ns_image_writer *writer)
{
    if (writer->output.path && writer->file >= 0)
        close(writer->file);
    ns_output_discard(&writer->output);
}
