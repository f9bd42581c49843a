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
    return (ns_feature_table){distinct, columns, hashes, NS_NEW(bool, distinct)};
}

void ns_feature_table_free(ns_feature_table *table)
{
    free(table->hashes);
    free(table->known);
    *table = (ns_feature_table){0};
}

int64_t ns_feature_row(const ns_feature_table *table, uint64_t hash)
{
    const uint64_t *found =
        bsearch(&hash, table->hashes, (size_t)table->count, sizeof hash, compare_hashes);
    return found ? found - table->hashes : -1;
}

enum { EXTRACTOR, PICTURES, FEATURES, ARRAYS };

static void list_arrays(ns_array arrays[ARRAYS], uint64_t *key, int64_t count, int columns)
{
    arrays[EXTRACTOR] = (ns_array){"extractor", NS_I64, {1, {1}}, key};
    arrays[PICTURES] = (ns_array){"pictures", NS_I64, {1, {count}}, NULL};
    arrays[FEATURES] = (ns_array){"features", NS_F32, {2, {count, columns}}, NULL};
}

static bool take_rows(const ns_safetensors *file, uint64_t key, const ns_feature_table *table,
                      ns_feature_sink *sink, void *self)
{
    int64_t count = ns_safetensors_rows(file, "pictures"), columns = table->columns;
    uint64_t own_key = 0;
    ns_array arrays[ARRAYS];
    ns_error ignored;
    list_arrays(arrays, &own_key, count, table->columns);
    bool sound = count > 0 && count <= INT32_MAX;
    for (int i = 0; sound && i < ARRAYS; i++)
        sound = ns_safetensors_get(file, &arrays[i], &ignored) == NS_OK && own_key == key;
    if (!sound)
        return false;
    uint64_t *hashes = arrays[PICTURES].data = NS_NEW(uint64_t, count);
    float *values = arrays[FEATURES].data = NS_NEW(float, columns);
    sound = ns_safetensors_get(file, &arrays[PICTURES], &ignored) == NS_OK;
    for (int64_t at = 0; sound && at < count; at++) {
        int64_t row = ns_feature_row(table, hashes[at]);
        if (row < 0 || table->known[row])
            continue;
        sound = ns_safetensors_get_part(file, &arrays[FEATURES], at * columns, columns, &ignored) ==
                NS_OK;
        if (sound)
            sink(self, row, values);
    }
    free(values);
    free(hashes);
    return sound;
}

static int is_entry(const struct dirent *item)
{
    return ns_has_ending(item->d_name, ENDING);
}

void ns_feature_cache_read(const char *folder, uint64_t key, const ns_feature_table *table,
                           ns_feature_sink *sink, void *self)
{
    struct dirent **items = NULL;
    int count = scandir(folder, &items, is_entry, alphasort);
    for (int i = 0; i < count; i++) {
        char *path = ns_format("%s/%s", folder, items[i]->d_name);
        ns_safetensors *file;
        bool sound = ns_safetensors_open(&file, path, format, &(ns_error){""}) == NS_OK &&
                     take_rows(file, key, table, sink, self);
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
                               const int64_t *rows, int64_t count, const float *values,
                               ns_error *err)
{
    NS_TRY(ns_make_folder(folder, err));
    ns_array arrays[ARRAYS];
    list_arrays(arrays, &key, count, table->columns);
    uint64_t *hashes = arrays[PICTURES].data = NS_NEW(uint64_t, count);
    arrays[FEATURES].data = (void *)values;
    for (int64_t at = 0; at < count; at++)
        hashes[at] = table->hashes[rows[at]];
    char *path = ns_format("%s/%016" PRIx64 ENDING, folder,
                           ns_hash(0, hashes, (size_t)count * sizeof *hashes));
    ns_status status = ns_safetensors_write(path, format, arrays, ARRAYS, err);
    free(path);
    free(hashes);
    return status;
}
