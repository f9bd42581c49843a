#include "train/provenance.h"

#include <string.h>

#include "core/memory.h"
#include "core/text.h"
#include "io/safetensors.h"
#include "train/folder.h"

#define SETTINGS "settings"
#define TRAINED_ON "trained_on"
#define ARRAYS 6

static const ns_file_format format = {"nesy provenance", 1};

static void list_arrays(ns_data_digest *data, ns_array arrays[ARRAYS])
{
    const ns_array all[ARRAYS] = {
        {"training", NS_I64, {1, {1}}, &data->training},
        {"weights", NS_I64, {1, {1}}, &data->weights},
        {"splits", NS_I64, {1, {NS_SPLITS}}, data->splits},
        {"truth", NS_I64, {1, {1}}, &data->truth},
        {"source", NS_I64, {1, {1}}, &data->source},
        {TRAINED_ON, NS_I64, {1, {data->counts[NS_TRAIN]}}, data->contents[NS_TRAIN]}};
    memcpy(arrays, all, sizeof all);
}

static int by_value(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

/* Sorted, each once. The caller frees them. */
static uint64_t *join_contents(const ns_data_digest *a, const ns_data_digest *b, int64_t *count)
{
    int64_t own = a->counts[NS_TRAIN], total = own + b->counts[NS_TRAIN];
    uint64_t *all = NS_NEW(uint64_t, total);
    for (int64_t at = 0; at < total; at++)
        all[at] = at < own ? a->contents[NS_TRAIN][at] : b->contents[NS_TRAIN][at - own];
    qsort(all, (size_t)total, sizeof *all, by_value);
    *count = 0;
    for (int64_t at = 0; at < total; at++) {
        if (all[at] != NS_ANONYMOUS && (*count == 0 || all[at] != all[*count - 1]))
            all[(*count)++] = all[at];
    }
    return all;
}

ns_status ns_provenance_write(const char *folder, const ns_config *config,
                              const ns_data_digest *data, const ns_provenance *earlier,
                              ns_error *err)
{
    ns_data_digest kept = *data;
    kept.contents[NS_TRAIN] = join_contents(data, &earlier->data, &kept.counts[NS_TRAIN]);
    ns_array arrays[ARRAYS];
    list_arrays(&kept, arrays);
    ns_text_builder settings;
    ns_config_write(config, ns_text_begin(&settings));
    const char *notes[] = {SETTINGS, ns_text_end(&settings), NULL};
    char *path = ns_run_path(folder, NS_RUN_PROVENANCE);
    ns_status status = ns_safetensors_write_noted(path, format, notes, arrays, ARRAYS, err);
    free(path);
    free(settings.text);
    free(kept.contents[NS_TRAIN]);
    return status;
}

static ns_status take(ns_provenance *provenance, const ns_safetensors *file, ns_error *err)
{
    ns_data_digest *data = &provenance->data;
    data->counts[NS_TRAIN] = NS_MAX(0, ns_safetensors_rows(file, TRAINED_ON));
    data->contents[NS_TRAIN] = NS_NEW(uint64_t, data->counts[NS_TRAIN]);
    ns_array arrays[ARRAYS];
    list_arrays(data, arrays);
    for (int i = 0; i < ARRAYS; i++)
        NS_TRY(ns_safetensors_get(file, &arrays[i], err));
    provenance->settings = ns_format("%s", ns_safetensors_note(file, SETTINGS));
    return NS_OK;
}

ns_status ns_provenance_read(ns_provenance *provenance, const char *folder, ns_error *err)
{
    *provenance = (ns_provenance){0};
    if (!ns_folder_has(folder, NS_RUN_PROVENANCE))
        return NS_OK;
    char *path = ns_run_path(folder, NS_RUN_PROVENANCE);
    ns_safetensors *file;
    ns_status status = ns_safetensors_open(&file, path, format, err);
    if (status == NS_OK)
        status = take(provenance, file, err);
    ns_safetensors_close(file);
    free(path);
    return status;
}

void ns_provenance_free(ns_provenance *provenance)
{
    free(provenance->settings);
    ns_data_digest_free(&provenance->data);
    *provenance = (ns_provenance){0};
}

int64_t ns_provenance_seen(const ns_provenance *provenance, const ns_data_digest *data,
                           ns_split_id split)
{
    const ns_data_digest *own = &provenance->data;
    int64_t seen = 0;
    for (int64_t at = 0; own->counts[NS_TRAIN] > 0 && at < data->counts[split]; at++)
        seen += bsearch(&data->contents[split][at], own->contents[NS_TRAIN],
                        (size_t)own->counts[NS_TRAIN], sizeof(uint64_t), by_value) != NULL;
    return seen;
}
