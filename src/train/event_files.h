/* The event files that nesy has written in a folder; those of others are left alone. All of this
 * needs the folder's lock, and nothing is collective.
 *
 * Each job writes a file of its own with the whole run, and empties the earlier ones. A TensorBoard
 * that has read those must forget them, which takes these steps in this order:
 *  1. Erasures are added to them, for the data server, which keeps them open.
 *  2. The new file appears under a later name. It begins with a restart, for the Python readers.
 *  3. Files with no points take their names, so that no new reader sees the erasures. If the names
 *     were gone, the data server would not read on, and the Python readers would never move on. */
#ifndef NS_TRAIN_EVENT_FILES_H
#define NS_TRAIN_EVENT_FILES_H

#include "core/error.h"
#include "io/tfevents.h"

/* The Python readers keep what lies before this step. Images belong there: an image tag that has
 * lost its points breaks the Time Series page of --load_fast=false. */
#define NS_FIRST_PURGED_STEP 1

/* Seconds since 1970. */
double ns_wall_time(void);

/* Visits their values, oldest first. */
void ns_event_files_read(const char *folder, ns_event_visitor *visit, void *owner);

/* Replaces them by one with these records. The caller frees *path, which is NULL on failure. */
ns_status ns_event_files_replace(const char *folder, const void *records, size_t size, char **path,
                                 ns_error *err);

ns_status ns_event_files_copy(const char *folder, const char *to, ns_error *err);
ns_status ns_event_files_remove(const char *folder, ns_error *err);

/* Removes the half-written files of killed jobs. */
void ns_event_files_clean_up(const char *folder);

#endif
