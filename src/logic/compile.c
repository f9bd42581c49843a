#include "logic/compile.h"

#include <inttypes.h>

#include "core/memory.h"

#define MOST_EXPRESSIONS 4000000
#define MOST_VISITS 100000000
#define DEAD (-1)

typedef struct {
    int32_t value, child; /* child is numbered within the next layer */
} edge;

typedef struct {
    int32_t states;
    int32_t *edge_first; /* [states + 1] */
    edge *edges;
    int32_t edge_count;
    ns_interner nodes; /* after merging: tuples of (value, child) */
} layer;

static void add_edge(layer *to, int64_t value, int32_t child)
{
    NS_GROW(to->edges, to->edge_count);
    to->edges[to->edge_count++] = (edge){(int32_t)value, child};
}

static ns_status check_limits(const ns_expr_pool *pool, int64_t edges, ns_error *err)
{
    if (pool->overflowed)
        return ns_fail(err, NS_BAD_INPUT, "a value in it needs more than 64 bits");
    if (edges > NS_MOST_EDGES || pool->nodes.count > MOST_EXPRESSIONS || pool->visits > MOST_VISITS)
        return ns_fail(err, NS_BAD_INPUT,
                       "too large to compile (the limit is %d edges); split the label into a "
                       "vector of small parts, and mention slots that interact next to each other",
                       NS_MOST_EDGES);
    return NS_OK;
}

/* A state is what remains of the components that are still open. A slot leads to one state for
 * each value; a component, by now a constant, leads along its value and leaves the state. */
static ns_status expand_state(ns_expr_pool *pool, int source, int values, const int64_t *state,
                              int open, int64_t *work, layer *to, ns_interner *next, ns_error *err)
{
    if (source < 0) {
        ns_expr_node node = ns_expr_read(pool, (ns_expr)state[0]);
        if (node.kind == NS_UNDEFINED)
            return NS_OK;
        if (node.left < INT32_MIN || node.left > INT32_MAX)
            return ns_fail(err, NS_BAD_INPUT,
                           "the label can be %" PRId64 ", which needs more than 32 bits; write it "
                           "as a vector of digits",
                           node.left);
        add_edge(to, node.left, ns_intern(next, state + 1, open - 1));
        return NS_OK;
    }
    for (int value = 0; value < values; value++) {
        for (int i = 0; i < open; i++)
            work[i] = state[i];
        ns_expr_substitute(pool, work, open, source, value);
        pool->visits += open;
        add_edge(to, value, ns_intern(next, work, open));
    }
    return NS_OK;
}

static ns_status expand(layer *layers, ns_formula *formula, const ns_vocabulary *vocabulary,
                        ns_error *err)
{
    ns_interner states = {0};
    ns_intern(&states, formula->components, formula->label_size);
    int64_t *work = NS_NEW(int64_t, formula->label_size), edges = 0;
    ns_status status = NS_OK;
    for (int depth = 0; status == NS_OK && depth < formula->order_size; depth++) {
        int source = formula->order[depth];
        int values = source < 0 ? 0 : vocabulary->sizes[source % vocabulary->concepts];
        layer *current = &layers[depth];
        current->states = states.count;
        current->edge_first = NS_NEW(int32_t, states.count + 1);
        ns_interner next = {0};
        for (int32_t id = 0; status == NS_OK && id < states.count; id++) {
            int open;
            const int64_t *state = ns_interned(&states, id, &open);
            status = expand_state(&formula->pool, source, values, state, open, work, current, &next,
                                  err);
            current->edge_first[id + 1] = current->edge_count;
            if (status == NS_OK)
                status = check_limits(&formula->pool, edges + current->edge_count, err);
        }
        edges += current->edge_count;
        ns_interner_free(&states);
        states = next;
    }
    if (status == NS_OK && states.count == 0)
        status = ns_fail(err, NS_BAD_INPUT, "it divides by zero for every assignment");
    ns_interner_free(&states);
    free(work);
    return status;
}

/* From the bottom up: drops edges that lead nowhere, and merges states with equal edges. */
static void merge(layer *layers, int count)
{
    int32_t *node_below = NS_NEW(int32_t, 1);
    for (int depth = count - 1; depth >= 0; depth--) {
        layer *current = &layers[depth];
        int32_t *node_of = NS_NEW(int32_t, current->states);
        int64_t *tuple = NS_NEW(int64_t, 2 * (int64_t)current->edge_count);
        for (int32_t state = 0; state < current->states; state++) {
            int length = 0;
            for (int32_t e = current->edge_first[state]; e < current->edge_first[state + 1]; e++) {
                if (node_below[current->edges[e].child] == DEAD)
                    continue;
                tuple[length++] = current->edges[e].value;
                tuple[length++] = node_below[current->edges[e].child];
            }
            node_of[state] = length > 0 ? ns_intern(&current->nodes, tuple, length) : DEAD;
        }
        free(tuple);
        free(node_below);
        node_below = node_of;
    }
    free(node_below);
}

static int32_t *take_ints(ns_arena *memory, int64_t count)
{
    return ns_arena_take(memory, (size_t)count * sizeof(int32_t));
}

static void flatten(ns_diagram *d, const layer *layers, const ns_formula *formula,
                    const ns_vocabulary *vocabulary, ns_arena *memory)
{
    *d = (ns_diagram){.slots = vocabulary->objects * vocabulary->concepts,
                      .label_size = formula->label_size,
                      .layers = formula->order_size};
    int32_t *slot_first = take_ints(memory, d->slots + 1);
    for (int slot = 0; slot < d->slots; slot++) {
        slot_first[slot] = d->width;
        d->width += vocabulary->sizes[slot % vocabulary->concepts];
    }
    slot_first[d->slots] = d->width;

    int32_t *source = take_ints(memory, d->layers), *layer_first = take_ints(memory, d->layers + 1);
    for (int depth = 0; depth < d->layers; depth++) {
        source[depth] = formula->order[depth];
        layer_first[depth] = d->nodes;
        d->nodes += layers[depth].nodes.count;
        d->edges += (int)(layers[depth].nodes.word_count / 2);
    }
    layer_first[d->layers] = d->nodes++;

    int32_t *edge_first = take_ints(memory, d->nodes), edges = 0;
    int32_t *value = take_ints(memory, d->edges), *child = take_ints(memory, d->edges);
    for (int depth = 0; depth < d->layers; depth++) {
        for (int32_t node = 0; node < layers[depth].nodes.count; node++) {
            int length;
            const int64_t *tuple = ns_interned(&layers[depth].nodes, node, &length);
            edge_first[layer_first[depth] + node] = edges;
            for (int i = 0; i < length; i += 2, edges++) {
                value[edges] = (int32_t)tuple[i];
                child[edges] = layer_first[depth + 1] + (int32_t)tuple[i + 1];
            }
        }
    }
    edge_first[d->nodes - 1] = edges;
    d->slot_first = slot_first;
    d->layer_source = source;
    d->layer_first = layer_first;
    d->edge_first = edge_first;
    d->edge_value = value;
    d->edge_child = child;
}

ns_status ns_diagram_compile(ns_diagram *diagram, ns_formula *formula,
                             const ns_vocabulary *vocabulary, ns_arena *memory, ns_error *err)
{
    layer *layers = NS_NEW(layer, formula->order_size);
    ns_status status = expand(layers, formula, vocabulary, err);
    if (status == NS_OK) {
        merge(layers, formula->order_size);
        flatten(diagram, layers, formula, vocabulary, memory);
    }
    for (int depth = 0; depth < formula->order_size; depth++) {
        free(layers[depth].edge_first);
        free(layers[depth].edges);
        ns_interner_free(&layers[depth].nodes);
    }
    free(layers);
    return status;
}
