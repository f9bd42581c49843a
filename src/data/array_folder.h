/* A folder arrays-HASH, in which the Python package stores a caller's arrays. Its name and those of
 * its .npy files follow from their contents, so it is the same wherever it lies. */
#ifndef NS_DATA_ARRAY_FOLDER_H
#define NS_DATA_ARRAY_FOLDER_H

#include "core/config.h"

/* What tells a source file in the cache: its path, or in such a folder its name. */
const char *ns_source_name(const char *path);

/* Points a config's paths to the run folder's own arrays, in case it was moved or copied. */
void ns_use_arrays_of_run(ns_config *config, const char *run);

#endif
