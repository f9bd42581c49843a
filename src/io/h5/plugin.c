/* libnesy-hdf5.so. It has its own copy of core/error.c. */
#include <errno.h>
#include <fcntl.h>
#include <hdf5.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/memory.h"
#include "io/h5.h"

#define MAX_VALUES (1 << 28)

/* What is wrong with the data set, or NULL. */
static const char *read_values(ns_h5_table *table, hid_t set)
{
    hid_t space = H5Dget_space(set), type = H5Dget_type(set);
    hsize_t sizes[H5S_MAX_RANK] = {1, 1};
    int rank = H5Sget_simple_extent_dims(space, sizes, NULL);
    H5T_class_t kind = H5Tget_class(type);
    H5Sclose(space);
    H5Tclose(type);
    if ((kind != H5T_INTEGER && kind != H5T_FLOAT) || rank < 1 || rank > 2)
        return "is no array of numbers with 1 or 2 dimensions";
    if ((double)NS_MAX(sizes[0], 1) * (double)NS_MAX(sizes[1], 1) > MAX_VALUES)
        return "has more than the limit of 2^28 values";
    table->rows = (int64_t)sizes[0];
    table->columns = (int64_t)sizes[1];
    table->integers = kind == H5T_INTEGER;
    table->values = calloc((size_t)(table->rows * table->columns) + 1, sizeof(int32_t));
    if (!table->values)
        return "does not fit into memory";
    if (H5Dread(set, table->integers ? H5T_NATIVE_INT32 : H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL,
                H5P_DEFAULT, table->values) < 0)
        return "is damaged, or compressed with a filter that HDF5 lacks";
    return NULL;
}

/* Lustre and NFS are often mounted without locks, and each has its own error for that. */
static bool has_no_locks(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool fails = flock(file, LOCK_SH | LOCK_NB) && errno != EWOULDBLOCK;
    close(file);
    return fails;
}

static hid_t open_file(const char *path)
{
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    if (has_no_locks(path)) {
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && !H5_VERSION_GE(1, 11, 0))
        H5Pset_file_locking(access, false, true);
#else
        setenv("HDF5_USE_FILE_LOCKING", "FALSE", false);
#endif
    }
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, access);
    H5Pclose(access);
    return file;
}

ns_status ns_h5_plugin_read(ns_h5_table *table, const char *path, const char *name, ns_error *err)
{
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL); /* it would print its call stack */
    hid_t file = open_file(path);
    if (file < 0)
        return ns_fail(err, NS_BAD_INPUT, "%s: not an HDF5 file, or cut off, or locked", path);
    hid_t set = H5Dopen2(file, name, H5P_DEFAULT);
    const char *fault = set < 0 ? "is missing" : read_values(table, set);
    if (set >= 0)
        H5Dclose(set);
    H5Fclose(file);
    return fault ? ns_fail(err, NS_BAD_INPUT, "%s: the data set %s %s", path, name, fault) : NS_OK;
}
