#include "logic/mdd/worlds.h"

#include "core/memory.h"
#include "logic/labels.h"

#define LISTED_WORLDS 4096
#define STEPS_A_PAIR 4

static void take_edge(const ns_diagram *d, int layer, int edge, int32_t *assignment, int32_t *label)
{
    int source = d->layer_source[layer];
    *(source < 0 ? &label[-1 - source] : &assignment[source]) = d->edge_value[edge];
}

void ns_draw_world(const ns_diagram *diagram, ns_random *random, int32_t *assignment,
                   int32_t *label)
{
    for (int layer = 0, node = 0; layer < diagram->layers; layer++) {
        int first = diagram->edge_first[node];
        int edge = first + ns_random_below(random, diagram->edge_first[node + 1] - first);
        take_edge(diagram, layer, edge, assignment, label);
        node = diagram->edge_child[edge];
    }
}

/* The part of the diagram for one number of objects, without the values that no source has. */
typedef struct {
    const ns_worlds *worlds;
    const ns_knowledge *knowledge;
    const ns_diagram *d;
    int objects;
    int32_t *blank; /* its label */
    bool *open;     /* [edges]: on a path to the end */
    int32_t *path;  /* [layers] edges */
} region;

/* NS_PADDING for an absent object, or a value that no source has. */
static int32_t source_at(const region *r, int slot, int32_t value)
{
    int concepts = r->knowledge->vocabulary.concepts;
    return slot / concepts < r->objects
               ? r->worlds->source_of[r->d->slot_first[slot % concepts] + value]
               : NS_PADDING;
}

static bool is_left_blank(const region *r, int part)
{
    return !r->worlds->all_columns && r->knowledge->formula.parts[part].column > 0;
}

/* The flags of the objects are fixed, and a relation has an edge of its own for a blank. */
static bool permits_part(const region *r, int part, int32_t value)
{
    const ns_label_part *about = &r->knowledge->formula.parts[part];
    return !about->is_given ||
           (value == r->blank[part]) == (about->column < 0 || is_left_blank(r, part));
}

static bool permits(const region *r, int source, int32_t value)
{
    if (source < 0)
        return permits_part(r, -1 - source, value);
    return source / r->knowledge->vocabulary.concepts >= r->objects ||
           source_at(r, source, value) != NS_PADDING;
}

/* False if it has no world. Close it either way. */
static bool open_region(region *r, const ns_worlds *worlds, int objects)
{
    const ns_knowledge *knowledge = worlds->evidence->knowledge;
    const ns_diagram *d = &knowledge->diagram;
    *r = (region){worlds,
                  knowledge,
                  d,
                  objects,
                  NS_NEW(int32_t, d->label_size),
                  NS_NEW(bool, d->edges),
                  NS_NEW(int32_t, d->layers)};
    ns_label_blank(knowledge, objects, r->blank);
    bool *alive = NS_NEW(bool, d->nodes);
    alive[d->nodes - 1] = true;
    for (int layer = d->layers - 1; layer >= 0; layer--) {
        for (int node = d->layer_first[layer]; node < d->layer_first[layer + 1]; node++) {
            for (int edge = d->edge_first[node]; edge < d->edge_first[node + 1]; edge++) {
                r->open[edge] = alive[d->edge_child[edge]] &&
                                permits(r, d->layer_source[layer], d->edge_value[edge]);
                alive[node] |= r->open[edge];
            }
        }
    }
    bool any = alive[0];
    free(alive);
    return any;
}

static void close_region(region *r)
{
    free(r->blank);
    free(r->open);
    free(r->path);
}

static void list_path(ns_worlds *worlds, const region *r)
{
    const ns_diagram *d = r->d;
    int64_t size = ns_evidence_row_size(worlds->evidence);
    worlds->rows = ns_grow(worlds->rows, worlds->count, (size_t)size * sizeof *worlds->rows);
    int32_t *row = worlds->rows + worlds->count++ * size, *label = row + d->slots;
    for (int layer = 0; layer < d->layers; layer++)
        take_edge(d, layer, r->path[layer], row, label);
    for (int slot = 0; slot < d->slots; slot++)
        row[slot] = source_at(r, slot, row[slot]);
    for (int part = 0; part < d->label_size; part++)
        label[part] = is_left_blank(r, part) ? r->blank[part] : label[part];
}

static int node_at(const region *r, int layer)
{
    return layer == 0 ? 0 : r->d->edge_child[r->path[layer - 1]];
}

/* Continues the path from this layer on, by random open edges, or by the first if `random` is NULL.
 */
static void finish_path(region *r, int layer, ns_random *random)
{
    for (; layer < r->d->layers; layer++) {
        int node = node_at(r, layer), seen = 0;
        for (int edge = r->d->edge_first[node]; edge < r->d->edge_first[node + 1]; edge++) {
            if (r->open[edge] && (++seen == 1 || (random && ns_random_below(random, seen) == 0)))
                r->path[layer] = edge;
        }
    }
}

static bool next_path(region *r)
{
    for (int layer = r->d->layers - 1; layer >= 0; layer--) {
        while (++r->path[layer] < r->d->edge_first[node_at(r, layer) + 1]) {
            if (r->open[r->path[layer]]) {
                finish_path(r, layer + 1, NULL);
                return true;
            }
        }
    }
    return false;
}

/* All worlds of the region if they fit into `room`, and otherwise so many at random. */
static void list_region(ns_worlds *worlds, region *r, int room)
{
    int first = worlds->count;
    bool more = true;
    for (finish_path(r, 0, NULL); more && worlds->count < first + room; more = next_path(r))
        list_path(worlds, r);
    if (!more)
        return;
    worlds->complete = false;
    ns_random random = {(uint64_t)r->objects, 0};
    for (worlds->count = first; worlds->count < first + room; list_path(worlds, r))
        finish_path(r, 0, &random);
}

ns_worlds ns_worlds_new(const ns_evidence *evidence, const int32_t *reference, bool all_columns)
{
    const ns_vocabulary *vocabulary = &evidence->knowledge->vocabulary;
    int values = ns_first_value(vocabulary, vocabulary->concepts);
    ns_worlds worlds = {evidence, all_columns, NS_NEW(int32_t, values), .complete = true};
    for (int value = 0; value < values; value++)
        worlds.source_of[value] = NS_PADDING;
    for (int source = 0; source < evidence->sources; source++)
        worlds.source_of[ns_first_value(vocabulary, evidence->concept_of[source]) +
                         reference[source]] = source;
    for (int absent = vocabulary->optional_objects; absent >= 0; absent--) {
        region r;
        if (open_region(&r, &worlds, vocabulary->objects - absent))
            list_region(&worlds, &r, (LISTED_WORLDS - worlds.count) / (absent + 1));
        close_region(&r);
    }
    return worlds;
}

void ns_worlds_free(ns_worlds *worlds)
{
    free(worlds->source_of);
    free(worlds->rows);
    *worlds = (ns_worlds){0};
}

/* Where the image of a world goes from `node`, when the world takes this edge; −1 if nowhere. */
static int follow_image(const region *r, const int32_t *map, int layer, int edge, int node)
{
    const ns_diagram *d = r->d;
    int source = d->layer_source[layer], value = d->edge_value[edge];
    if (source >= 0 && source_at(r, source, value) != NS_PADDING)
        value = map[source_at(r, source, value)];
    if (source < 0 && is_left_blank(r, -1 - source))
        value = r->blank[-1 - source];
    for (int other = d->edge_first[node]; other < d->edge_first[node + 1]; other++) {
        if (d->edge_value[other] == value ||
            (source < 0 && value == NS_BLANK_PART && is_left_blank(r, -1 - source)))
            return d->edge_child[other];
    }
    return -1;
}

typedef struct {
    int32_t layer, edge, before; /* how a pair of nodes was first reached */
} arrival;

/* Searches the pairs (a world's node, its image's node), and leaves a lost world in r->path. */
static bool find_lost_world(region *r, const int32_t *map, int64_t *budget)
{
    const ns_diagram *d = r->d;
    ns_interner pairs = {0};
    arrival *arrivals = ns_grow(NULL, 0, sizeof *arrivals), lost = {.layer = -1};
    arrivals[ns_intern(&pairs, (int64_t[]){0, 0}, 2)] = (arrival){0};
    for (int32_t pair = 0; pair < pairs.count && lost.layer < 0 && *budget >= 0; pair++) {
        int64_t node = ns_interned(&pairs, pair, NULL)[0],
                image = ns_interned(&pairs, pair, NULL)[1];
        int layer = arrivals[pair].layer;
        for (int edge = d->edge_first[node]; layer < d->layers && edge < d->edge_first[node + 1];
             edge++) {
            if (!r->open[edge])
                continue;
            *budget -= STEPS_A_PAIR;
            int next = follow_image(r, map, layer, edge, (int)image), count = pairs.count;
            if (next < 0) {
                lost = (arrival){layer + 1, edge, pair};
            } else if (ns_intern(&pairs, (int64_t[]){d->edge_child[edge], next}, 2) == count) {
                NS_GROW(arrivals, count);
                arrivals[count] = (arrival){layer + 1, edge, pair};
            }
        }
    }
    for (arrival at = lost; at.layer > 0; at = arrivals[at.before])
        r->path[at.layer - 1] = at.edge;
    if (lost.layer > 0)
        finish_path(r, lost.layer, NULL);
    free(arrivals);
    ns_interner_free(&pairs);
    return lost.layer > 0;
}

/* The lost world joins `list`, unless that is NULL. */
static bool loses_a_world(const ns_worlds *worlds, const int32_t *map, int64_t *budget,
                          ns_worlds *list)
{
    const ns_vocabulary *vocabulary = &worlds->evidence->knowledge->vocabulary;
    bool lost = false;
    for (int absent = vocabulary->optional_objects; absent >= 0 && !lost; absent--) {
        region r;
        lost = open_region(&r, worlds, vocabulary->objects - absent) &&
               find_lost_world(&r, map, budget);
        if (lost && list)
            list_path(list, &r);
        close_region(&r);
    }
    return lost;
}

bool ns_worlds_keep(const ns_worlds *worlds, const int32_t *map, int64_t *budget)
{
    return !loses_a_world(worlds, map, budget, NULL) && *budget >= 0;
}

bool ns_worlds_add_witness(ns_worlds *worlds, const int32_t *map)
{
    return !worlds->complete && loses_a_world(worlds, map, &(int64_t){INT32_MAX}, worlds);
}
