#include "grounding/egp/embeddings.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "core/memory.h"
#include "io/npy.h"

#define KEY "egp.proxy.embeddings"
#define MAX_DIMS 65536

static ns_status read_rows(ns_embeddings *embeddings, const ns_npy *npy, const ns_split *train,
                           ns_error *err)
{
    if (npy->rows != train->places)
        return ns_fail(err, NS_BAD_INPUT, "%s: has %" PRId64 " rows, but %s has %" PRId64 " %s",
                       npy->path, npy->rows, train->file, train->places,
                       train->origins ? "rows of data" : "pictures");
    if (npy->columns < 2 || npy->columns > MAX_DIMS)
        return ns_fail(err, NS_BAD_INPUT, "%s: a row has %" PRId64 " numbers; expected 2 to %d",
                       npy->path, npy->columns, MAX_DIMS);
    embeddings->dims = (int)npy->columns;
    embeddings->values = NS_NEW(float, train->images.count * npy->columns);
    for (int64_t image = 0; image < train->images.count; image++) {
        float *row = embeddings->values + image * npy->columns;
        if (train->place[image] == NS_UNKNOWN)
            return ns_fail(
                err, NS_BAD_INPUT,
                "%s: has no row for %.200s, which data.concept_labels names and %s lacks",
                npy->path, train->origins[image].image, train->file);
        NS_TRY(ns_npy_read(npy, train->place[image], 1, row, err));
        for (int dim = 0; dim < embeddings->dims; dim++) {
            if (!isfinite(row[dim]))
                return ns_fail(err, NS_BAD_INPUT,
                               "%s: row %d (from 0) has a number that is not finite", npy->path,
                               train->place[image]);
        }
    }
    return NS_OK;
}

static ns_status read_file(ns_embeddings *embeddings, const char *path, const ns_split *train,
                           ns_error *err)
{
    ns_npy npy;
    ns_status status = ns_npy_open(&npy, path, err);
    if (status == NS_OK)
        status = read_rows(embeddings, &npy, train, err);
    ns_npy_close(&npy);
    return status;
}

ns_status ns_embeddings_import(ns_embeddings *embeddings, const ns_config *config,
                               const ns_split *train, const ns_vocabulary *vocabulary, int concept,
                               ns_error *err)
{
    *embeddings = (ns_embeddings){0};
    const char *place = ns_config_text(config, KEY);
    struct stat about;
    bool is_folder = stat(place, &about) == 0 && S_ISDIR(about.st_mode);
    if (vocabulary->concepts > 1 && !is_folder)
        return ns_config_fail(config, KEY, err,
                              "several concepts need a folder with a file for each, such as "
                              "%.80s.npy; or train without clusters: egp = { mode = \"off\"; "
                              "align = false; }",
                              vocabulary->names[0]);
    const ns_image_set *images = &train->images;
    if (!*place && images->features)
        *embeddings = (ns_embeddings){images->channels, ns_duplicate(images->pixels, images->count,
                                                                     ns_bytes_per_image(images))};
    if (!*place)
        return NS_OK;
    char *path = is_folder ? ns_format("%s/%s.npy", place, vocabulary->names[concept])
                           : ns_format("%s", place);
    ns_status status = read_file(embeddings, path, train, err);
    free(path);
    return status;
}
