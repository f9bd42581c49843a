/* Whole files and paths. Returned strings belong to the caller. */
#ifndef NS_CORE_FILE_H
#define NS_CORE_FILE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "core/error.h"

/* Reads at most limit bytes and appends a NUL. Every failure is bad input. */
ns_status ns_read_file(const char *path, size_t limit, char **bytes, size_t *size, ns_error *err);

/* All of these bytes, or false with errno set. */
bool ns_read_at(int file, void *bytes, size_t size, int64_t offset);
bool ns_write_at(int file, const void *bytes, size_t size, int64_t offset);

/* ns_hash of the file's first bytes, read in blocks. False with errno set if they cannot be. */
bool ns_hash_file(uint64_t *key, int file, size_t size);

/* A file that appears under its name complete and synced, or not at all. */
typedef struct {
    FILE *stream;
    char *path, *temporary;
} ns_output;

ns_status ns_output_open(ns_output *output, const char *path, ns_error *err);

/* Puts the bytes on the disk, still under the temporary name, and reports any earlier write error
 * of the stream. A failure releases the output. Optional. */
ns_status ns_output_sync(ns_output *output, ns_error *err);

/* Syncs if that is still to do, and gives the file its name. Releases the output either way. */
ns_status ns_output_commit(ns_output *output, ns_error *err);

/* Releases the output without giving the file its name. Accepts a zeroed or released one. */
void ns_output_discard(ns_output *output);

/* Removes what outputs to this path have left when killed. None may be open, in any process. */
void ns_output_clean_up(const char *path);

/* The same under a lock that may hold on this host only, as with Lustre's localflock. It spares
 * what other hosts have written in the last hour. */
void ns_output_clean_up_here(const char *path);

typedef enum { NS_FILE_ABSENT, NS_FILE_EMPTY, NS_FILE_OURS, NS_FILE_FOREIGN } ns_authorship;

/* A file is ours if it is a regular one with this mark near its start. */
ns_authorship ns_file_authorship(const char *path, const char *mark);

#define NS_NOT_OUR_FILE \
    "nesy did not write this file, and will not replace it; move it, or choose another --out"

/* Fails with that message for a foreign file. The folder may be NULL. */
ns_status ns_check_replaceable(const char *folder, const char *file, const char *mark,
                               ns_error *err);

/* Creates the folder and its missing parents. */
ns_status ns_make_folder(const char *path, ns_error *err);

bool ns_exists(const char *path);

/* path as seen from the folder of `file`. */
char *ns_path_beside(const char *file, const char *path);

/* The file's name without folder and ending. */
char *ns_path_stem(const char *path);

/* Whether the path ends in one of these endings, such as ".png .jpg", in any case. */
bool ns_has_ending(const char *path, const char *endings);

/* An absolute path, without links or dots where the target exists. */
char *ns_absolute_path(const char *path);

#endif
