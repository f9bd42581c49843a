#include "io/safetensors.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <yajl/yajl_tree.h>
#include <zlib.h>

#include "core/file.h"
#include "core/memory.h"
#include "core/random.h"
#include "core/text.h"
#include "io/half.h"
#include "io/json.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "safetensors is little-endian");

#define MAX_HEADER 100000000 /* the format's own limit */
#define BLOCK (1 << 18)
#define CHECKSUM_FIELD "\"crc32\":\""
#define BLANK_CHECKSUM "00000000" /* stands in the header while the checksum is computed */
#define CHECKSUM_DIGITS 8

static const char *const dtype_names[] = {"F32", "F64", "I32", "I64"};

struct ns_safetensors {
    char *path;
    int file;
    int64_t data_offset;
    size_t data_size;
    yajl_val header;
};

static size_t array_bytes(const ns_array *array)
{
    return (size_t)ns_shape_count(array->shape) * ns_dtype_size(array->type);
}

static char *build_header(ns_file_format format, const char *const *notes, const ns_array *arrays,
                          int count)
{
    ns_json *json = ns_json_new(false);
    ns_json_object(json, "__metadata__");
    ns_json_text(json, "kind", format.kind);
    ns_json_text(json, "version", ns_real_text(format.version).text);
    ns_json_text(json, "crc32", BLANK_CHECKSUM);
    for (const char *const *note = notes; note && *note; note += 2)
        ns_json_text(json, note[0], note[1]);
    ns_json_end_object(json);
    int64_t offset = 0;
    for (const ns_array *array = arrays; array < arrays + count; array++) {
        ns_json_object(json, array->name);
        ns_json_text(json, "dtype", dtype_names[array->type]);
        ns_json_array(json, "shape");
        for (int i = 0; i < array->shape.rank; i++)
            ns_json_int(json, NULL, array->shape.sizes[i]);
        ns_json_end_array(json);
        ns_json_array(json, "data_offsets");
        ns_json_int(json, NULL, offset);
        offset += (int64_t)array_bytes(array);
        ns_json_int(json, NULL, offset);
        ns_json_end_array(json);
        ns_json_end_object(json);
    }
    char *text = ns_json_finish(json);
    char *padded = ns_format("%s%*s", text, (int)(-strlen(text) % 8), "");
    free(text);
    return padded;
}

static uLong add_to_checksum(uLong checksum, const void *bytes, size_t size)
{
    return size > 0 ? crc32_z(checksum, bytes, size) : checksum;
}

static uLong header_checksum(const char *header, uint64_t size)
{
    return add_to_checksum(add_to_checksum(0, &size, sizeof size), header, size);
}

static void put(FILE *stream, ns_file_format format, const char *const *notes,
                const ns_array *arrays, int count)
{
    char *header = build_header(format, notes, arrays, count);
    uint64_t header_size = strlen(header);
    uLong checksum = header_checksum(header, header_size);
    for (int i = 0; i < count; i++)
        checksum = add_to_checksum(checksum, arrays[i].data, array_bytes(&arrays[i]));
    char digits[32];
    snprintf(digits, sizeof digits, "%08lx", checksum);
    memcpy(strstr(header, CHECKSUM_FIELD) + strlen(CHECKSUM_FIELD), digits, CHECKSUM_DIGITS);

    fwrite(&header_size, sizeof header_size, 1, stream);
    fwrite(header, 1, header_size, stream);
    for (int i = 0; i < count; i++)
        fwrite(arrays[i].data, 1, array_bytes(&arrays[i]), stream);
    free(header);
}

void ns_safetensors_put(FILE *stream, ns_file_format format, const ns_array *arrays, int count)
{
    put(stream, format, NULL, arrays, count);
}

ns_status ns_safetensors_write_noted(const char *path, ns_file_format format,
                                     const char *const *notes, const ns_array *arrays, int count,
                                     ns_error *err)
{
    ns_output output;
    NS_TRY(ns_output_open(&output, path, err));
    put(output.stream, format, notes, arrays, count);
    return ns_output_commit(&output, err);
}

ns_status ns_safetensors_write(const char *path, ns_file_format format, const ns_array *arrays,
                               int count, ns_error *err)
{
    return ns_safetensors_write_noted(path, format, NULL, arrays, count, err);
}

static yajl_val field(const ns_safetensors *file, const char *entry, const char *name,
                      yajl_type type)
{
    const char *path[] = {entry, name, NULL};
    return yajl_tree_get(file->header, path, type);
}

static const char *text_field(const ns_safetensors *file, const char *entry, const char *name)
{
    yajl_val value = field(file, entry, name, yajl_t_string);
    return value ? value->u.string : "";
}

static bool checksum_holds(const ns_safetensors *file, char *header, size_t header_size)
{
    char *digits = strstr(header, CHECKSUM_FIELD);
    if (!digits || strlen(digits += strlen(CHECKSUM_FIELD)) < CHECKSUM_DIGITS)
        return false;
    uLong stored = strtoul(digits, NULL, 16);
    memset(digits, '0', CHECKSUM_DIGITS);
    uLong checksum = header_checksum(header, header_size);
    char *block = NS_NEW(char, BLOCK);
    bool read = true;
    for (size_t done = 0; read && done < file->data_size; done += BLOCK) {
        size_t size = NS_MIN(BLOCK, file->data_size - done);
        read = ns_read_at(file->file, block, size, file->data_offset + (int64_t)done);
        checksum = add_to_checksum(checksum, block, size);
    }
    free(block);
    return read && stored == checksum;
}

static ns_status unreadable(const ns_safetensors *file, ns_error *err)
{
    return ns_fail(err, NS_BAD_INPUT, "%s: %s", file->path, strerror(errno));
}

/* The caller frees it, on failure too. */
static ns_status read_header(ns_safetensors *file, char **header, size_t *length, ns_error *err)
{
    struct stat info;
    if (file->file < 0 || fstat(file->file, &info))
        return unreadable(file, err);
    uint64_t size = (uint64_t)info.st_size, header_size = UINT64_MAX;
    if (size >= sizeof header_size && !ns_read_at(file->file, &header_size, sizeof header_size, 0))
        return unreadable(file, err);
    if (header_size > MAX_HEADER || header_size > size - sizeof header_size)
        return ns_fail(err, NS_BAD_INPUT, "%s: cut off, or not a safetensors file", file->path);
    file->data_offset = (int64_t)(sizeof header_size + header_size);
    file->data_size = size - sizeof header_size - header_size;
    *header = ns_alloc((int64_t)header_size + 1, 1);
    *length = header_size;
    return ns_read_at(file->file, *header, header_size, sizeof header_size) ? NS_OK
                                                                            : unreadable(file, err);
}

static ns_status parse(ns_safetensors *file, char *header, size_t header_size,
                       ns_file_format format, ns_error *err)
{
    bool has_checksum = strstr(header, CHECKSUM_FIELD) != NULL;
    bool intact = !format.kind || checksum_holds(file, header, header_size);
    file->header = intact ? yajl_tree_parse(header, NULL, 0) : NULL;

    if (!format.kind)
        return YAJL_IS_OBJECT(file->header)
                   ? NS_OK
                   : ns_fail(err, NS_BAD_INPUT, "%s: not a safetensors file", file->path);
    if (has_checksum && !intact)
        return ns_fail(err, NS_BAD_INPUT, "%s: damaged or cut off: its checksum does not match",
                       file->path);
    if (!file->header || strcmp(text_field(file, "__metadata__", "kind"), format.kind) != 0)
        return ns_fail(err, NS_BAD_INPUT, "%s: not a %s file", file->path, format.kind);
    long version = strtol(text_field(file, "__metadata__", "version"), NULL, 10);
    if (version < 1 || version > format.version)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: format version %ld, but this nesy reads up to %d; use a newer nesy",
                       file->path, version, format.version);
    return NS_OK;
}

ns_status ns_safetensors_open(ns_safetensors **out, const char *path, ns_file_format format,
                              ns_error *err)
{
    ns_safetensors *file = NS_NEW(ns_safetensors, 1);
    file->path = ns_format("%s", path);
    file->file = open(path, O_RDONLY | O_CLOEXEC);
    char *header = NULL;
    size_t header_size = 0;
    ns_status status = read_header(file, &header, &header_size, err);
    if (status == NS_OK)
        status = parse(file, header, header_size, format, err);
    free(header);
    if (status != NS_OK)
        ns_safetensors_close(file);
    *out = status == NS_OK ? file : NULL;
    return status;
}

uint64_t ns_safetensors_hash(uint64_t key, const ns_safetensors *file)
{
    if (!ns_hash_file(&key, file->file, (size_t)file->data_offset + file->data_size))
        ns_fatal("%s: %s", file->path, strerror(errno));
    return key;
}

char *ns_safetensors_names(const ns_safetensors *file)
{
    char *names;
    size_t size;
    FILE *stream = open_memstream(&names, &size);
    if (!stream)
        ns_fatal("out of memory");
    for (size_t i = 0; i < file->header->u.object.len; i++)
        fprintf(stream, "\n%s\n", file->header->u.object.keys[i]);
    fclose(stream);
    return names;
}

void ns_safetensors_close(ns_safetensors *file)
{
    if (!file)
        return;
    yajl_tree_free(file->header);
    free(file->path);
    if (file->file >= 0)
        close(file->file);
    free(file);
}

const char *ns_safetensors_note(const ns_safetensors *file, const char *key)
{
    return text_field(file, "__metadata__", key);
}

bool ns_safetensors_has(const ns_safetensors *file, const char *name)
{
    return field(file, name, "shape", yajl_t_array) != NULL;
}

/* Element i of an array of whole numbers, or -1. */
static int64_t integer_at(yajl_val array, size_t i)
{
    if (!array || i >= array->u.array.len || !YAJL_IS_INTEGER(array->u.array.values[i]))
        return -1;
    return YAJL_GET_INTEGER(array->u.array.values[i]);
}

int64_t ns_safetensors_rows(const ns_safetensors *file, const char *name)
{
    return integer_at(field(file, name, "shape", yajl_t_array), 0);
}

/* Where in the file the entry is, which has the array's shape, and this type and element size. */
static ns_status find_entry(const ns_safetensors *file, const ns_array *array, const char *wanted,
                            size_t size, int64_t *offset, ns_error *err)
{
    yajl_val shape = field(file, array->name, "shape", yajl_t_array);
    if (!shape)
        return ns_fail(err, NS_BAD_INPUT, "%s: has no array %s", file->path, array->name);
    int32_t found[4] = {0}, expected[4] = {0};
    bool same = shape->u.array.len == (size_t)array->shape.rank;
    for (int i = 0; i < 4; i++) {
        found[i] = (int32_t)integer_at(shape, (size_t)i);
        expected[i] = (int32_t)array->shape.sizes[i];
        same &= i >= array->shape.rank || integer_at(shape, (size_t)i) == array->shape.sizes[i];
    }
    const char *type = text_field(file, array->name, "dtype");
    if (!same || strcmp(type, wanted) != 0)
        return ns_fail(err, NS_BAD_INPUT, "%s: %s is %s %s, but the config and data need %s %s",
                       file->path, array->name, type,
                       ns_list_text(found, (int)NS_MIN(shape->u.array.len, 4)).text, wanted,
                       ns_list_text(expected, array->shape.rank).text);

    yajl_val offsets = field(file, array->name, "data_offsets", yajl_t_array);
    int64_t begin = integer_at(offsets, 0), end = integer_at(offsets, 1);
    size_t bytes = (size_t)ns_shape_count(array->shape) * size;
    if (begin < 0 || end < begin || (size_t)end > file->data_size || (size_t)(end - begin) != bytes)
        return ns_fail(err, NS_BAD_INPUT, "%s: %s lies outside the file, which may be cut off",
                       file->path, array->name);
    *offset = file->data_offset + begin;
    return NS_OK;
}

static ns_status copy_entry(const ns_safetensors *file, const ns_array *array, const char *wanted,
                            size_t size, ns_error *err)
{
    int64_t offset = 0;
    NS_TRY(find_entry(file, array, wanted, size, &offset, err));
    size_t bytes = (size_t)ns_shape_count(array->shape) * size;
    return !array->data || ns_read_at(file->file, array->data, bytes, offset)
               ? NS_OK
               : unreadable(file, err);
}

ns_status ns_safetensors_get_part(const ns_safetensors *file, const ns_array *array, int64_t first,
                                  int64_t count, ns_error *err)
{
    int64_t offset = 0, size = (int64_t)ns_dtype_size(array->type);
    NS_TRY(find_entry(file, array, dtype_names[array->type], (size_t)size, &offset, err));
    return ns_read_at(file->file, array->data, (size_t)(count * size), offset + first * size)
               ? NS_OK
               : unreadable(file, err);
}

ns_status ns_safetensors_get(const ns_safetensors *file, const ns_array *array, ns_error *err)
{
    return copy_entry(file, array, dtype_names[array->type], ns_dtype_size(array->type), err);
}

ns_status ns_safetensors_get_reals(const ns_safetensors *file, const ns_array *array, ns_error *err)
{
    const char *type = text_field(file, array->name, "dtype");
    bool half = strcmp(type, "F16") == 0, narrow = half || strcmp(type, "BF16") == 0;
    NS_TRY(narrow ? copy_entry(file, array, type, sizeof(uint16_t), err)
                  : ns_safetensors_get(file, array, err));
    float *values = array->data;
    bool finite = true;
    /* From the back, since the numbers widen in place. */
    for (int64_t at = ns_shape_count(array->shape) - 1; at >= 0; at--) {
        uint16_t bits;
        memcpy(&bits, (char *)values + 2 * at, sizeof bits);
        values[at] = half ? ns_from_half(bits) : narrow ? ns_from_bfloat(bits) : values[at];
        finite &= isfinite(values[at]) != 0;
    }
    return finite ? NS_OK
                  : ns_fail(err, NS_BAD_INPUT, "%s: %s holds a number that is not finite",
                            file->path, array->name);
}
