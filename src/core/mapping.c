#include "core/mapping.h"

#include <sys/mman.h>

#define MOST_RESIDENT ((size_t)64 << 20)
#define FAULT_AROUND 65536 /* what Linux maps at a page fault */

bool ns_mapping_open(ns_mapping *mapping, int file, size_t size)
{
    char *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0);
    *mapping = bytes == MAP_FAILED ? (ns_mapping){0} : (ns_mapping){bytes, size, 0};
    return mapping->bytes != NULL;
}

void ns_mapping_close(ns_mapping *mapping)
{
    if (mapping->bytes)
        munmap(mapping->bytes, mapping->size);
    *mapping = (ns_mapping){0};
}

void ns_mapping_touch(ns_mapping *mapping, size_t bytes)
{
    if (mapping->size <= MOST_RESIDENT ||
        __atomic_add_fetch(&mapping->touched, bytes + FAULT_AROUND, __ATOMIC_RELAXED) <=
            MOST_RESIDENT)
        return;
    __atomic_store_n(&mapping->touched, 0, __ATOMIC_RELAXED);
    madvise(mapping->bytes, mapping->size, MADV_DONTNEED);
}
