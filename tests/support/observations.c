#include "tests/support/observations.h"

#define DIMS 16
#define TRAINING_EXAMPLES 700
#define SPREAD 0.4f

typedef struct {
    test_model model;
    const ns_knowledge *knowledge;
    int concepts, values;
    float *centres; /* [values][DIMS] */
} maker;

static void draw_values(const maker *m, int32_t *values)
{
    for (int slot = 0; slot < m->knowledge->diagram.slots; slot++)
        values[slot] = test_between(0, m->knowledge->vocabulary.sizes[slot % m->concepts] - 1);
    if (m->model.draw)
        m->model.draw(values);
}

/* Some images are unclear: it is torn between its value and another, and takes either. */
static void draw_log_probs(const maker *m, const int32_t *truth, float error, bool shortcut,
                           float *log_q)
{
    int32_t *read = memcpy(HOST(int32_t, m->concepts), truth, (size_t)m->concepts * sizeof *read);
    if (shortcut && m->model.shortcut)
        m->model.shortcut(read);
    for (int c = 0; c < m->concepts; log_q += m->knowledge->vocabulary.sizes[c++]) {
        int size = m->knowledge->vocabulary.sizes[c];
        for (int v = 0; v < size; v++)
            log_q[v] = v == read[c] ? 0 : -9;
        if (ns_random_unit(&test_random) >= 2 * error)
            continue;
        bool wrong = test_between(0, 1);
        log_q[read[c]] = logf(wrong ? 0.45f : 0.55f);
        log_q[(read[c] + test_between(1, size - 1)) % size] = logf(wrong ? 0.55f : 0.45f);
    }
}

static void draw_features(const maker *m, const int32_t *truth, float *features)
{
    for (int d = 0; d < DIMS; d++) {
        features[d] = SPREAD * ns_random_normal(&test_random);
        for (int c = 0; c < m->concepts; c++)
            features[d] += m->centres[(m->knowledge->diagram.slot_first[c] + truth[c]) * DIMS + d];
    }
}

static ns_readings read_examples(const maker *m, int examples, float error, float *features)
{
    const ns_diagram *d = &m->knowledge->diagram;
    ns_readings r = ns_readings_new(m->knowledge, examples, true);
    int32_t *truth = HOST(int32_t, d->slots), *other = HOST(int32_t, d->slots);
    for (int64_t row = 0; row < r.rows; row++) {
        if (row % r.objects == 0) {
            draw_values(m, truth);
            draw_values(m, other);
            ns_knowledge_label(m->knowledge,
                               ns_random_unit(&test_random) < m->model.noise ? other : truth,
                               r.labels + row / r.objects * d->label_size);
        }
        r.image_of[row] = (int32_t)row;
        draw_log_probs(m, truth + row % r.objects * m->concepts, error, true,
                       r.log_q + row * m->values);
        if (features)
            draw_features(m, truth + row % r.objects * m->concepts, features + row * DIMS);
    }
    ns_readings_decide(&r, m->knowledge);
    return r;
}

static void add_labels(const maker *m, ns_observations *o)
{
    o->labelled = ns_readings_new(m->knowledge, m->model.labels, false);
    o->answers = NS_NEW(int32_t, m->model.labels * m->concepts);
    o->withheld = NS_NEW(bool, m->model.labels);
    int32_t *truth = HOST(int32_t, m->knowledge->diagram.slots);
    for (int64_t row = 0; row < m->model.labels; row++) {
        draw_values(m, truth);
        o->withheld[row] = row % 2;
        o->labelled.image_of[row] = (int32_t)(o->train.rows + row);
        draw_features(m, truth, o->features + (o->train.rows + row) * DIMS);
        draw_log_probs(m, truth, row % 2 ? m->model.error : 0, row % 2 || !m->model.memorises,
                       o->labelled.log_q + row * m->values);
        if (row % 2 == 0 && row / 2 < m->model.wrong_labels)
            truth[0] = (truth[0] + 1) % m->knowledge->vocabulary.sizes[0];
        memcpy(o->answers + row * m->concepts, truth, (size_t)m->concepts * sizeof *truth);
    }
    ns_readings_decide(&o->labelled, m->knowledge);
}

static void add_proxies(ns_observations *o, int bindings)
{
    int64_t slots = 2 * (int64_t)o->train.rows;
    o->bound = true;
    o->clusters = ns_duplicate(o->train.values, slots, sizeof(int32_t));
    o->rebound = bindings > 1 ? NS_NEW(int32_t, slots) : NULL;
    for (int64_t at = 0; o->rebound && at < slots; at++)
        o->rebound[at] = o->train.values[at ^ 1];
}

static test_judged latest;

void test_judge_end(void)
{
    ns_verdict_free(&latest.verdict);
    ns_observations_free(&latest.observations);
    ns_knowledge_free(&latest.knowledge);
    latest = (test_judged){0};
}

const test_judged *test_judge(test_model model)
{
    test_judge_end();
    ns_error err;
    CU_ASSERT_FATAL(test_succeeded(test_knowledge(&latest.knowledge, model.knowledge, &err), &err));
    const ns_vocabulary *vocabulary = &latest.knowledge.vocabulary;
    maker m = {model, &latest.knowledge, vocabulary->concepts,
               ns_first_value(vocabulary, vocabulary->concepts), NULL};
    m.centres = HOST(float, m.values *DIMS);
    for (int at = 0; at < m.values * DIMS; at++)
        m.centres[at] = ns_random_normal(&test_random);
    int64_t images = (int64_t)TRAINING_EXAMPLES * vocabulary->objects + model.labels;
    ns_observations *o = &latest.observations;
    *o = (ns_observations){m.knowledge,  m.concepts,
                           m.values,     ns_random_next(&test_random),
                           .dims = DIMS, .features = NS_NEW(float, images *DIMS)};
    o->train = read_examples(&m, TRAINING_EXAMPLES, 0, o->features);
    o->held_out = read_examples(&m, model.held_out ? model.held_out : 200, model.error, NULL);
    o->unseen =
        memset(NS_NEW(bool, o->held_out.rows), !model.shares_images, (size_t)o->held_out.rows);
    add_labels(&m, o);
    if (model.bindings > 0)
        add_proxies(o, model.bindings);
    latest.train.images =
        (ns_image_set){images, 1, 1, DIMS, (uint8_t *)o->features, .features = true};
    o->threads = 2;
    latest.verdict = ns_judge(o, &latest.train, 0.5, 50000000);
    return &latest;
}
