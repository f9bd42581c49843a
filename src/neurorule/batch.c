#include "neurorule/batch.h"

#include "core/memory.h"
#include "neurorule/layout.h"

#define SHORTEST_SIDE 1e-3f
#define NO_EVIDENCE (-4.0f) /* the logit for a detection that matches no entity */

/* In fractions of the image. */
typedef struct {
    float x, y, width, height, log_width, log_height;
} unit_box;

static unit_box unit_box_of(const ns_view *view, int place)
{
    const float *box = ns_view_entity(view, place)->box;
    float across = (float)NS_MAX(view->scene.width, 1), down = (float)NS_MAX(view->scene.height, 1);
    float width = fmaxf((box[2] - box[0]) / across, SHORTEST_SIDE);
    float height = fmaxf((box[3] - box[1]) / down, SHORTEST_SIDE);
    float x = (box[0] + box[2]) / (2 * across);
    return (unit_box){view->mirror ? 1 - x : x,
                      (box[1] + box[3]) / (2 * down),
                      width,
                      height,
                      logf(width),
                      logf(height)};
}

/* Centred, and spread over about ±1. */
static void encode_box(unit_box f, float *out)
{
    float inputs[NS_BOX_INPUTS] = {2 * f.x - 1,           2 * f.y - 1,
                                   2 * f.width - 1,       2 * f.height - 1,
                                   2 * f.x - f.width - 1, 2 * f.y - f.height - 1,
                                   2 * f.x + f.width - 1, 2 * f.y + f.height - 1,
                                   f.log_width / 2 + 1,   f.log_height / 2 + 1};
    memcpy(out, inputs, sizeof inputs);
}

static float shared_length(float centre, float length, float other_centre, float other_length)
{
    float touching = (length + other_length) / 2 - fabsf(other_centre - centre);
    return ns_clamp(touching, 0, fminf(length, other_length));
}

/* The geometry of (s, o). The inputs from the eleventh on are in units of the two boxes, which a
 * network could hardly derive: it cannot divide. */
static void encode_geometry(unit_box s, unit_box o, float *out)
{
    float dx = o.x - s.x, dy = o.y - s.y, distance = sqrtf(dx * dx + dy * dy);
    float across = shared_length(s.x, s.width, o.x, o.width),
          down = shared_length(s.y, s.height, o.y, o.height);
    float shared = across * down, s_area = s.width * s.height, o_area = o.width * o.height;
    float sideways = asinhf(4 * dx / (s.width + o.width)), height = (s.height + o.height) / 2;
    float rise = 4 * dy / height, growth = 2 * (o.height - s.height) / height;
    float inputs[NS_GEOMETRY_INPUTS] = {
        dx, dy, o.log_width - s.log_width, o.log_height - s.log_height,
        shared / (s_area + o_area - shared), shared / s_area, shared / o_area, distance,
        dx / (distance + 1e-6f), dy / (distance + 1e-6f),
        /* centre to centre */
        sideways, fabsf(sideways), asinhf(rise / 2),
        /* bottom to bottom, top to top, and each top to the other's bottom */
        asinhf(rise + growth), asinhf(rise - growth), asinhf(rise - 4), asinhf(rise + 4),
        across / s.width, across / o.width, down / s.height, down / o.height};
    memcpy(out, inputs, sizeof inputs);
}

typedef struct {
    int32_t *classes;
    float *entities, *pairs;
} cursor;

static void encode_scene(const ns_view *view, const ns_scene_pairs *kept, ns_feature_sizes given,
                         cursor *at)
{
    unit_box boxes[NS_MAX_ENTITIES];
    for (int x = 0; x < view->count; x++) {
        boxes[x] = unit_box_of(view, x);
        *at->classes++ = ns_view_entity(view, x)->category;
        encode_box(boxes[x], at->entities);
        if (given.features > 0)
            memcpy(at->entities + NS_BOX_INPUTS,
                   view->source.features + (int64_t)view->picks[x] * given.features,
                   (size_t)given.features * sizeof(float));
        at->entities += NS_BOX_INPUTS + given.features;
    }
    for (int s = 0; s < view->count; s++) {
        for (int row = ns_first_row(kept, s); row < ns_first_row(kept, s + 1); row++) {
            int o = ns_object_in(kept, s, row);
            encode_geometry(boxes[s], boxes[o], at->pairs);
            at->pairs += NS_GEOMETRY_INPUTS;
            int64_t from = view->origins[s], to = view->origins[o];
            int64_t first = (from * view->scene.annotated.count + to) * given.evidence;
            for (int p = 0; p < given.evidence; p++)
                *at->pairs++ = from < 0 || to < 0 ? NO_EVIDENCE : view->scene.evidence[first + p];
        }
    }
}

static size_t bytes_of(const ns_tensor *x)
{
    return (size_t)ns_shape_count(x->shape) * sizeof(float);
}

ns_scene_batch ns_load_scenes(ns_tape *tape, const ns_view *views, int count,
                              ns_feature_sizes given, ns_pruning pruning, bool with_paths)
{
    ns_backend *backend = tape->backend;
    ns_scene_pairs *kept = NS_TAPE_HOST(tape, ns_scene_pairs, count + 1);
    kept[count] = ns_all_pairs(1);
    for (int i = 0; i < count; i++) {
        kept[i] = ns_prune_pairs(&views[i], pruning, &tape->host_memory);
        kept[count].entities &= views[i].count == 0;
    }
    ns_scene_layout layout = ns_lay_out_pairs(tape, kept, count + 1, with_paths);
    ns_scene_batch batch = {layout, .kept = kept};
    batch.entities = ns_tape_tensor(
        tape, (ns_shape){2, {layout.entities, NS_BOX_INPUTS + given.features}}, false);
    batch.pairs = ns_tape_tensor(
        tape, (ns_shape){2, {layout.pairs, NS_GEOMETRY_INPUTS + given.evidence}}, false);

    size_t class_bytes = (size_t)layout.entities * sizeof(int32_t);
    cursor start = {.classes = ns_tape_host(tape, class_bytes)};
    start.entities = ns_tape_host(tape, bytes_of(batch.entities));
    start.pairs = ns_tape_host(tape, bytes_of(batch.pairs));
    start.classes[0] = NS_PADDING;
    cursor at = start;
    for (int i = 0; i < count; i++)
        encode_scene(&views[i], &kept[i], given, &at);
    batch.classes = ns_device_copy(&tape->device_memory, start.classes, class_bytes);
    backend->upload(backend, batch.entities->data, start.entities, bytes_of(batch.entities));
    backend->upload(backend, batch.pairs->data, start.pairs, bytes_of(batch.pairs));
    return batch;
}

float ns_label_scene(const ns_view *view, const ns_scene_pairs *kept, const ns_labelling *labelling,
                     uint8_t *labels)
{
    int64_t predicates = labelling->predicates;
    int triplets = 0;
    ns_relation r;
    for (int i = 0; i < view->scene.relation_count; i++)
        triplets += ns_view_relation(view, i, &r);
    uint8_t absent[NS_MAX_PREDICATES];
    for (int p = 0; p < predicates; p++)
        absent[p] = triplets == 0 || ns_is_held_out(view->held_out.predicates, p)
                        ? NS_IGNORED
                        : labelling->unannotated;
    for (int row = 0; row < ns_pair_count(kept); row++)
        memcpy(labels + row * predicates, absent, (size_t)predicates);
    for (int x = 0; x < view->count; x++)
        memset(labels + ns_row_of(kept, x, x) * predicates, NS_IGNORED, (size_t)predicates);
    for (int i = 0; i < view->scene.relation_count; i++) {
        int row = ns_view_relation(view, i, &r) ? ns_row_of(kept, r.subject, r.object) : -1;
        if (row >= 0)
            labels[row * predicates + r.predicate] = NS_PRESENT;
    }
    return ns_scene_weight(labelling, triplets);
}

void ns_label_scenes(ns_tape *tape, ns_scene_batch *batch, const ns_view *views, int count,
                     const ns_labelling *labelling)
{
    /* One upload takes the weights and, behind them, the labels. */
    int64_t pairs = batch->layout.pairs, predicates = labelling->predicates, row = 0;
    size_t bytes = (size_t)pairs * (sizeof(float) + (size_t)predicates);
    float *weights = ns_arena_take(&tape->host_memory, bytes);
    uint8_t *labels = memset(weights + pairs, NS_IGNORED, (size_t)predicates);
    weights[0] = 0;
    for (int i = 0; i < count; i++) {
        const ns_scene_pairs *kept = &batch->kept[i];
        float weight = ns_label_scene(&views[i], kept, labelling, labels + row * predicates);
        for (int64_t end = row + ns_pair_count(kept); row < end; row++)
            weights[row] = weight;
    }
    batch->pair_weights = ns_device_copy(&tape->device_memory, weights, bytes);
    batch->labels = (const uint8_t *)(batch->pair_weights + pairs);
}

void ns_set_dropout_keys(ns_tape *tape, const ns_scene_batch *batch, int count,
                         const int32_t *examples, uint64_t step_key)
{
    size_t bytes = (size_t)batch->layout.pairs * sizeof(uint64_t);
    uint64_t *keys = ns_tape_host(tape, bytes), *at = keys;
    for (int i = 0; i < count; i++) {
        uint64_t key = ns_subkey(ns_subkey(step_key, NS_FOR_DROPOUT), (uint64_t)examples[i]);
        for (int row = 0; row < ns_pair_count(&batch->kept[i]); row++)
            *at++ = ns_subkey(key, (uint64_t)row);
    }
    tape->row_keys = ns_device_copy(&tape->device_memory, keys, bytes);
}
