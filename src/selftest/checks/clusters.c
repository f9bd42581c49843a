/* The neighbour search and the layout behind the proxy's clusters. */
#include "selftest/checks/check.h"
#include "selftest/inputs.h"

#define POINTS 421
#define LAYOUT_DIMS 5
#define COORDINATES ((int64_t)POINTS * NS_UMAP_STRIDE)

/* Small whole coordinates make every dot product exact, and ties common. */
static void check_nearest(ns_parity_check *t)
{
    static const ns_nearest_args searches[] = {
        {.dims = 3, .k = 1, .query_count = 261, .point_count = 301, .first_self = -1},
        {.dims = 3, .k = 70, .query_count = 71, .point_count = 71, .first_self = 0},
        {.dims = 16, .k = 29, .query_count = 133, .point_count = 557, .first_self = 401},
        {.dims = 16, .k = 70, .query_count = 1, .point_count = 301, .first_self = -1},
        {.dims = 70, .k = 29, .query_count = 37, .point_count = 301, .first_self = -1},
        {.dims = 70, .k = 1, .query_count = 37, .point_count = 131, .first_self = 94},
    };
    for (int i = 0; i < NS_COUNT(searches); i++) {
        ns_nearest_args a = searches[i];
        ns_parity_variant(t, "%d dims, k %d, first_self %d", a.dims, a.k, a.first_self);
        int64_t dims = a.dims, found = (int64_t)a.query_count * a.k;
        a.points = ns_parity_whole_numbers(t, a.point_count * dims, -3, 3);
        a.queries = a.first_self < 0 ? ns_parity_whole_numbers(t, a.query_count * dims, -3, 3)
                                     : a.points + a.first_self * dims;
        a.indices = NS_PARITY_BLANK(t, int32_t, found);
        a.similarity = NS_PARITY_BLANK(t, float, found);
        t->backend->nearest(t->backend, &a);
        ns_parity_keep_exact(t, a.indices, (size_t)found * sizeof *a.indices);
        ns_parity_keep(t, a.similarity, found);
    }
}

/* Forces between close points magnify rounding, so each point has its own node of a lattice: its
 * base-4 digits, 2 apart. */
static const float *draw_lattice(ns_parity_check *t)
{
    float *positions = NS_PARITY_ZEROS(t, float, COORDINATES);
    for (int point = 0; point < POINTS; point++) {
        for (int dim = 0; dim < LAYOUT_DIMS; dim++)
            positions[point * NS_UMAP_STRIDE + dim] =
                (float)(2 * (point >> 2 * dim & 3) - 3) + 0.3f * ns_random_unit(&t->random);
    }
    return NS_PARITY_UPLOAD(t, positions, COORDINATES);
}

static void try_layout(ns_parity_check *t, ns_umap_epoch_args a, int rows, int max_edges)
{
    ns_parity_variant(t, "%d points from %d", rows, (int)a.first);
    int32_t *edge_first = NS_PARITY_ZEROS(t, int32_t, rows + 1);
    for (int row = 0; row < rows; row++)
        edge_first[row + 1] = edge_first[row] + ns_random_below(&t->random, max_edges + 1);
    int edges = edge_first[rows];
    int32_t *edge_to = NS_PARITY_ZEROS(t, int32_t, edges);
    for (int edge = 0; edge < edges; edge++)
        edge_to[edge] = ns_random_below(&t->random, a.anchors);

    a.edge_first = NS_PARITY_UPLOAD(t, edge_first, rows + 1);
    a.edge_to = NS_PARITY_UPLOAD(t, edge_to, edges);
    a.edge_weight = ns_parity_uniforms(t, edges, 0.5f, 1);
    a.key = ns_random_next(&t->random);
    a.before = draw_lattice(t);
    a.after = ns_parity_normals(t, COORDINATES);
    t->backend->umap_epoch(t->backend, &a, rows, 1);
    ns_parity_keep(t, a.after, COORDINATES);
}

/* An anchor gets one edge at most: on a second, it could be repelled from its own old place. */
static void check_umap_epoch(ns_parity_check *t)
{
    ns_umap_epoch_args anchors = {.anchors = POINTS, .pull = 2, .epoch = 3, .lr = 0.5f};
    ns_umap_epoch_args rest = {
        .first = 100, .anchors = 100, .pull = 1, .epoch = 8, .lr = 0.2f, .skipped = 4096};
    try_layout(t, anchors, POINTS, 1);
    try_layout(t, rest, 301, 3);
}

const ns_check ns_cluster_checks[] = {
    NS_ENTRY_CHECK(nearest, NS_EXACT),
    NS_NAMED_CHECK("layout_epoch", umap_epoch, check_umap_epoch, NS_ROUNDING),
    {0},
};
