#include <math.h>

#include "neurorule/eval/ranking.h"
#include "tests/support/test.h"

/* Insertion keeps equal scores in the order of (s, o, p). */
static int rank_plainly(const ns_entities *entities, const float *probabilities, int predicates,
                        bool graph_constraint, ns_ranked_triplet *all)
{
    int count = 0;
    for (int pair = 0; pair < entities->count * entities->count; pair++) {
        int s = pair / entities->count, o = pair % entities->count;
        const float *row = probabilities + (int64_t)pair * predicates;
        for (int p = 0; p < predicates; p++) {
            bool offered = s != o && row[p] >= 0;
            for (int q = 0; graph_constraint && q < predicates; q++)
                offered &= !(row[q] > row[p] || (row[q] == row[p] && q < p));
            if (!offered)
                continue;
            double score = (double)entities->list[s].score * entities->list[o].score * row[p];
            int at = count++;
            for (; at > 0 && all[at - 1].score < score; at--)
                all[at] = all[at - 1];
            all[at] = (ns_ranked_triplet){s, o, p, score};
        }
    }
    return count;
}

TEST(the_ranking_is_the_head_of_a_stable_sort)
{
    static const float values[] = {NAN, -1, 0, 0, 0.25f, 0.5f, 0.5f, 1};
    for (int trial = 0; trial < 400; trial++) {
        int count = test_between(0, 6), predicates = test_between(1, 11),
            most = test_between(0, 40);
        int size = count * count * predicates, kinds = test_between(1, NS_COUNT(values));
        ns_entity *list = HOST(ns_entity, count + 1);
        float *probabilities = HOST(float, size + 1);
        for (int i = 0; i < count; i++)
            list[i].score = (float)test_between(0, 4) / 4;
        for (int i = 0; i < size; i++)
            probabilities[i] = values[test_between(0, kinds - 1)];
        ns_entities entities = {.count = count, .list = list};
        ns_ranked_triplet *all = HOST(ns_ranked_triplet, size + 1), top[40];
        int offered = rank_plainly(&entities, probabilities, predicates, trial % 2, all);
        int kept = ns_rank_triplets(&entities, &(ns_scene_pairs){.entities = entities.count},
                                    probabilities, predicates, trial % 2, most, top);
        CU_ASSERT_EQUAL_FATAL(kept, NS_MIN(offered, most));
        for (int i = 0; i < kept; i++)
            CU_ASSERT(top[i].subject == all[i].subject && top[i].object == all[i].object &&
                      top[i].predicate == all[i].predicate && top[i].score == all[i].score);
    }
}
