/* What the caches of scenes, images and features have in common. An entry is a file named after
 * a key of its sources. One job writes it under a lock, and the ranks then open it in turns. */
#ifndef NS_DATA_CACHE_H
#define NS_DATA_CACHE_H

#include <sys/stat.h>

#include "comm/comm.h"
#include "core/config.h"

#define NS_CACHE_DIGESTS ".digests" /* the subfolder of data/file_digest.h */

/* data.cache, or else nesy's folder among the user's caches. The caller frees it. */
ns_status ns_cache_folder(char **folder, const ns_config *config, ns_error *err);

/* Blames data.cache for a folder that cannot be written, as the message in err says. */
ns_status ns_cache_blame(const ns_config *config, ns_error *err);

/* Makes the folder, and fails so unless it can be written. */
ns_status ns_cache_prepare(const char *folder, const ns_config *config, ns_error *err);

/* FOLDER/STEM-KEYENDING. The caller frees it. */
char *ns_cache_path(const char *folder, const char *stem, uint64_t key, const char *ending);

/* FOLDER/STEM-ORIGIN-KEYENDING, where the origin is all of the key but what the sources hold. The
 * caller frees it. */
char *ns_cache_version_path(const char *folder, const char *stem, uint64_t origin, uint64_t key,
                            const char *ending);

/* Opens an entry to read, or gives −1. It counts as in use while it is open or mapped. */
int ns_cache_open(const char *entry);

/* After a version has been written. Of the entries that no job uses, removes the others of its
 * origin, and those of its stem that have been idle for a month. Without locks, none. */
void ns_cache_remove_stale(const char *entry);

/* A file in that folder which is gone once it is closed and unmapped. NULL on failure. */
ns_status ns_scratch_open(FILE **file, const char *folder, ns_error *err);

/* Fails unless it is a regular file, since readers go through theirs more than once. */
ns_status ns_source_stat(const char *path, struct stat *info, ns_error *err);

/* The same, and this user may read it. */
bool ns_source_is_readable(const char *path);

/* Mixes into the key what tells that a source file may have changed. A chmod changes it too, so
 * entries are named after digests (data/file_digest.h). */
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

/* Collective. Returns once rank 0 has the lock; at once if its entry is NULL. */
void ns_cache_wait_for_lock(ns_cache_lock *lock, const char *entry, ns_comm *host);
void ns_cache_unlock(ns_cache_lock *lock);

/* Before an entry is written. Says why if it exists, and with the lock removes what killed jobs
 * left. */
void ns_cache_clear(const ns_cache_lock *lock, const char *entry, const char *why);

/* A rank writes an entry only where no earlier turn has left one. Hosts need not share the folder.
 */
typedef enum { NS_FIRST_RANK, NS_FIRST_OF_HOST, NS_OTHER_RANKS, NS_CACHE_TURNS } ns_cache_turn;

static inline ns_cache_turn ns_cache_turn_of(const ns_comm *host)
{
    return host->rank == 0         ? NS_FIRST_RANK
           : host->local_rank == 0 ? NS_FIRST_OF_HOST
                                   : NS_OTHER_RANKS;
}

/* Collective. Fails with this message unless every rank has rank 0's hash. Ranks that went on with
 * different data would wait for each other in vain. */
ns_status ns_check_same_data(ns_comm *host, uint64_t hash, const char *message, ns_error *err);

#endif
