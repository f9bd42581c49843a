#include "data/array_folder.h"

#include <string.h>

#include "core/file.h"
#include "core/memory.h"

#define PREFIX "/arrays-"
#define HASH_DIGITS 16

/* The path's end "arrays-HASH/FILE", or NULL. */
static const char *in_array_folder(const char *path)
{
    const char *file = strrchr(path, '/');
    size_t length = strlen(PREFIX) + HASH_DIGITS;
    if (!file || (size_t)(file - path) < length)
        return NULL;
    const char *folder = file - length;
    bool matches = strncmp(folder, PREFIX, strlen(PREFIX)) == 0 &&
                   strspn(folder + strlen(PREFIX), "0123456789abcdef") == HASH_DIGITS;
    return matches ? folder + 1 : NULL;
}

const char *ns_source_name(const char *path)
{
    return in_array_folder(path) ? strrchr(path, '/') + 1 : path;
}

void ns_use_arrays_of_run(ns_config *config, const char *run)
{
    const ns_key *key;
    for (int i = 0; (key = ns_config_key(config, i)) != NULL; i++) {
        if (key->type != NS_KEY_PATH || ns_config_is_assigned(config, key->name))
            continue;
        const char *end = in_array_folder(ns_config_text(config, key->name));
        char *own = end ? ns_format("%s/%s", run, end) : NULL;
        if (own && ns_exists(own))
            ns_config_set_text(config, key->name, own);
        free(own);
    }
}
