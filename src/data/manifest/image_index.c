#include "data/manifest/image_index.h"

#include <string.h>

#include "core/file.h"
#include "core/memory.h"
#include "core/random.h"
#include "data/array_folder.h"
#include "io/csv.h"

void ns_image_index_free(ns_image_index *image_index)
{
    ns_text_map_free(&image_index->files);
    ns_text_map_free(&image_index->folders);
    ns_text_list_free(&image_index->real_folders);
    ns_text_map_free(&image_index->cells);
    ns_text_list_free(&image_index->sources);
    ns_interner_free(&image_index->regions);
    free(image_index->source_rows);
    image_index->source_rows = NULL;
}

/* The file system is asked once a folder, not once a row. */
int32_t ns_image_index_file(ns_image_index *image_index, const char *path)
{
    char *folder = ns_path_beside(path, ".");
    int32_t *place = ns_text_slot(&image_index->folders, 0, folder);
    if (*place < 0) {
        char *real = ns_absolute_path(folder);
        size_t length = strlen(real);
        if (length > 2 && strcmp(real + length - 2, "/.") == 0) /* it does not exist */
            real[length - 2] = '\0';
        *place = ns_text_list_add(&image_index->real_folders, real);
        free(real);
    }
    char *whole = ns_format("%s/%s", image_index->real_folders.texts[*place], basename(path));
    int32_t file = ns_text_number(&image_index->files, whole);
    free(whole);
    free(folder);
    return file;
}

int32_t ns_image_index_cell_file(ns_image_index *image_index, const char *csv, const char *cell)
{
    char *relative = ns_duplicate(cell, (int64_t)strlen(cell) + 1, 1);
    for (char *at = relative; (at = strchr(at, '\\')) != NULL;)
        *at = '/';
    char *path = ns_path_beside(csv, relative);
    int32_t file = ns_image_index_file(image_index, path);
    free(path);
    free(relative);
    return file;
}

int32_t ns_image_index_add(ns_image_index *image_index, ns_image_region region,
                           ns_source_row source_row)
{
    int64_t words[sizeof region / sizeof(int64_t)];
    memcpy(words, &region, sizeof region);
    int32_t known = image_index->regions.count;
    int32_t image = ns_intern(&image_index->regions, words, NS_COUNT(words));
    if (image == known) {
        NS_GROW(image_index->source_rows, known);
        image_index->source_rows[image] = source_row;
    }
    return image;
}

ns_image_region ns_image_index_region(const ns_image_index *image_index, int32_t image)
{
    ns_image_region region;
    memcpy(&region, ns_interned(&image_index->regions, image, NULL), sizeof region);
    return region;
}

uint64_t ns_image_region_key(uint64_t key, ns_image_region region, const uint64_t *identities)
{
    key = ns_subkey(ns_subkey(key, identities[region.file]), (uint32_t)region.row);
    return ns_hash(key, region.box, sizeof region.box);
}

uint64_t ns_image_origin_key(uint64_t key, const ns_image_index *image_index, int32_t image)
{
    ns_image_region region = ns_image_index_region(image_index, image);
    const char *path = ns_source_name(ns_numbered_text(&image_index->files, region.file));
    region.file = 0;
    return ns_image_region_key(key, region, &(uint64_t){ns_hash(0, path, strlen(path))});
}

ns_image_origin ns_image_index_origin(const ns_image_index *image_index, int32_t image,
                                      int32_t cell)
{
    ns_image_region region = ns_image_index_region(image_index, image);
    ns_image_origin origin = {ns_format("%s", ns_numbered_text(&image_index->cells, cell)),
                              .row = region.row};
    memcpy(origin.box, region.box, sizeof origin.box);
    return origin;
}

ns_status ns_source_row_blame(ns_source_row source_row, ns_error *err)
{
    if (source_row.is_line)
        return ns_fail(err, NS_BAD_INPUT, "%s:%d: %s", source_row.csv, source_row.row,
                       err->message);
    return source_row.csv ? ns_row_blame(source_row.csv, source_row.row, err) : NS_BAD_INPUT;
}

ns_status ns_image_index_blame(const ns_image_index *image_index, int32_t image, ns_error *err)
{
    return ns_source_row_blame(image_index->source_rows[image], err);
}
