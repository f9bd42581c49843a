/* Tells source files by what they hold, so that a chmod, a touch or a fresh copy keeps their cache
 * entries. A file is read only if its size or times are not those remembered in the cache. */
#ifndef NS_DATA_FILE_DIGEST_H
#define NS_DATA_FILE_DIGEST_H

#include <stdint.h>

/* digests[count] of the files' paths and bytes; 0 for one that is not there. The same
 * list of paths finds what was remembered. With a NULL folder, nothing is. */
void ns_digest_files(uint64_t *digests, const char *const *paths, int count, const char *folder,
                     int threads);

#endif
