#include "grounding/egp/imported.h"

#include <inttypes.h>

#include "core/memory.h"
#include "data/cache.h"
#include "data/images/set_builder.h"
#include "io/npy.h"

#define MAX_DIMS 65536

static ns_status open_matrix(ns_npy *npy, const char *path, const ns_split *train, ns_error *err)
{
    NS_TRY(ns_npy_open(npy, path, err));
    if (npy->rows != train->places)
        return ns_fail(err, NS_BAD_INPUT, "%s: has %" PRId64 " rows, but %s has %" PRId64 " %s",
                       npy->path, npy->rows, train->file, train->places,
                       train->origins ? "rows of data" : "pictures");
    if (npy->columns < 2 || npy->columns > MAX_DIMS)
        return ns_fail(err, NS_BAD_INPUT, "%s: a row has %" PRId64 " numbers; expected 2 to %d",
                       npy->path, npy->columns, MAX_DIMS);
    return NS_OK;
}

static ns_status read_row(float *row, const ns_npy *npy, const ns_split *train, int64_t image,
                          ns_error *err)
{
    if (train->place[image] == NS_UNKNOWN)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: has no row for %.200s, which data.concept_labels names and %s lacks",
                       npy->path, train->origins[image].image, train->file);
    NS_TRY(ns_npy_read(npy, train->place[image], 1, row, err));
    for (int dim = 0; dim < npy->columns; dim++) {
        if (!isfinite(row[dim]))
            return ns_fail(err, NS_BAD_INPUT, "%s: row %d (from 0) has a number that is not finite",
                           npy->path, train->place[image]);
    }
    return NS_OK;
}

static ns_status read_rows(ns_image_set *embeddings, const ns_npy *npy, const ns_split *train,
                           ns_comm *host, ns_error *err)
{
    NS_TRY(ns_check_same_data(host, (uint64_t)npy->columns,
                              "egp.proxy.embeddings differ from what rank 0 read", err));
    ns_image_set shape = ns_vectors(train->images.count, (int)npy->columns, NULL);
    ns_set_builder builder = ns_set_builder_open(host, &shape);
    float *row = NS_NEW(float, npy->columns);
    ns_status status = NS_OK;
    for (int64_t image = 0; builder.writes && status == NS_OK && image < shape.count; image++) {
        status = read_row(row, npy, train, image, err);
        ns_set_builder_put(&builder, image, 1, row);
    }
    free(row);
    *embeddings = ns_set_builder_finish(&builder, host);
    return ns_comm_agree(host, status, err);
}

ns_status ns_import_embeddings(ns_image_set *embeddings, const char *path, const ns_split *train,
                               ns_comm *host, ns_error *err)
{
    *embeddings = (ns_image_set){0};
    ns_npy npy;
    ns_status status = ns_comm_agree(host, open_matrix(&npy, path, train, err), err);
    if (status == NS_OK && train->is_outline)
        *embeddings = ns_vectors(train->images.count, (int)npy.columns, NULL);
    else if (status == NS_OK)
        status = read_rows(embeddings, &npy, train, host, err);
    ns_npy_close(&npy);
    return status;
}
