#include "grounding/egp/naming/naming.h"
#include "tests/support/worlds.h"

static const int32_t half[] = {0, 0, 0, 1, 1, 0, 2, 3, 3, 2, 2, 4, 4, 2};
static const int32_t even_odd[] = {0, 6, 2, 8, 4, 6, 4, 8, 1, 5, 3, 7, 1, 9, 3, 9};

typedef struct {
    ns_naming naming;
    bool is_truth; /* the best map undoes the clusters' shuffle */
} result;

/* Names clusters that are a shuffle of the digits, with a share of images in a random cluster.
 * Unless `lie` is negative, an image in its right cluster is labelled with its digit plus that. */
static result name_with(const int32_t *pairs, int count, int symbols, float noise, int64_t budget,
                        uint64_t key, int lie)
{
    enum { EXAMPLES = 2800, IMAGES = 2 * EXAMPLES };
    int32_t cluster_of[10];
    ns_permutation(cluster_of, symbols, ns_random_next(&test_random));
    ns_proxy proxy = {symbols, IMAGES, .responsibilities = HOST(float, IMAGES *symbols)};
    ns_split train = {EXAMPLES, HOST(int32_t, IMAGES), .labels = HOST(int32_t, EXAMPLES)};
    for (int image = 0; image < IMAGES; image++) {
        int digit = pairs[image % count];
        int cluster =
            ns_random_unit(&test_random) < noise ? test_between(0, symbols - 1) : cluster_of[digit];
        proxy.responsibilities[image * symbols + cluster] = 1;
        train.image_of[image] = image;
        train.labels[image / 2] += digit;
    }
    ns_knowledge knowledge;
    test_compile(&knowledge, "d[0] + d[1]", 2, symbols, &(ns_error){""});
    ns_bindings one = {1, .proxies = &proxy};
    result out = {ns_name_clusters(one, &train, &knowledge, budget, key), .is_truth = true};
    if (lie >= 0) {
        train.given = memset(HOST(int32_t, IMAGES), 0xff, sizeof(int32_t[IMAGES]));
        int first = 0;
        while (ns_proxy_cluster(&proxy, first) != cluster_of[pairs[first % count]])
            first++;
        train.given[first] = (pairs[first % count] + lie) % symbols;
        out.naming = ns_name_clusters(one, &train, &knowledge, budget, key);
    }
    for (int digit = 0; digit < symbols; digit++)
        out.is_truth &= out.naming.best.maps[0].symbol_of[cluster_of[digit]] == digit;
    ns_knowledge_free(&knowledge);
    return out;
}

static result name(const int32_t *pairs, int count, int symbols, float noise, int64_t budget,
                   uint64_t key)
{
    return name_with(pairs, count, symbols, noise, budget, key, -1);
}

TEST(one_concept_label_decides_even_odd)
{
    for (uint64_t key = 1; key <= 6; key++) {
        result told = name_with(even_odd, NS_COUNT(even_odd), 10, 0.06f, 50000000, key, 0);
        CU_ASSERT(told.naming.tied == 1 && told.is_truth);
    }
}

TEST(one_wrong_concept_label_does_not_overturn_a_clear_lead)
{
    result told = name_with(half, NS_COUNT(half), 5, 0, 1000000, 1, 1);
    CU_ASSERT(told.naming.tied == 1 && told.is_truth);
}

TEST(half_has_one_best_map_and_its_share_tells_the_purity)
{
    result good = name(half, NS_COUNT(half), 5, 0.04f, 1000000, 1);
    CU_ASSERT(good.naming.tied == 1 && good.is_truth && good.naming.best.exact);
    CU_ASSERT_DOUBLE_EQUAL(ns_naming_explained(&good.naming, 0), 0.968 * 0.968, 0.015);
    CU_ASSERT(good.naming.per_object > 0.9);
    CU_ASSERT(name(half, NS_COUNT(half), 5, 0.35f, 1000000, 1).naming.per_object < 0.85);
}

TEST(even_odd_has_two_best_maps_and_the_tie_does_not_favour_the_truth)
{
    int truths = 0;
    for (uint64_t key = 0; key < 40; key++) {
        result tied = name(even_odd, NS_COUNT(even_odd), 10, key < 4 ? 0.05f : 0, 50000000, key);
        CU_ASSERT(tied.naming.tied == 2 && tied.naming.best.exact);
        truths += tied.is_truth;
    }
    CU_ASSERT(truths >= 10 && truths <= 30);
}

TEST(past_its_budget_the_search_anneals_and_says_so)
{
    result cut = name(half, NS_COUNT(half), 5, 0.04f, 1, 1);
    CU_ASSERT(!cut.naming.best.exact && cut.is_truth);
}

TEST(the_best_maps_are_those_that_enumeration_finds)
{
    enum { SYMBOLS = 5, GROUPS = 30 };
    ns_knowledge knowledge;
    test_compile(&knowledge, "(d[0] + 2 * d[1]) % 4", 2, SYMBOLS, &(ns_error){""});
    for (int trial = 0; trial < 30; trial++) {
        int32_t rows[GROUPS][3], map[SYMBOLS];
        int64_t counts[GROUPS];
        ns_evidence e = ns_evidence_new(&knowledge, (int32_t[]){test_between(2, SYMBOLS)});
        for (int group = 0; group < GROUPS; group++) {
            for (int i = 0; i < 3; i++)
                rows[group][i] = test_between(0, i < 2 ? e.sources - 1 : 3);
            ns_evidence_add(&e, rows[group], counts[group] = test_between(1, 20));
        }
        int maps_with[20 * GROUPS + 1] = {0};
        for (int code = 0; code < lround(pow(SYMBOLS, e.sources)); code++) {
            test_decode_world(code, e.sources, SYMBOLS, map);
            unsigned used = 0;
            for (int cluster = 0; cluster < e.sources; cluster++)
                used |= 1U << map[cluster];
            int64_t explained = 0;
            for (int group = 0; group < GROUPS; group++)
                explained += (map[rows[group][0]] + 2 * map[rows[group][1]]) % 4 == rows[group][2]
                                 ? counts[group]
                                 : 0;
            maps_with[explained] += __builtin_popcount(used) == e.sources;
        }
        ns_best_maps best = ns_search_maps(&e, 1000000, (uint64_t)trial);
        CU_ASSERT(best.exact && best.count == NS_KEPT_MAPS);
        for (int place = 0, level = 20 * GROUPS; place < best.count; place++, maps_with[level]--) {
            while (maps_with[level] == 0)
                level--;
            CU_ASSERT_EQUAL(best.maps[place].explained, level);
        }
        ns_evidence_free(&e);
    }
    ns_knowledge_free(&knowledge);
}
