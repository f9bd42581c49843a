#include "io/idx.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <zlib.h>

#include "core/memory.h"

#define UNSIGNED_BYTE 0x08
#define MAX_BYTES 16e9
#define CHUNK (16 << 20)

static ns_status check_stream(gzFile file, const char *path, ns_error *err)
{
    int code;
    gzerror(file, &code);
    if (code == Z_ERRNO)
        return ns_fail(err, NS_BAD_INPUT, "%s: %s", path, strerror(errno));
    if (code == Z_BUF_ERROR)
        return ns_fail(err, NS_BAD_INPUT, "%s: cut off: the gzip stream ends early", path);
    if (code != Z_OK)
        return ns_fail(err, NS_BAD_INPUT, "%s: the gzip stream is damaged", path);
    return NS_OK;
}

static ns_status read_word(gzFile file, const char *path, uint8_t word[4], ns_error *err)
{
    if (gzread(file, word, 4) == 4)
        return NS_OK;
    NS_TRY(check_stream(file, path, err));
    return ns_fail(err, NS_BAD_INPUT, "%s: cut off inside the IDX header", path);
}

static ns_status read_header(ns_idx *idx, gzFile file, const char *path, ns_error *err)
{
    uint8_t word[4];
    NS_TRY(read_word(file, path, word, err));
    if (word[0] != 0 || word[1] != 0 || word[3] < 1 || word[3] > 4)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: not an IDX file: it starts with %02x %02x %02x %02x, not 00 00 08 and "
                       "1 to 4 dimensions",
                       path, word[0], word[1], word[2], word[3]);
    if (word[2] != UNSIGNED_BYTE)
        return ns_fail(err, NS_BAD_INPUT, "%s: IDX element type 0x%02x; expected bytes (0x08)",
                       path, word[2]);
    idx->rank = word[3];
    double total = 1;
    for (int i = 0; i < idx->rank; i++) {
        NS_TRY(read_word(file, path, word, err));
        idx->sizes[i] = (int64_t)word[0] << 24 | word[1] << 16 | word[2] << 8 | word[3];
        total *= (double)idx->sizes[i];
    }
    if (total == 0)
        return ns_fail(err, NS_BAD_INPUT, "%s: holds nothing: a size in its header is 0", path);
    if (total > MAX_BYTES || idx->sizes[0] > INT32_MAX)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: its header announces %" PRId64 " items and %.3g bytes; the limit is "
                       "2^31 items and %.0f GB",
                       path, idx->sizes[0], total, MAX_BYTES / 1e9);
    return NS_OK;
}

ns_status ns_idx_open(ns_idx *idx, const char *path, ns_error *err)
{
    *idx = (ns_idx){.sizes = {1, 1, 1, 1}, path, gzopen(path, "rb")};
    if (!idx->file)
        return ns_fail(err, NS_BAD_INPUT, "%s: %s", path, strerror(errno));
    return read_header(idx, idx->file, path, err);
}

static int64_t total_of(const ns_idx *idx)
{
    return idx->sizes[0] * idx->sizes[1] * idx->sizes[2] * idx->sizes[3];
}

ns_status ns_idx_read(ns_idx *idx, uint8_t *bytes, int64_t count, ns_error *err)
{
    int got = gzread(idx->file, bytes, (unsigned)count);
    idx->done += got;
    if (got != count) {
        NS_TRY(check_stream(idx->file, idx->path, err));
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: cut off after %" PRId64 " of the %" PRId64
                       " data bytes that its header announces",
                       idx->path, idx->done, total_of(idx));
    }
    if (idx->done == total_of(idx) && gzgetc(idx->file) != -1)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: longer than the %" PRId64 " data bytes that its header announces",
                       idx->path, total_of(idx));
    return idx->done == total_of(idx) ? check_stream(idx->file, idx->path, err) : NS_OK;
}

/* Memory follows the bytes that arrive, not the header's claim. */
ns_status ns_idx_read_all(ns_idx *idx, uint8_t **bytes, ns_error *err)
{
    *bytes = NULL;
    ns_status status = NS_OK;
    while (status == NS_OK && idx->done < total_of(idx)) {
        int64_t wanted = NS_MIN(CHUNK, total_of(idx) - idx->done);
        *bytes = ns_resize(*bytes, idx->done + wanted, 1);
        status = ns_idx_read(idx, *bytes + idx->done, wanted, err);
    }
    if (status != NS_OK) {
        free(*bytes);
        *bytes = NULL;
    }
    return status;
}

void ns_idx_close(ns_idx *idx)
{
    if (idx->file)
        gzclose(idx->file);
    idx->file = NULL;
}
