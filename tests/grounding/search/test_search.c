/* The search's figure of merit on tasks whose information is known, and its moves. */
#include "grounding/search/hog.h"
#include "grounding/search/label_prior.h"
#include "grounding/search/moves.h"
#include "grounding/search/search.h"
#include "tests/support/worlds.h"

enum { EXAMPLES = 800, DIMS = 12 };

typedef struct {
    ns_knowledge knowledge;
    ns_split train;
    int32_t *truth; /* [images][concepts] */
    ns_search_sample sample;
} problem;

/* worlds[count][slots] take turns. A value lies `gap` along an axis of its own, in unit noise. */
static void pose(problem *p, const char *knowledge, const int32_t *worlds, int count, float gap)
{
    ns_error err;
    ASSERT_OK(test_knowledge(&p->knowledge, knowledge, &err));
    const ns_diagram *d = &p->knowledge.diagram;
    int64_t concepts = p->knowledge.vocabulary.concepts, images = EXAMPLES * d->slots / concepts;
    float *x = test_normals(images * DIMS);
    p->truth = HOST(int32_t, images * concepts);
    p->train = (ns_split){EXAMPLES, HOST(int32_t, images), HOST(int32_t, EXAMPLES * d->label_size),
                          .images = {images, 1, 1, DIMS, (uint8_t *)x, .features = true}};
    for (int64_t at = 0; at < images * concepts; at++) {
        p->truth[at] = worlds[at % ((int64_t)count * d->slots)];
        p->train.image_of[at / concepts] = (int32_t)(at / concepts);
        x[at / concepts * DIMS + d->slot_first[at % concepts] + p->truth[at]] += gap;
    }
    for (int64_t i = 0; i < EXAMPLES; i++)
        ns_knowledge_label(&p->knowledge, p->truth + i * d->slots,
                           p->train.labels + i * d->label_size);
    p->sample = ns_search_sample_new(&test_context, &p->knowledge, &p->train,
                                     (ns_sample_settings){6000, DIMS, 1});
}

static void dispose(problem *p)
{
    ns_search_sample_free(&p->sample);
    ns_knowledge_free(&p->knowledge);
}

/* The true values of the sample's rows, each through the map if there is one. */
static int16_t *read_as(const problem *p, const int16_t *map)
{
    const ns_search_sample *s = &p->sample;
    int16_t *reading = HOST(int16_t, s->rows * s->concepts);
    for (int at = 0; at < s->rows * s->concepts; at++) {
        int32_t value = p->truth[s->image_of[at / s->concepts] * s->concepts + at % s->concepts];
        reading[at] = (int16_t)(map ? map[value] : value);
    }
    return reading;
}

static double information_of(const problem *p, const int16_t *reading)
{
    ns_candidate candidate = ns_probe_reading(&p->sample, reading);
    double information = candidate.information;
    ns_candidate_free(&candidate);
    return information;
}

#define SUM_OF_TWO(values) "objects = 2; concepts = { d = " #values "; }; label = \"d[0] + d[1]\";"
static const int32_t half[] = {0, 0, 0, 0, 0, 1, 1, 0, 2, 3, 3, 2, 2, 4, 4, 2};
static const int16_t shortcut[] = {0, 1, 3, 2, 3};

/* With π = (3, 1, 2, 1, 1) / 8, the four sums give P(z | y) / Π π = 64/9, 32/3, 16 and 16. Under
 * the shortcut the last two are 32/3 and 64/9. */
TEST(a_shortcut_loses_the_information_that_counting_predicts)
{
    problem p;
    pose(&p, SUM_OF_TWO(5), half, 8, 12);
    double truth = information_of(&p, read_as(&p, NULL)),
           merged = information_of(&p, read_as(&p, shortcut));
    CU_ASSERT_DOUBLE_EQUAL(truth, log(64.0 / 9 * 32 / 3 * 16 * 16) / 4, 0.08);
    CU_ASSERT_DOUBLE_EQUAL(truth - merged, log(16 * 16 / (32.0 / 3 * 64 / 9)) / 4, 0.03);
    dispose(&p);
}

TEST(features_of_pure_noise_hold_no_information_and_are_not_relied_on)
{
    problem p;
    pose(&p, SUM_OF_TWO(5), half, 8, 0);
    ns_search search = {&p.sample, .key = 1};
    ns_search_start(&search);
    ns_search_round(&search);
    CU_ASSERT(search.pool->information < 0.02);
    CU_ASSERT(ns_reading_reliability(&p.sample, search.pool->reading) < 0.3);
    ns_search_free(&search);
    dispose(&p);
}

/* One bit can be learned from the label, however many concepts are made to show it. */
TEST(concepts_that_read_the_same_thing_count_once)
{
    problem p;
    pose(&p,
         "objects = 1; concepts = { a = 2; b = 2; c = 2; }; label = \"a[0] and b[0] and c[0]\";",
         (int32_t[]){0, 0, 0, 1, 1, 1}, 2, 12);
    CU_ASSERT_DOUBLE_EQUAL(information_of(&p, read_as(&p, NULL)), log(2), 0.03);
    dispose(&p);
}

TEST(moves_lead_from_the_shortcut_to_the_truth_which_em_alone_does_not)
{
    problem p;
    pose(&p, SUM_OF_TWO(5), half, 8, 6);
    int16_t *truth = read_as(&p, NULL), *start = read_as(&p, shortcut);
    ns_search search = {&p.sample, .key = 1};
    ns_search_from(&search, start);
    ns_search_round(&search);
    CU_ASSERT(ns_reading_agreement(&p.sample, ns_search_best(&search)->reading, truth, false) >
              0.99);
    bool shortcut_stayed = false;
    for (int i = 1; i < search.count; i++) {
        if (ns_reading_agreement(&p.sample, search.pool[i].reading, start, false) > 0.9)
            shortcut_stayed =
                ns_candidate_lead(&p.sample, search.pool, &search.pool[i]) > NS_CLEAR_LEAD;
    }
    CU_ASSERT(shortcut_stayed);
    ns_search_free(&search);
    dispose(&p);
}

TEST(renaming_undoes_a_permutation_and_clusters_are_judged_without_probes)
{
    problem p;
    pose(&p, SUM_OF_TWO(5), half, 8, 0);
    int16_t *truth = read_as(&p, NULL), *reading = read_as(&p, (int16_t[]){3, 0, 4, 1, 2});
    CU_ASSERT(ns_reading_agreement(&p.sample, reading, truth, false) == 0);
    CU_ASSERT(ns_reading_agreement(&p.sample, reading, truth, true) == 1);
    ns_move_rename(&p.sample, 0, false, &test_random, reading);
    CU_ASSERT(ns_reading_agreement(&p.sample, reading, truth, false) == 1);
    ns_candidate clusters = ns_judge_reading(&p.sample, reading);
    CU_ASSERT(clusters.information > 2.3);
    CU_ASSERT(ns_reading_reliability(&p.sample, reading) > 0.99);
    ns_candidate_free(&clusters);
    dispose(&p);
}

static void noisy_log_probs(const void *self, int64_t example, float *log_q)
{
    const problem *p = self;
    for (int at = 0; at < 10; at++)
        log_q[at] = logf(at % 5 == p->truth[2 * example + at / 5] ? 0.8f : 0.05f);
}

/* The sum 6 is 2 + 4 or 4 + 2 in Half, and the shortcut needs 3 + 3. */
TEST(the_label_prior_rules_out_what_never_occurs_and_leaves_independent_slots_alone)
{
    int32_t all[50];
    for (int at = 0; at < 50; at++)
        all[at] = at % 2 ? at / 2 % 5 : at / 10;
    for (int independent = 0; independent < 2; independent++) {
        problem p;
        pose(&p, SUM_OF_TWO(5), independent ? all : half, independent ? 25 : 8, 0);
        float *prior = ns_fit_label_prior(&test_context, &p.knowledge, &p.train,
                                          (ns_log_prob_source){noisy_log_probs, &p},
                                          (float[]){0.2f, 0.2f, 0.2f, 0.2f, 0.2f});
        const float *six = prior + (independent ? 140 : 60);
        float against_threes = (six[2] + six[5 + 4]) - (six[3] + six[5 + 3]);
        CU_ASSERT(independent ? fabsf(against_threes) < 0.01f : against_threes > 4);
        CU_ASSERT_DOUBLE_EQUAL(six[2] + six[5 + 4], six[4] + six[5 + 2], 0.01);
        free(prior);
        dispose(&p);
    }
}

TEST(oriented_gradients_see_an_edges_direction_at_any_size_and_contrast)
{
    static const int sides[] = {1, 7, 28, 150};
    for (int i = 0; i < NS_COUNT(sides); i++) {
        int side = sides[i], size = side * side * 3;
        ns_image_set images = {2, side, side, 3, .pixels = HOST(uint8_t, 2 * size)};
        for (int at = 0; at < side * side; at++) {
            images.pixels[3 * at + 2] = at % side > side / 2 ? 250 : 0;
            images.pixels[size + 3 * at] = at / side > side / 2 ? 10 : 0;
        }
        for (int image = 0; image < 2; image++) {
            float *features = HOST(float, ns_hog_size(&images)), share = 0;
            ns_hog(&images, image, features);
            for (int at = image * NS_HOG_BINS / 4; at < NS_HOG_GRADIENTS; at += NS_HOG_BINS)
                share += features[at] * features[at];
            CU_ASSERT_DOUBLE_EQUAL(share, side > 1, 1e-3);
        }
    }
}
