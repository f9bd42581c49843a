/* What the caches of scenes and of images have in common. */
#ifndef NS_DATA_CACHE_H
#define NS_DATA_CACHE_H

#include <sys/stat.h>

#include "core/config.h"

/* data.cache, or else nesy's folder among the user's caches. The caller frees it. */
ns_status ns_cache_folder(char **folder, const ns_config *config, ns_error *err);

/* Blames data.cache for a folder that cannot be written, as the message in err says. */
ns_status ns_cache_refuse_folder(const ns_config *config, ns_error *err);

/* Mixes into the key what tells that a source file has changed. */
uint64_t ns_file_identity(uint64_t key, const char *path, const struct stat *info);

/* Of jobs that start together one writes an entry, and the others wait for it. Without a lock each
 * writes it, which is only slower: an entry gets its name once it is whole. Start from {0}. */
typedef struct {
    char *path; /* NULL unless it is held */
    int file;
    bool has_waited;
} ns_cache_lock;

/* False, after a short wait, while another job has it. True also where nothing can be locked. */
bool ns_cache_try_lock(ns_cache_lock *lock, const char *entry);
void ns_cache_unlock(ns_cache_lock *lock);

#endif
