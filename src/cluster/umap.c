#include "cluster/umap.h"

#include "cluster/neighbours.h"
#include "core/log.h"
#include "core/memory.h"

#define STRIDE NS_UMAP_STRIDE
#define START_EXTENT 10.0f
#define POWER_ROUNDS 30

static double dot(const float *a, const float *b, int dims)
{
    double sum = 0;
    for (int dim = 0; dim < dims; dim++)
        sum += (double)a[dim] * b[dim];
    return sum;
}

static void add_scaled(float *to, double scale, const float *from, int dims)
{
    for (int dim = 0; dim < dims; dim++)
        to[dim] += (float)(scale * from[dim]);
}

static void normalise(float *row, int dims)
{
    double length = sqrt(dot(row, row, dims));
    for (int dim = 0; dim < dims; dim++)
        row[dim] = length > 0 && isfinite(length) ? (float)(row[dim] / length) : 0;
}

/* The direction of most variance in centred rows, by power iteration. */
static void leading_direction(const float *rows, int64_t count, int dims, ns_random *random,
                              float *direction)
{
    float *image = NS_NEW(float, dims);
    for (int dim = 0; dim < dims; dim++)
        direction[dim] = ns_random_normal(random);
    for (int round = 0; round < POWER_ROUNDS; round++) {
        memset(image, 0, (size_t)dims * sizeof *image);
        for (const float *row = rows; row < rows + count * dims; row += dims)
            add_scaled(image, dot(row, direction, dims), row, dims);
        normalise(image, dims);
        memcpy(direction, image, (size_t)dims * sizeof *image);
    }
    free(image);
}

/* Starts the anchors at their principal components, each stretched to the same extent. */
static void start_anchors(const float *unit, int64_t count, int dims, const ns_umap_settings *s,
                          float *layout)
{
    float *rest = ns_duplicate(unit, count * dims, sizeof *unit), *direction = NS_NEW(float, dims);
    for (int64_t point = 0; point < count; point++)
        add_scaled(direction, 1.0 / (double)count, unit + point * dims, dims);
    for (int64_t point = 0; point < count; point++)
        add_scaled(rest + point * dims, -1, direction, dims);

    ns_random random = {s->key, 0};
    for (int axis = 0; axis < s->dims; axis++) {
        leading_direction(rest, count, dims, &random, direction);
        float low = INFINITY, high = -INFINITY;
        for (int64_t point = 0; point < count; point++) {
            float score = (float)dot(rest + point * dims, direction, dims);
            add_scaled(rest + point * dims, -score, direction, dims);
            score += 1e-5f * ns_random_normal(&random); /* parts equal points */
            layout[point * STRIDE + axis] = score;
            low = fminf(low, score);
            high = fmaxf(high, score);
        }
        for (float *at = layout + axis; at < layout + count * STRIDE; at += STRIDE)
            *at = START_EXTENT * (*at - low) / (high - low);
    }
    free(rest);
    free(direction);
}

/* Starts each other point at the weighted mean of its neighbours. */
static void start_others(const ns_graph *graph, const float *anchors, float *layout)
{
    for (int64_t point = 0; point < graph->points; point++) {
        double total = 0;
        for (int edge = graph->edge_first[point]; edge < graph->edge_first[point + 1]; edge++)
            total += graph->edge_weight[edge];
        for (int edge = graph->edge_first[point]; edge < graph->edge_first[point + 1]; edge++)
            add_scaled(layout + point * STRIDE, graph->edge_weight[edge] / total,
                       anchors + (int64_t)graph->edge_to[edge] * STRIDE, STRIDE);
    }
}

/* Moves the graph's points, which stand in the layout from args.first on. Ranks take equal blocks
 * of them, which lets them all-gather in place after each epoch. */
static void optimise(ns_backend *backend, ns_comm *comm, const ns_graph *graph,
                     const ns_umap_settings *s, ns_umap_epoch_args args, float *layout)
{
    bool anchors_move = args.first == 0;
    int epochs = anchors_move ? s->epochs : NS_MAX(1, s->epochs / 3);
    int64_t begin = args.first, block = ns_ceil_div(graph->points, comm->size);
    int64_t own = NS_MIN(comm->rank * block, graph->points),
            rows = NS_MIN(block, graph->points - own);
    size_t row_bytes = STRIDE * sizeof(float), edges = (size_t)graph->edge_first[graph->points];
    size_t bytes = (size_t)(begin + graph->points) * row_bytes;

    ns_arena memory = ns_device_arena(backend);
    float *positions[2];
    for (int i = 0; i < 2; i++) {
        positions[i] =
            ns_device_filled(&memory, 0, (size_t)(begin + comm->size * block) * row_bytes);
        backend->upload(backend, positions[i], layout, bytes);
    }
    args.first += own;
    args.pull = anchors_move ? 2 : 1;
    args.edge_first =
        ns_device_view(&memory, graph->edge_first + own, (size_t)(rows + 1) * sizeof(int32_t));
    args.edge_to = ns_device_view(&memory, graph->edge_to, edges * sizeof(int32_t));
    args.edge_weight = ns_device_view(&memory, graph->edge_weight, edges * sizeof(float));
    for (args.epoch = 0; args.epoch < epochs; args.epoch++) {
        args.lr = (anchors_move ? 1.0f : 0.25f) * (1.0f - (float)args.epoch / (float)epochs);
        args.key = ns_subkey(s->key, (uint64_t)args.epoch);
        args.before = positions[args.epoch % 2];
        args.after = positions[1 - args.epoch % 2];
        backend->umap_epoch(backend, &args, rows, 1);
        comm->all_gather(comm, args.after + begin * STRIDE, (size_t)block * row_bytes);
        if (anchors_move)
            ns_log_progress("proxy: UMAP epoch %d/%d", args.epoch + 1, epochs);
    }
    backend->download(backend, layout, positions[epochs % 2], bytes);
    ns_arena_free(&memory);
}

static void drop_unused_dims(const float *positions, int64_t count, int dims, float *layout)
{
    for (int64_t point = 0; point < count; point++)
        memcpy(layout + point * dims, positions + point * STRIDE, (size_t)dims * sizeof *layout);
}

ns_umap ns_umap_fit(const ns_context *context, float *x, int64_t anchors, int dims,
                    ns_umap_settings settings, float *layout)
{
    ns_umap umap = {settings, .positions = NS_NEW(float, anchors *STRIDE),
                    ns_device_arena(context->backend)};
    for (int64_t point = 0; point < anchors; point++)
        normalise(x + point * dims, dims);
    start_anchors(x, anchors, dims, &settings, umap.positions);
    umap.search =
        ns_anchor_search(ns_device_view(&umap.memory, x, (size_t)(anchors * dims) * sizeof *x),
                         anchors, dims, settings.neighbours);
    ns_graph graph = ns_fuzzy_graph(context, umap.search);
    optimise(context->backend, context->device, &graph, &settings,
             (ns_umap_epoch_args){.anchors = (int)anchors}, umap.positions);
    ns_graph_free(&graph);
    drop_unused_dims(umap.positions, anchors, settings.dims, layout);
    return umap;
}

void ns_umap_transform(const ns_umap *umap, float *x, int64_t first, int count, float *layout)
{
    ns_backend *backend = umap->memory.allocator.owner;
    int64_t anchors = umap->search.point_count;
    for (int64_t point = 0; point < count; point++)
        normalise(x + point * umap->search.dims, umap->search.dims);
    ns_graph graph = ns_edges_to_anchors(backend, umap->search, x, count);
    float *positions = NS_NEW(float, (anchors + count) * STRIDE);
    memcpy(positions, umap->positions, (size_t)anchors * STRIDE * sizeof *positions);
    start_others(&graph, positions, positions + anchors * STRIDE);
    optimise(backend, ns_comm_solo(), &graph, &umap->settings,
             (ns_umap_epoch_args){anchors, .anchors = (int)anchors, .skipped = first - anchors},
             positions);
    drop_unused_dims(positions + anchors * STRIDE, count, umap->settings.dims, layout);
    ns_graph_free(&graph);
    free(positions);
}

void ns_umap_free(ns_umap *umap)
{
    free(umap->positions);
    ns_arena_free(&umap->memory);
    *umap = (ns_umap){0};
}
