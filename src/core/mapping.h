/* A file mapped for reading, of which only the parts read lately count as this process's memory.
 * Pointers into it stay valid: a page that was let go is read again. */
#ifndef NS_CORE_MAPPING_H
#define NS_CORE_MAPPING_H

#include <stdbool.h>
#include <stddef.h>

/* {0} is closed. */
typedef struct {
    char *bytes;
    size_t size;
    size_t touched; /* since its pages were last let go */
} ns_mapping;

/* The file may then be closed. False with errno set on failure. */
bool ns_mapping_open(ns_mapping *mapping, int file, size_t size);
void ns_mapping_close(ns_mapping *mapping);

/* Call it, on any thread, for each run of bytes that will be read. */
void ns_mapping_touch(ns_mapping *mapping, size_t bytes);

#endif
