#include "data/folder_walk.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "core/memory.h"
#include "data/catalogue.h"

#define DEEPEST_FOLDER 32

typedef struct {
    const char *endings;
    ns_file_visitor *visit;
    void *context;
} walker;

static int compare_names(const struct dirent **a, const struct dirent **b)
{
    return strverscmp((*a)->d_name, (*b)->d_name);
}

static ns_status walk(const walker *w, const char *folder, int depth, ns_error *err)
{
    if (depth > DEEPEST_FOLDER)
        return ns_fail(err, NS_BAD_INPUT, "%s: more than the limit of %d folders deep", folder,
                       DEEPEST_FOLDER);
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
            if (lstat(path, &info) == 0 && S_ISDIR(info.st_mode))
                status = walk(w, path, depth + 1, err);
            else if (ns_has_ending(name, w->endings))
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
    return walk(&(walker){endings, visit, context}, folder, 0, err);
}
