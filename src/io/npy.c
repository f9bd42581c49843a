#include "io/npy.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "core/memory.h"
#include "io/half.h"

#define LONGEST_HEADER 10000 /* as NumPy's own reader */

/* The header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), } */
static const char *value_of(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    at = at ? strchr(at, ':') : NULL;
    return at ? at + 1 + strspn(at + 1, " '\"(") : "";
}

static ns_status parse_header(ns_npy *npy, const char *header, ns_error *err)
{
    const char *type = value_of(header, "descr"), *at = value_of(header, "shape");
    if (strncmp(type, "<f", 2) != 0 || !type[2] || !strchr("248", type[2]))
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: its elements are of type %.4s; expected little-endian float16, float32 "
                       "or float64",
                       npy->path, type);
    npy->element_bytes = type[2] - '0';
    double columns = 1;
    for (char *end; isdigit((unsigned char)*at) && npy->shape.rank < 4;
         at = end + strspn(end, "L, ")) {
        int64_t size = npy->shape.sizes[npy->shape.rank] = strtoll(at, &end, 10);
        columns *= npy->shape.rank++ > 0 ? (double)size : 1;
    }
    if (npy->shape.rank == 0 || *at != ')' || columns > 1e15)
        return ns_fail(err, NS_BAD_INPUT, "%s: expected a shape of 1 to 4 dimensions", npy->path);
    if (npy->shape.rank > 1 && strncmp(value_of(header, "fortran_order"), "False", 5) != 0)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: stored in Fortran order; save numpy.ascontiguousarray of it",
                       npy->path);
    npy->rows = npy->shape.sizes[0];
    npy->columns = (int64_t)columns;
    return NS_OK;
}

static ns_status read_header(ns_npy *npy, ns_error *err)
{
    uint8_t start[8];
    if (fread(start, 1, 8, npy->file) != 8 || memcmp(start, "\x93NUMPY", 6) != 0)
        return ns_fail(err, NS_BAD_INPUT, "%s: not a .npy file, as numpy.save writes", npy->path);
    if (start[6] < 1 || start[6] > 3)
        return ns_fail(err, NS_BAD_INPUT, "%s: .npy version %d; expected 1 to 3", npy->path,
                       start[6]);
    size_t length_bytes = start[6] == 1 ? 2 : 4;
    uint32_t length = 0;
    char header[LONGEST_HEADER + 1] = "";
    if (fread(&length, length_bytes, 1, npy->file) != 1 || length > LONGEST_HEADER ||
        fread(header, 1, length, npy->file) != length)
        return ns_fail(err, NS_BAD_INPUT, "%s: its header is cut off or damaged", npy->path);
    npy->data_offset = (int64_t)(8 + length_bytes + length);
    return parse_header(npy, header, err);
}

ns_status ns_npy_open(ns_npy *npy, const char *path, ns_error *err)
{
    *npy = (ns_npy){.path = ns_format("%s", path), .file = fopen(path, "rb")};
    struct stat info;
    if (!npy->file || fstat(fileno(npy->file), &info))
        return ns_fail(err, NS_BAD_INPUT, "%s: %s", path, strerror(errno));
    NS_TRY(read_header(npy, err));
    double announced = (double)npy->rows * (double)npy->columns * npy->element_bytes;
    double held = (double)(info.st_size - npy->data_offset);
    if (held != announced)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: holds %.0f data bytes, but its header announces %.0f", path, held,
                       announced);
    return NS_OK;
}

ns_status ns_npy_read(const ns_npy *npy, int64_t first, int64_t count, float *values, ns_error *err)
{
    int64_t total = count * npy->columns, width = npy->element_bytes;
    void *raw = width == 4 ? values : ns_alloc(total, (size_t)width);
    bool read = fseeko(npy->file, npy->data_offset + first * npy->columns * width, SEEK_SET) == 0 &&
                fread(raw, (size_t)width, (size_t)total, npy->file) == (size_t)total;
    if (width != 4) {
        for (int64_t i = 0; i < total; i++)
            values[i] = width == 2 ? ns_from_half(((uint16_t *)raw)[i]) : (float)((double *)raw)[i];
        free(raw);
    }
    if (!read)
        return ns_fail(err, NS_BAD_INPUT, "%s: %s", npy->path,
                       ferror(npy->file) ? strerror(errno) : "cut off while it was being read");
    return NS_OK;
}

void ns_npy_close(ns_npy *npy)
{
    if (npy->file)
        fclose(npy->file);
    free(npy->path);
    *npy = (ns_npy){0};
}
