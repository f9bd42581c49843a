#include "io/h5.h"

#include <dlfcn.h>

#include "core/memory.h"
#include "core/plugin_path.h"

ns_status ns_h5_read(ns_h5_table *table, const char *path, const char *name, ns_error *err)
{
    *table = (ns_h5_table){0};
    char *plugin = ns_plugin_path("libnesy-hdf5.so");
    void *library = dlopen(plugin, RTLD_NOW); /* never closed: HDF5 cleans up at exit */
    free(plugin);
    __typeof__(ns_h5_read) *entry = library ? dlsym(library, "ns_h5_plugin_read") : NULL;
    if (!entry)
        return ns_fail(
            err, NS_BAD_INPUT,
            "%s: this nesy was built without HDF5; install it (libhdf5-dev) and run make "
            "again (%s)",
            path, dlerror());
    return entry(table, path, name, err);
}
