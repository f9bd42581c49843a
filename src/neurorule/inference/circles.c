#include "neurorule/inference/circles.h"

#include "core/memory.h"

/* Two links that are equal but for rounding are both the weakest. */
#define TIE 0.999999

typedef struct {
    ns_ranked_triplet on;
    double contribution;
} link;

typedef struct {
    int count, search; /* the last search that reached it */
    link *links;
} node;

struct ns_circle_finder {
    const ns_scene_graph *graph;
    const ns_rule_base *rule_base;
    int32_t *numbers; /* [M][P]: 1 + the triplet's place among the nodes, or 0 */
    node *nodes;
    int count, searches;
    ns_rule_firing *firings;
};

ns_circle_finder *ns_circle_finder_new(const ns_scene_graph *graph, const ns_rule_base *rule_base)
{
    ns_circle_finder *finder = NS_NEW(ns_circle_finder, 1);
    *finder = (ns_circle_finder){
        graph, rule_base,
        NS_NEW(int32_t, (int64_t)ns_pair_count(&graph->prediction.pairs) * rule_base->predicates),
        .firings = NS_NEW(ns_rule_firing, rule_base->count)};
    return finder;
}

void ns_circle_finder_free(ns_circle_finder *finder)
{
    for (int i = 0; i < finder->count; i++)
        free(finder->nodes[i].links);
    free(finder->nodes);
    free(finder->numbers);
    free(finder->firings);
    free(finder);
}

static bool is_same(const ns_ranked_triplet *a, const ns_ranked_triplet *b)
{
    return a->subject == b->subject && a->object == b->object && a->predicate == b->predicate;
}

/* p(x, best y) of the triplet itself compares it with a rival, and is no link. */
static void add_links(node *from, const ns_ranked_triplet *triplet, const ns_rule_firing *firing)
{
    for (int i = 0; firing->contribution > 0 && i < firing->literal_count; i++) {
        const ns_ground_literal *g = &firing->ground[i];
        ns_ranked_triplet on = {g->entities[0], g->entities[1],
                                .predicate = firing->literals[i].name};
        if (firing->literals[i].arity == 1 || firing->literals[i].negated || is_same(&on, triplet))
            continue;
        NS_GROW(from->links, from->count);
        from->links[from->count++] = (link){on, firing->contribution};
    }
}

static node *node_of(ns_circle_finder *finder, const ns_ranked_triplet *triplet)
{
    int32_t *number = &finder->numbers[ns_triplet_place(finder->graph, triplet->subject,
                                                        triplet->object, triplet->predicate)];
    if (*number == 0) {
        double gain;
        node fresh = {0};
        int count =
            ns_fire_rules(finder->graph, finder->rule_base, triplet, finder->firings, &gain);
        for (int i = 0; i < count; i++)
            add_links(&fresh, triplet, &finder->firings[i]);
        NS_GROW(finder->nodes, finder->count);
        finder->nodes[finder->count] = fresh;
        *number = ++finder->count;
    }
    return &finder->nodes[*number - 1];
}

/* Breadth first, since most circles are short. */
bool ns_is_circular(ns_circle_finder *finder, const ns_ranked_triplet *triplet,
                    const ns_rule_firing *firing)
{
    node queue = {0};
    add_links(&queue, triplet, firing);
    finder->searches++;
    bool found = false;
    for (int at = 0; !found && at < queue.count; at++) {
        node *next = node_of(finder, &queue.links[at].on);
        for (int i = 0; next->search != finder->searches && i < next->count; i++) {
            if (next->links[i].contribution < TIE * firing->contribution)
                continue;
            found |= is_same(&next->links[i].on, triplet);
            NS_GROW(queue.links, queue.count);
            queue.links[queue.count++] = next->links[i];
        }
        next->search = finder->searches;
    }
    free(queue.links);
    return found;
}
