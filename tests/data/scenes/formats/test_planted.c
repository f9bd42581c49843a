#include <math.h>

#include "tests/support/scene_files.h"

#define PLANTED \
    "data.format=planted data.train_scenes=200 data.validation_scenes=1 data.test_scenes=2 "
#define DETECTOR "data.planted_features=16 data.planted_detections=true"

enum { N = 8, BASES = 6, PREDICATES = 12 };

TEST(planted_heads_follow_their_rules_and_have_no_evidence)
{
    ns_scenes scenes = {0};
    ns_error err;
    ASSERT_OK(test_load(&scenes, PLANTED, &err));
    CU_ASSERT_FATAL(scenes.has_evidence && scenes.vocabulary.predicates.count == PREDICATES);
    CU_ASSERT_STRING_EQUAL(scenes.vocabulary.predicates.names[BASES], "h0");
    int wrong = 0, counts[PREDICATES] = {0};
    double squared_noise = 0, pairs = 200 * N * (N - 1);
    for (int i = 0; i < scenes.counts[NS_TRAIN]; i++) {
        ns_scene scene = ns_scene_at(&scenes, NS_TRAIN, i);
        bool holds[PREDICATES][N][N] = {0}, (*b)[N][N] = holds, implied[5][N][N] = {0};
        for (const ns_relation *r = scene.relations; r < scene.relations + scene.relation_count;
             r++) {
            holds[r->predicate][r->subject][r->object] = true;
            counts[r->predicate]++;
            wrong += r->subject == r->object;
        }
        for (int all = 0; all < N * N * N * N; all++) {
            int x = all % N, y = all / N % N, z = all / (N * N) % N, w = all / (N * N * N);
            implied[0][x][y] |= b[0][y][x];
            implied[1][x][y] |= b[1][x][y] && b[2][x][y];
            implied[2][x][y] |= b[2][x][y] && scene.annotated.list[x].category == 0;
            implied[3][x][y] |= x != y && b[0][x][z] && b[3][z][y];
            implied[4][x][y] |= x != y && x != w && b[1][x][z] && b[4][w][z] && b[5][w][y];
        }
        wrong += memcmp(implied, holds + BASES, sizeof implied) != 0;
        for (int at = 0; at < N * N * PREDICATES; at++) {
            int p = at % PREDICATES, pair = at / PREDICATES;
            if (p < BASES)
                squared_noise +=
                    pow(scene.evidence[at] - (b[p][pair / N][pair % N] ? 4.0 : -4.0), 2);
            else
                wrong += scene.evidence[at] != -3;
        }
    }
    CU_ASSERT_EQUAL(wrong, 0);
    CU_ASSERT_DOUBLE_EQUAL(squared_noise / (200 * N * N * BASES), 1, 0.03);
    for (int p = 0; p < BASES; p++)
        CU_ASSERT_DOUBLE_EQUAL(counts[p] / pairs, 0.1, 0.012);
    CU_ASSERT_DOUBLE_EQUAL(counts[PREDICATES - 1] / pairs, 0.05, 0.01);
    ns_scenes_free(&scenes);
}

static bool same_evidence(const ns_scenes *a, ns_split_id split, const ns_scenes *b)
{
    return ns_scene_at(a, split, 0).evidence[1] == ns_scene_at(b, NS_TEST, 0).evidence[1];
}

TEST(planted_scenes_depend_on_seed_split_and_place_alone)
{
    ns_scenes first = {0}, other = {0};
    ns_error err;
    ASSERT_OK(test_load(&first, PLANTED, &err));
    CU_ASSERT(!same_evidence(&first, NS_TRAIN, &first));
    ASSERT_OK(test_load(&other, PLANTED "data.train_scenes=3 " DETECTOR, &err));
    CU_ASSERT(same_evidence(&other, NS_TEST, &first));
    ASSERT_OK(test_load(&other, PLANTED "seed=2", &err));
    CU_ASSERT(!same_evidence(&other, NS_TEST, &first));
    ASSERT_REFUSED(test_load(&other, PLANTED "data.train_scenes=1000000", &err),
                   "the limit is 2 GB");
    ns_scenes_free(&first);
    ns_scenes_free(&other);
}

static int nearest_class(const float *features, float means[4][16])
{
    float distances[4] = {0};
    int best = 0;
    for (int c = 0; c < 4; c++) {
        for (int i = 0; i < 16; i++)
            distances[c] += powf(features[i] - means[c][i], 2);
        best = distances[c] < distances[best] ? c : best;
    }
    return best;
}

TEST(the_imitated_detector_errs_but_its_features_tell_the_class)
{
    ns_scenes scenes = {0};
    ns_error err;
    ASSERT_OK(test_load(&scenes, PLANTED DETECTOR, &err));
    CU_ASSERT_FATAL(scenes.has_detections && scenes.feature_size == 16);
    float means[4][16] = {0};
    for (int i = 0; i < 200; i++) {
        ns_entities given = ns_scene_at(&scenes, NS_TRAIN, i).annotated;
        for (int at = 0; at < N * 16; at++)
            means[given.list[at / 16].category][at % 16] += given.features[at] / (200.0f * N / 4);
    }
    int unsorted = 0, unmatched = 0, matched = 0, mislabelled = 0, told = 0;
    for (int i = 0; i < 200; i++) {
        ns_scene scene = ns_scene_at(&scenes, NS_TRAIN, i);
        for (int d = 0; d < scene.detected.count; d++) {
            const ns_entity *found = &scene.detected.list[d];
            unsorted += d > 0 && found->score > found[-1].score;
            unmatched += found->match < 0;
            if (found->match < 0)
                continue;
            int category = scene.annotated.list[found->match].category;
            matched++;
            mislabelled += found->category != category;
            told += nearest_class(scene.detected.features + 16 * d, means) == category;
        }
    }
    CU_ASSERT(unsorted == 0 && abs(unmatched - 200) < 40 && abs(matched - 1440) < 50);
    CU_ASSERT(abs(mislabelled - 72) < 30 && told > 0.99 * matched);
    ns_scenes_free(&scenes);
}
