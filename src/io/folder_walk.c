#include "io/folder_walk.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "core/file.h"
#include "core/memory.h"
#include "core/text_map.h"
#include "io/images/image.h"
#include "io/images/image_file.h"

#define DEEPEST_FOLDER 32

typedef struct {
    const char *endings;
    ns_file_visitor *visit;
    void *context;
    ns_interner seen; /* folders by device and inode, since links are followed */
} walker;

static int compare_names(const struct dirent **a, const struct dirent **b)
{
    return strverscmp((*a)->d_name, (*b)->d_name);
}

static ns_status walk(walker *w, const char *folder, int depth, ns_error *err)
{
    if (depth > DEEPEST_FOLDER)
        return ns_fail(err, NS_BAD_INPUT, "%s: more than the limit of %d folders deep", folder,
                       DEEPEST_FOLDER);
    struct stat own;
    int32_t known = w->seen.count;
    if (stat(folder, &own) == 0 &&
        ns_intern(&w->seen, (int64_t[]){(int64_t)own.st_dev, (int64_t)own.st_ino}, 2) < known)
        return NS_OK;
    struct dirent **names;
    int count = scandir(folder, &names, NULL, compare_names);
    if (count < 0)
        return ns_fail(err, NS_BAD_INPUT, "%s: %s", folder, strerror(errno));
    ns_status status = NS_OK;
    for (int i = 0; i < count; i++) {
        const char *name = names[i]->d_name;
        char *path =
            ns_format("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
        struct stat info;
        if (status == NS_OK && name[0] != '.') {
            if (stat(path, &info) == 0 && S_ISDIR(info.st_mode))
                status = walk(w, path, depth + 1, err);
            else if (w->endings ? ns_has_ending(name, w->endings)
                                : ns_image_name_kind(name) != NS_NO_IMAGE)
                status = w->visit(w->context, path, err);
        }
        free(path);
        free(names[i]);
    }
    free(names);
    return status;
}

ns_status ns_walk_folder(const char *folder, const char *endings, ns_file_visitor *visit,
                         void *context, ns_error *err)
{
    walker w = {endings, visit, context, {0}};
    ns_status status = walk(&w, folder, 0, err);
    ns_interner_free(&w.seen);
    return status;
}
