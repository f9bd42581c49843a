#include "data/images/feature_cache.h"

#include <dirent.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "core/file.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/random.h"
#include "io/safetensors.h"

#define ENDING ".features"

static const ns_file_format format = {"nesy features", 1};

static int compare_hashes(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

ns_feature_table ns_feature_table_new(uint64_t *hashes, int64_t count, int columns)
{
    qsort(hashes, (size_t)count, sizeof *hashes, compare_hashes);
    int64_t distinct = 0;
    for (int64_t at = 0; at < count; at++) {
        if (at == 0 || hashes[at] != hashes[distinct - 1])
            hashes[distinct++] = hashes[at];
    }
    return (ns_feature_table){distinct, columns, hashes, NS_NEW(float, distinct *columns),
                              NS_NEW(bool, distinct)};
}

void ns_feature_table_free(ns_feature_table *table)
{
    free(table->hashes);
    free(table->values);
    free(table->known);
    *table = (ns_feature_table){0};
}

int64_t ns_feature_row(const ns_feature_table *table, uint64_t hash)
{
    const uint64_t *found =
        bsearch(&hash, table->hashes, (size_t)table->count, sizeof hash, compare_hashes);
    return found ? found - table->hashes : -1;
}

/* A file's contents. */
typedef struct {
    uint64_t key, *hashes;
    float *values;
    ns_array arrays[3];
} entry;

static void entry_open(entry *e, uint64_t key, int64_t count, int columns)
{
    *e = (entry){key, NS_NEW(uint64_t, count), .values = NS_NEW(float, count *columns)};
    e->arrays[0] = (ns_array){"extractor", NS_I64, {1, {1}}, &e->key};
    e->arrays[1] = (ns_array){"pictures", NS_I64, {1, {count}}, e->hashes};
    e->arrays[2] = (ns_array){"features", NS_F32, {2, {count, columns}}, e->values};
}

static void entry_close(entry *e)
{
    free(e->hashes);
    free(e->values);
}

static bool take_rows(const ns_safetensors *file, uint64_t key, ns_feature_table *table)
{
    size_t size, row_bytes = (size_t)table->columns * sizeof(float);
    ns_safetensors_bytes(file, &size);
    int64_t count = ns_safetensors_rows(file, "pictures");
    if (count < 1 || (size_t)count > size / row_bytes)
        return false;
    entry e;
    entry_open(&e, 0, count, table->columns);
    bool sound = true;
    for (int i = 0; sound && i < NS_COUNT(e.arrays); i++)
        sound = ns_safetensors_get(file, &e.arrays[i], &(ns_error){""}) == NS_OK && e.key == key;
    for (int64_t at = 0; sound && at < count; at++) {
        int64_t row = ns_feature_row(table, e.hashes[at]);
        if (row >= 0) {
            memcpy(table->values + row * table->columns, e.values + at * table->columns, row_bytes);
            table->known[row] = true;
        }
    }
    entry_close(&e);
    return sound;
}

static int is_entry(const struct dirent *item)
{
    return ns_has_ending(item->d_name, ENDING);
}

void ns_feature_cache_read(const char *folder, uint64_t key, ns_feature_table *table)
{
    struct dirent **items = NULL;
    int count = scandir(folder, &items, is_entry, alphasort);
    for (int i = 0; i < count; i++) {
        char *path = ns_format("%s/%s", folder, items[i]->d_name);
        ns_safetensors *file;
        bool sound = ns_safetensors_open(&file, path, format, &(ns_error){""}) == NS_OK &&
                     take_rows(file, key, table);
        /* Another user's file may be sound. */
        if (!sound && access(path, R_OK) == 0) {
            ns_log("rebuilding %s, which is damaged", path);
            unlink(path);
        }
        ns_safetensors_close(file);
        free(path);
        free(items[i]);
    }
    free(items);
}

ns_status ns_feature_cache_add(const char *folder, uint64_t key, const ns_feature_table *table,
                               const int64_t *rows, int64_t count, ns_error *err)
{
    NS_TRY(ns_make_folder(folder, err));
    entry e;
    entry_open(&e, key, count, table->columns);
    for (int64_t at = 0; at < count; at++) {
        e.hashes[at] = table->hashes[rows[at]];
        memcpy(e.values + at * table->columns, table->values + rows[at] * table->columns,
               (size_t)table->columns * sizeof(float));
    }
    char *path = ns_format("%s/%016" PRIx64 ENDING, folder,
                           ns_hash(0, e.hashes, (size_t)count * sizeof *e.hashes));
    ns_status status = ns_safetensors_write(path, format, e.arrays, NS_COUNT(e.arrays), err);
    free(path);
    entry_close(&e);
    return status;
}
