#include "core/plugin_path.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <string.h>

#include "core/file.h"
#include "core/memory.h"

/* The program has no name in the link map. A library's may be relative, but its origin is not. */
static char *own_file(void)
{
    Dl_info info;
    struct link_map *map;
    char origin[PATH_MAX];
    if (!dladdr1((void *)own_file, &info, (void **)&map, RTLD_DL_LINKMAP) || !*map->l_name ||
        dlinfo(map, RTLD_DI_ORIGIN, origin))
        return ns_format("/proc/self/exe");
    return ns_format("%s/%s", origin, basename(map->l_name));
}

char *ns_plugin_path(const char *file)
{
    char *own = own_file(), *real = ns_absolute_path(own), *path = ns_path_beside(real, file);
    free(own);
    free(real);
    return path;
}
