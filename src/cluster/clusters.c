#include "cluster/clusters.h"

#include <inttypes.h>

#include "cluster/gmm.h"
#include "cluster/neighbours.h"
#include "cluster/projection.h"
#include "cluster/umap.h"
#include "core/log.h"
#include "core/memory.h"

#define POINTS_AT_ONCE 4096

_Static_assert(NS_UMAP_STRIDE <= NS_GMM_DIMS, "the mixture must fit any layout");

/* Row i is point order[i]. In a random order, the first rows are a fair sample: the anchors. */
typedef struct {
    ns_embeddings embeddings;
    const ns_cluster_settings *settings;
    int64_t points, anchors;
    int32_t *order;
    int dims; /* of the layout: as few as a mixture takes */
    ns_umap umap;
    ns_projection projection;
    ns_gmm mixture;
    float *responsibilities, *sketched; /* 0 for the points of other ranks */
} clustering;

static void read_rows(const clustering *c, int64_t first, int64_t count, float *x)
{
    const ns_embeddings *e = &c->embeddings;
    float *vector = NS_NEW(float, e->vectors.channels);
    for (int64_t i = 0; i < count; i++) {
        ns_images_read(&e->vectors, c->order[first + i], 1, vector);
        memcpy(x + i * e->dims, vector + e->first_column, (size_t)e->dims * sizeof *x);
    }
    free(vector);
}

static void assign(clustering *c, int64_t first, int64_t count, const float *layout)
{
    int64_t clusters = c->settings->clusters, shown = ns_sketched(c->points);
    double *row = NS_NEW(double, clusters);
    for (int64_t i = 0; i < count; i++, layout += c->dims) {
        int64_t point = c->order[first + i], place = ns_ceil_div(point * shown, c->points);
        ns_gmm_assign(&c->mixture, layout, row);
        for (int m = 0; m < clusters; m++)
            c->responsibilities[point * clusters + m] = (float)row[m];
        if (place < shown && place * c->points / shown == point)
            memcpy(c->sketched + place * c->dims, layout, (size_t)c->dims * sizeof *layout);
    }
    free(row);
}

/* UMAP borrows x. */
static void fit_to_anchors(clustering *c, const ns_context *context, float *x)
{
    const ns_cluster_settings *s = c->settings;
    float *layout = NS_NEW(float, c->anchors * c->dims);
    read_rows(c, 0, c->anchors, x);
    if (s->without_umap) {
        c->projection = ns_projection_fit(x, c->anchors, c->embeddings.dims, c->dims);
        ns_project(&c->projection, x, c->anchors, layout);
    } else {
        c->umap = ns_umap_fit(context, x, c->anchors, c->embeddings.dims,
                              (ns_umap_settings){s->neighbours, s->umap_epochs, s->umap_dims,
                                                 ns_subkey(s->key, NS_FOR_UMAP)},
                              layout);
    }
    c->mixture = ns_gmm_fit(context, layout, c->anchors, c->dims, s->clusters, s->restarts,
                            ns_subkey(s->key, NS_FOR_MIXTURE));
    ns_share share = ns_comm_share(context->host, c->anchors);
    assign(c, share.begin, share.count, layout + share.begin * c->dims);
    free(layout);
}

/* Each rank places its share, a few points at a time. */
static void place_the_rest(clustering *c, ns_comm *host)
{
    ns_share share = ns_comm_share(host, c->points - c->anchors);
    int64_t most = NS_MIN(POINTS_AT_ONCE, share.count);
    float *x = NS_NEW(float, most * c->embeddings.dims), *layout = NS_NEW(float, most * c->dims);
    for (int64_t done = 0; done < share.count; done += most) {
        int64_t first = c->anchors + share.begin + done, count = NS_MIN(most, share.count - done);
        ns_log_progress("proxy: placing the pictures, %.0f%%",
                        100.0 * (double)done / (double)share.count);
        read_rows(c, first, count, x);
        if (c->settings->without_umap)
            ns_project(&c->projection, x, count, layout);
        else
            ns_umap_transform(&c->umap, x, first, (int)count, layout);
        assign(c, first, count, layout);
    }
    free(layout);
    free(x);
}

static void draw_sketch(const clustering *c, ns_comm *host, float *sketch)
{
    int64_t shown = ns_sketched(c->points);
    host->all_reduce(host, c->sketched, shown * c->dims, NS_F32);
    ns_projection plane = ns_projection_fit(c->sketched, shown, c->dims, 2);
    ns_project(&plane, c->sketched, shown, sketch);
    ns_projection_free(&plane);
}

ns_status ns_check_neighbours(const ns_cluster_settings *settings, int64_t points, ns_error *err)
{
    int64_t anchors = NS_MIN(points, settings->sample);
    if (settings->without_umap || ns_fuzzy_graph_fits(anchors, settings->neighbours))
        return NS_OK;
    return ns_fail(err, NS_BAD_INPUT,
                   "the neighbour graph of %" PRId64 " points would pass 2^31 edges; lower it",
                   anchors);
}

void ns_find_clusters(const ns_context *context, ns_embeddings embeddings,
                      const ns_cluster_settings *settings, float *responsibilities, float *weights,
                      float *sketch)
{
    int64_t points = embeddings.vectors.count;
    clustering c = {embeddings,
                    settings,
                    points,
                    NS_MIN(points, settings->sample),
                    NS_NEW(int32_t, points),
                    settings->without_umap ? NS_MIN(embeddings.dims, NS_GMM_DIMS)
                                           : settings->umap_dims,
                    .responsibilities = responsibilities};
    c.sketched = NS_NEW(float, ns_sketched(points) * c.dims);
    ns_permutation(c.order, points, ns_subkey(settings->key, NS_FOR_SHUFFLE));
    memset(responsibilities, 0, (size_t)points * settings->clusters * sizeof(float));
    float *anchors = NS_NEW(float, c.anchors *embeddings.dims);
    fit_to_anchors(&c, context, anchors);
    place_the_rest(&c, context->host);
    context->host->all_reduce(context->host, responsibilities, points * settings->clusters, NS_F32);
    for (int m = 0; m < settings->clusters; m++)
        weights[m] = (float)c.mixture.gaussians[m].weight;
    if (sketch)
        draw_sketch(&c, context->host, sketch);
    ns_umap_free(&c.umap);
    ns_projection_free(&c.projection);
    free(c.mixture.gaussians);
    free(c.sketched);
    free(c.order);
    free(anchors);
}
