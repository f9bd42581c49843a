#include "neurorule/pairs.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"

#define CENTRE_WEIGHT 1e-3f

int ns_row_of(const ns_scene_pairs *pairs, int subject, int object)
{
    if (!pairs->firsts)
        return subject * pairs->entities + object;
    int low = pairs->firsts[subject], high = pairs->firsts[subject + 1] - 1;
    while (low < high) {
        int middle = (low + high) / 2;
        if (pairs->objects[middle] < object)
            low = middle + 1;
        else
            high = middle;
    }
    return pairs->objects[low] == object ? low : -1;
}

static float distance(const float *a, const float *b)
{
    float across = NS_MAX(NS_MAX(a[0] - b[2], b[0] - a[2]), 0);
    float down = NS_MAX(NS_MAX(a[1] - b[3], b[1] - a[3]), 0);
    float dx = (a[0] + a[2] - b[0] - b[2]) / 2, dy = (a[1] + a[3] - b[1] - b[3]) / 2;
    return sqrtf(across * across + down * down) + CENTRE_WEIGHT * sqrtf(dx * dx + dy * dy);
}

/* nearest[count] of the other entities, of which there are more; the lowest of equals. */
static void find_nearest(const ns_view *view, int entity, int count, int16_t *nearest)
{
    float distances[NS_MAX_ENTITIES] = {0};
    const float *own = ns_view_entity(view, entity)->box;
    for (int other = 0, found = 0; other < view->count; other++) {
        float next = distance(own, ns_view_entity(view, other)->box);
        if (other == entity || (found == count && next >= distances[count - 1]))
            continue;
        int at = found < count ? found++ : count - 1;
        for (; at > 0 && distances[at - 1] > next; at--) {
            distances[at] = distances[at - 1];
            nearest[at] = nearest[at - 1];
        }
        distances[at] = next;
        nearest[at] = (int16_t)other;
    }
}

ns_scene_pairs ns_prune_pairs(const ns_view *view, ns_pruning pruning, ns_arena *memory)
{
    int64_t n = view->count;
    if (!ns_is_pruned(pruning, view->count))
        return ns_all_pairs(view->count);
    bool *kept = memset(ns_arena_take(memory, (size_t)(n * n)), 0, (size_t)(n * n));
    for (int x = 0; x < n; x++) {
        int16_t nearest[NS_MAX_ENTITIES] = {0};
        find_nearest(view, x, pruning.per_entity, nearest);
        kept[x * n + x] = true;
        for (int i = 0; i < pruning.per_entity; i++)
            kept[x * n + nearest[i]] = kept[nearest[i] * n + x] = true;
    }
    int32_t *firsts = ns_arena_take(memory, (size_t)(n + 1) * sizeof *firsts);
    int16_t *objects =
        ns_arena_take(memory, (size_t)(n * (2 * pruning.per_entity + 1)) * sizeof *objects);
    int row = 0;
    for (int s = 0; s < n; s++) {
        firsts[s] = row;
        for (int o = 0; o < n; o++) {
            if (kept[s * n + o])
                objects[row++] = (int16_t)o;
        }
    }
    firsts[n] = row;
    return (ns_scene_pairs){view->count, firsts, objects};
}
