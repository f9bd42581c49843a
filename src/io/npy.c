#include "io/npy.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "core/memory.h"
#include "io/half.h"

#define LONGEST_HEADER 10000 /* as NumPy's own reader */
#define BLOCK_ROWS 64        /* transposed at a time, so that they stay in the cache */

/* The header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), } */
static const char *value_of(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    at = at ? strchr(at, ':') : NULL;
    return at ? at + 1 + strspn(at + 1, " '\"(") : "";
}

/* As '<f4': byte order, kind, bytes. */
static ns_status parse_type(ns_npy *npy, const char *type, ns_error *err)
{
    static const char *const known[] = {"f2", "f4", "f8", "i1", "i2", "i4",
                                        "i8", "u1", "u2", "u4", "u8", "b1"};
    if (*type == '[')
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: its elements are records; expected floats, integers or booleans",
                       npy->path);
    int length = (int)strcspn(type, "'\"");
    for (int i = 0; length == 3 && strchr("<>|=", *type) && i < NS_COUNT(known); i++) {
        if (strncmp(type + 1, known[i], 2) == 0) {
            npy->big_endian = *type == '>';
            npy->kind = type[1];
            npy->element_bytes = type[2] - '0';
            return NS_OK;
        }
    }
    return ns_fail(
        err, NS_BAD_INPUT,
        "%s: its elements are of type %.*s; expected floats of up to 64 bits, integers or booleans",
        npy->path, NS_MIN(length, 16), type);
}

static ns_status parse_header(ns_npy *npy, const char *header, ns_error *err)
{
    NS_TRY(parse_type(npy, value_of(header, "descr"), err));
    const char *at = value_of(header, "shape"), *order = value_of(header, "fortran_order");
    double columns = 1;
    for (char *end; isdigit((unsigned char)*at) && npy->shape.rank < 4;
         at = end + strspn(end, "L, ")) {
        int64_t size = npy->shape.sizes[npy->shape.rank] = strtoll(at, &end, 10);
        columns *= npy->shape.rank++ > 0 ? (double)size : 1;
    }
    if (npy->shape.rank == 0 || *at != ')' || columns > 1e15)
        return ns_fail(err, NS_BAD_INPUT, "%s: expected a shape of 1 to 4 dimensions", npy->path);
    npy->fortran_order = npy->shape.rank > 1 && strncmp(order, "False", 5) != 0;
    if (npy->fortran_order && strncmp(order, "True", 4) != 0)
        return ns_fail(err, NS_BAD_INPUT, "%s: expected True or False as its fortran_order",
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
    npy->file_bytes = info.st_size;
    if (!npy->fortran_order)
        return NS_OK;
    void *map = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, fileno(npy->file), 0);
    if (map == MAP_FAILED)
        return ns_fail(err, NS_BAD_INPUT, "%s: %s", path, strerror(errno));
    npy->map = map;
    return NS_OK;
}

static inline float number_at(const ns_npy *npy, const uint8_t *element)
{
    union {
        uint64_t bits;
        double wide;
        float single;
    } number = {0};
    int bytes = npy->element_bytes, spare = 64 - 8 * bytes;
    /* Copies of a constant size are single loads. */
    if (bytes == 4)
        memcpy(&number, element, 4);
    else if (bytes == 8)
        memcpy(&number, element, 8);
    else
        number.bits = element[0] | (bytes == 2 ? element[1] << 8 : 0);
    if (npy->big_endian)
        number.bits = __builtin_bswap64(number.bits) >> spare;
    if (npy->kind == 'f')
        return bytes == 4   ? number.single
               : bytes == 8 ? (float)number.wide
                            : ns_from_half((uint16_t)number.bits);
    if (npy->kind == 'i')
        return (float)((int64_t)(number.bits << spare) >> spare);
    return (float)(npy->kind == 'b' ? number.bits != 0 : number.bits);
}

/* The first index runs fastest in the file, and the last in `values`. */
static void gather_rows(const ns_npy *npy, int64_t first, int64_t count, float *values)
{
    int64_t sizes[4] = {npy->rows, 1, 1, 1}, width = npy->element_bytes;
    for (int axis = 1; axis < npy->shape.rank; axis++)
        sizes[4 - npy->shape.rank + axis] = npy->shape.sizes[axis];
    for (int64_t i = 0; i < sizes[1]; i++) {
        for (int64_t j = 0; j < sizes[2]; j++) {
            for (int64_t k = 0; k < sizes[3]; k++, values++) {
                int64_t at = first + sizes[0] * (i + sizes[1] * (j + sizes[2] * k));
                const uint8_t *column = npy->map + npy->data_offset + at * width;
                for (int64_t row = 0; row < count; row++)
                    values[row * npy->columns] = number_at(npy, column + row * width);
            }
        }
    }
}

static bool read_fortran_order(const ns_npy *npy, int64_t first, int64_t count, float *values)
{
    /* Touching a map beyond its file's end would be a bus error. */
    struct stat info;
    if (fstat(fileno(npy->file), &info) || info.st_size < npy->file_bytes)
        return false;
    for (int64_t row = 0; row < count; row += BLOCK_ROWS)
        gather_rows(npy, first + row, NS_MIN(BLOCK_ROWS, count - row), values + row * npy->columns);
    return true;
}

static bool read_c_order(const ns_npy *npy, int64_t first, int64_t count, float *values)
{
    int64_t total = count * npy->columns, width = npy->element_bytes;
    bool as_stored = npy->kind == 'f' && width == 4 && !npy->big_endian;
    uint8_t *raw = as_stored ? (uint8_t *)values : ns_alloc(total, (size_t)width);
    bool read = fseeko(npy->file, npy->data_offset + first * npy->columns * width, SEEK_SET) == 0 &&
                fread(raw, (size_t)width, (size_t)total, npy->file) == (size_t)total;
    if (!as_stored) {
        for (int64_t i = 0; i < total; i++)
            values[i] = number_at(npy, raw + i * width);
        free(raw);
    }
    return read;
}

ns_status ns_npy_read(const ns_npy *npy, int64_t first, int64_t count, float *values, ns_error *err)
{
    if (npy->columns > 0 &&
        !(npy->fortran_order ? read_fortran_order : read_c_order)(npy, first, count, values))
        return ns_fail(err, NS_BAD_INPUT, "%s: %s", npy->path,
                       ferror(npy->file) ? strerror(errno) : "cut off while it was being read");
    return NS_OK;
}

void ns_npy_close(ns_npy *npy)
{
    if (npy->map)
        munmap(npy->map, (size_t)npy->file_bytes);
    if (npy->file)
        fclose(npy->file);
    free(npy->path);
    *npy = (ns_npy){0};
}
