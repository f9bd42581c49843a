#include "neurorule/rules/class_mining.h"

#include <math.h>

#include "core/memory.h"

#define MIN_HITS 5

ns_class_miner ns_class_miner_new(int predicates, int classes)
{
    int64_t bodies = 2 * (int64_t)classes;
    return (ns_class_miner){predicates, classes, 0, NS_NEW(int64_t, bodies),
                            NS_NEW(int32_t, bodies * predicates)};
}

void ns_class_miner_free(ns_class_miner *miner)
{
    free(miner->groundings);
    free(miner->hits);
}

void ns_class_miner_add(ns_class_miner *miner, const ns_view *view)
{
    int64_t classes = miner->classes;
    for (int x = 0; x < view->count; x++) {
        miner->pairs += view->count - 1;
        miner->groundings[ns_view_entity(view, x)->category] += view->count - 1;
        miner->groundings[classes + ns_view_entity(view, x)->category] += view->count - 1;
    }
    for (int i = 0; i < view->scene.relation_count; i++) {
        ns_relation r;
        if (!ns_view_relation(view, i, &r))
            continue;
        int32_t *hits = miner->hits + 2 * classes * r.predicate;
        hits[ns_view_entity(view, r.subject)->category]++;
        hits[classes + ns_view_entity(view, r.object)->category]++;
    }
}

static double *score_bodies(const ns_class_miner *miner, int head)
{
    int64_t bodies = 2 * (int64_t)miner->classes;
    const int32_t *hits = miner->hits + head * bodies;
    double *scores = NS_NEW(double, bodies), triplets = 0;
    for (int c = 0; c < miner->classes; c++)
        triplets += hits[c];
    for (int body = 0; body < bodies; body++) {
        double h = hits[body],
               e = triplets * (double)miner->groundings[body] / (double)miner->pairs;
        scores[body] = h >= MIN_HITS && h > e ? h * log(h / e) - (h - e) : 0;
    }
    return scores;
}

int ns_class_miner_best(const ns_class_miner *miner, int head, int limit, ns_rule *best)
{
    double *scores = score_bodies(miner, head);
    int found = 0;
    for (; found < limit; found++) {
        int top = 0;
        for (int body = 1; body < 2 * miner->classes; body++)
            top = scores[body] > scores[top] ? body : top;
        if (scores[top] == 0)
            break;
        scores[top] = 0;
        best[found] = ns_empty_rule(head, miner->predicates, miner->classes);
        best[found].guards[top / miner->classes] = top % miner->classes;
    }
    free(scores);
    return found;
}
