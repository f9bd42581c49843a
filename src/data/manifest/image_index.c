#include "data/manifest/image_index.h"

#include <string.h>

#include "core/file.h"
#include "core/memory.h"
#include "core/random.h"
#include "io/csv.h"

void ns_catalogue_free(ns_catalogue *catalogue)
{
    ns_text_map_free(&catalogue->files);
    ns_text_map_free(&catalogue->folders);
    ns_text_list_free(&catalogue->real_folders);
    ns_text_map_free(&catalogue->cells);
    ns_text_list_free(&catalogue->sources);
    ns_interner_free(&catalogue->cutouts);
    free(catalogue->mentions);
    catalogue->mentions = NULL;
}

/* The file system is asked once a folder, not once a row. */
int32_t ns_catalogue_file(ns_catalogue *catalogue, const char *path)
{
    char *folder = ns_path_beside(path, ".");
    int32_t *place = ns_text_slot(&catalogue->folders, 0, folder);
    if (*place < 0) {
        char *real = ns_absolute_path(folder);
        size_t length = strlen(real);
        if (length > 2 && strcmp(real + length - 2, "/.") == 0) /* it does not exist */
            real[length - 2] = '\0';
        *place = ns_text_list_add(&catalogue->real_folders, real);
        free(real);
    }
    char *whole = ns_format("%s/%s", catalogue->real_folders.texts[*place], basename(path));
    int32_t file = ns_text_number(&catalogue->files, whole);
    free(whole);
    free(folder);
    return file;
}

int32_t ns_catalogue_cell_file(ns_catalogue *catalogue, const char *sheet, const char *cell)
{
    char *relative = ns_duplicate(cell, (int64_t)strlen(cell) + 1, 1);
    for (char *at = relative; (at = strchr(at, '\\')) != NULL;)
        *at = '/';
    char *path = ns_path_beside(sheet, relative);
    int32_t file = ns_catalogue_file(catalogue, path);
    free(path);
    free(relative);
    return file;
}

int32_t ns_catalogue_add(ns_catalogue *catalogue, ns_cutout cutout, ns_mention mention)
{
    int64_t words[sizeof cutout / sizeof(int64_t)];
    memcpy(words, &cutout, sizeof cutout);
    int32_t known = catalogue->cutouts.count;
    int32_t picture = ns_intern(&catalogue->cutouts, words, NS_COUNT(words));
    if (picture == known) {
        NS_GROW(catalogue->mentions, known);
        catalogue->mentions[picture] = mention;
    }
    return picture;
}

ns_cutout ns_catalogue_cutout(const ns_catalogue *catalogue, int32_t picture)
{
    ns_cutout cutout;
    memcpy(&cutout, ns_interned(&catalogue->cutouts, picture, NULL), sizeof cutout);
    return cutout;
}

uint64_t ns_cutout_key(uint64_t key, ns_cutout cutout, const uint64_t *identities)
{
    key = ns_subkey(ns_subkey(key, identities[cutout.file]), (uint32_t)cutout.row);
    return ns_hash(key, cutout.box, sizeof cutout.box);
}

ns_picture_origin ns_catalogue_origin(const ns_catalogue *catalogue, int32_t picture, int32_t cell)
{
    ns_cutout cutout = ns_catalogue_cutout(catalogue, picture);
    ns_picture_origin origin = {ns_format("%s", ns_numbered_text(&catalogue->cells, cell)),
                                .row = cutout.row};
    memcpy(origin.box, cutout.box, sizeof origin.box);
    return origin;
}

ns_status ns_mention_blame(ns_mention mention, ns_error *err)
{
    if (mention.is_line)
        return ns_fail(err, NS_BAD_INPUT, "%s:%d: %s", mention.sheet, mention.row, err->message);
    return mention.sheet ? ns_row_blame(mention.sheet, mention.row, err) : NS_BAD_INPUT;
}

ns_status ns_catalogue_blame(const ns_catalogue *catalogue, int32_t picture, ns_error *err)
{
    return ns_mention_blame(catalogue->mentions[picture], err);
}
