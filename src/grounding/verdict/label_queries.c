#include "grounding/verdict/label_queries.h"

#include "cluster/kmeans.h"
#include "core/memory.h"
#include "data/images/withheld.h"

#define MAX_IMAGES 150
#define IMAGES_PER_VALUE 18
/* A later round only measures, and only a model that may yet be identified. */
#define WITHHELD_PER_VALUE 12
/* From this error on, it asks for so many times the evidence that would just name a value. */
#define SPARE_FROM_ERROR 0.05
#define SPARE 6

typedef struct {
    ns_verdict *verdict;
    const ns_observations *o;
    const ns_surrogate *surrogate;
    const ns_split *train;
    double error;
    ns_interner asked; /* images */
    bool *open;        /* [training rows] its image has no label yet, and is not asked about */
} picker;

/* About each concept that is wanted[concepts]. */
static void ask(picker *p, int64_t row, const bool *wanted)
{
    ns_verdict *verdict = p->verdict;
    int32_t image = p->o->train.image_of[row];
    for (int c = 0; c < p->o->concepts; c++) {
        if (!wanted[c])
            continue;
        NS_GROW(verdict->questions, verdict->question_count);
        verdict->questions[verdict->question_count++] = (ns_question){image, c};
    }
    ns_intern(&p->asked, &(int64_t){image}, 1);
    for (int other = 0; other < p->o->train.rows; other++)
        p->open[other] &= p->o->train.image_of[other] != image;
}

static void ask_one_concept(picker *p, int64_t at)
{
    bool *wanted = NS_NEW(bool, p->o->concepts);
    wanted[at % p->o->concepts] = true;
    ask(p, at / p->o->concepts, wanted);
    free(wanted);
}

/* Higher for a slot that is less likely to be misread; −∞ for one that would name nothing. */
static double clearness(const picker *p, int64_t at)
{
    const ns_observations *o = p->o;
    int64_t row = at / o->concepts;
    if (!p->open[row] || p->surrogate->values[at] != o->train.values[at])
        return -INFINITY;
    bool explained = o->train.explained[row / o->train.objects];
    return explained - 10 * p->surrogate->errors[at] +
           0.1 * ns_confidence(&o->train, &o->knowledge->vocabulary, row, (int)(at % o->concepts));
}

/* The clearest slot among those of most merit, which must be positive; or NS_UNKNOWN. */
static int64_t find_clearest(const picker *p, const double *merit_of_value, const int32_t *unlike)
{
    const ns_observations *o = p->o;
    int64_t best = NS_UNKNOWN;
    double max_merit = 0, clearest = INFINITY;
    for (int64_t at = 0; at < (int64_t)o->train.rows * o->concepts; at++) {
        double merit =
            unlike ? unlike[at] != o->train.values[at]
                   : merit_of_value[ns_value_at(o, (int)(at % o->concepts), o->train.values[at])];
        double own = merit < max_merit ? -INFINITY : clearness(p, at);
        if (own > (merit > max_merit ? -INFINITY : clearest)) {
            best = at;
            max_merit = merit;
            clearest = own;
        }
    }
    return best;
}

/* Greedily, supposing that each answer is what the model reads. Values that will be measured get
 * their names from that. */
static void ask_to_name(picker *p, const bool *to_measure)
{
    const ns_observations *o = p->o;
    ns_rivals rivals = p->verdict->rivals;
    rivals.margins = ns_duplicate(rivals.margins, o->values, sizeof *rivals.margins);
    rivals.budget = ns_ceil_div(rivals.budget, 4);
    double merits[NS_MAX_SOURCES], times_asked[NS_MAX_SOURCES] = {0};
    double times = p->error < SPARE_FROM_ERROR ? 1 : 1.0 / SPARE;
    for (int v = 0; v < o->values; v++) {
        const ns_value_finding *own = &p->verdict->values[v];
        if (to_measure[v])
            ns_rivals_add_label(&rivals, own->concept, own->value, own->value, 0, IMAGES_PER_VALUE);
    }
    for (int64_t at = 0; at != NS_UNKNOWN && p->asked.count < MAX_IMAGES;) {
        ns_shortcuts left = ns_list_rivals(&rivals, true);
        for (int v = 0; v < o->values; v++) {
            int32_t source = rivals.source_of[v];
            merits[v] = !left.exact && left.listed == 0 && times_asked[v] == 0 && !to_measure[v];
            for (int64_t i = 0; i < left.listed && source != NS_PADDING; i++)
                merits[v] += left.maps[i * rivals.sources + source] != rivals.own[source];
            merits[v] /= 1 + times_asked[v];
        }
        free(left.maps);
        if ((at = find_clearest(p, merits, NULL)) == NS_UNKNOWN)
            break;
        int c = (int)(at % o->concepts), read = o->train.values[at];
        ask_one_concept(p, at);
        times_asked[ns_value_at(o, c, read)]++;
        ns_rivals_add_label(&rivals, c, read, read,
                            ns_naming_error(p->surrogate->errors[at], p->error), times);
    }
    free(rivals.margins);
}

/* The open rows that are read as a value to measure. */
typedef struct {
    int count;
    int32_t *rows;
    double *weights; /* by row of training; a rare value's images weigh more */
} row_pool;

static row_pool gather_pool(const picker *p, const bool *to_measure, double min_draw,
                            double max_draw)
{
    const ns_observations *o = p->o;
    row_pool pool = {0, NS_NEW(int32_t, o->train.rows), NS_NEW(double, o->train.rows)};
    for (int32_t row = 0; row < o->train.rows; row++) {
        for (int c = 0; c < o->concepts && p->open[row]; c++) {
            int read = ns_read_as(o, &o->train, row, c);
            if (to_measure[read])
                pool.weights[row] += 1 / sqrt(p->verdict->values[read].share);
        }
        if (pool.weights[row] == 0)
            continue;
        double draw = ns_withholding_draw(&p->train->images, o->train.image_of[row]);
        if (draw >= min_draw && draw < max_draw)
            pool.rows[pool.count++] = row;
    }
    return pool;
}

static void pool_free(row_pool *pool)
{
    free(pool->rows);
    free(pool->weights);
}

static int by_reading(const void *a, const void *b, void *observations)
{
    const ns_observations *o = observations;
    int64_t first = *(const int32_t *)a, second = *(const int32_t *)b;
    int order =
        memcmp(o->train.values + first * o->concepts, o->train.values + second * o->concepts,
               (size_t)o->concepts * sizeof(int32_t));
    double gap = ns_confidence(&o->train, &o->knowledge->vocabulary, first, 0) -
                 ns_confidence(&o->train, &o->knowledge->vocabulary, second, 0);
    return order != 0 ? order : gap != 0 ? (gap > 0) - (gap < 0) : (int)(first - second);
}

/* A systematic sample along the readings and their confidences: random, and evenly spread. */
static void ask_at_random(picker *p, row_pool pool, int count, const bool *wanted)
{
    qsort_r(pool.rows, (size_t)pool.count, sizeof *pool.rows, by_reading, (void *)p->o);
    double total = 0, place = ns_random_unit(&(ns_random){p->o->key, 0});
    for (int i = 0; i < pool.count; i++)
        total += pool.weights[pool.rows[i]];
    for (int i = 0; i < pool.count && count > 0; i++) {
        place += pool.weights[pool.rows[i]] * count / total;
        if (place >= 1 && p->open[pool.rows[i]]) {
            ask(p, pool.rows[i], wanted);
            place--;
        }
    }
}

/* The image in the middle of each of so many clusters, so that each kind of image gets a label. */
static void ask_at_centres(picker *p, row_pool pool, int count, const bool *wanted)
{
    int64_t dims = p->o->dims;
    if ((count = NS_MIN(count, pool.count)) <= 0)
        return;
    float *x = NS_NEW(float, (pool.count + 1) * dims), *centre = x + pool.count * dims;
    int32_t *cluster_of = NS_NEW(int32_t, pool.count);
    for (int64_t i = 0; i < pool.count; i++)
        memcpy(x + i * dims, p->o->features + pool.rows[i] * dims, (size_t)dims * sizeof *x);
    ns_kmeans(x, pool.count, (int)dims, count, &(ns_random){p->o->key, 0}, cluster_of);
    for (int cluster = 0; cluster < count; cluster++) {
        float members = 0, least = INFINITY;
        for (int64_t i = 0; i < pool.count; i++) {
            members += cluster_of[i] == cluster;
            for (int64_t d = 0; d < dims && cluster_of[i] == cluster; d++)
                centre[d] += (x[i * dims + d] - centre[d]) / members;
        }
        int32_t nearest = NS_UNKNOWN;
        for (int64_t i = 0; i < pool.count; i++) {
            float distance = ns_squared_distance(x + i * dims, centre, (int)dims);
            if (p->open[pool.rows[i]] && distance < least) {
                least = distance;
                nearest = pool.rows[i];
            }
        }
        if (nearest != NS_UNKNOWN)
            ask(p, nearest, wanted);
    }
    free(x);
    free(cluster_of);
}

/* A value that is never read may hide in any other of its concept. */
static int mark_doubts(const ns_verdict *verdict, bool rebound, bool *to_measure, bool *wanted)
{
    int doubts = 0;
    for (int v = 0; v < verdict->value_count; v++) {
        const ns_value_finding *own = &verdict->values[v];
        bool unreliable = verdict->cause <= NS_CAUSE_MISSED && own->state != NS_VALUE_ABSENT;
        bool named = own->state == NS_VALUE_TIED ||
                     memchr(own->trades_with, true, NS_MAX_SYMBOLS) ||
                     verdict->cause == NS_CAUSE_UNCHECKED || rebound;
        bool settled = own->state == NS_VALUE_PINNED || own->state == NS_VALUE_ABSENT;
        bool unmeasured = own->needs_measuring && verdict->basis != NS_FROM_CONCEPT_LABELS;
        if (unmeasured || (settled ? unreliable && own->needs_measuring
                                   : unreliable || own->needs_measuring || !named)) {
            to_measure[v] = wanted[own->concept] = true;
            doubts++;
        }
    }
    for (int v = 0; v < verdict->value_count; v++) {
        const ns_value_finding *own = &verdict->values[v];
        bool hides = to_measure[v] && own->state == NS_VALUE_UNREAD && !own->needs_measuring;
        for (int other = 0; hides && other < verdict->value_count; other++) {
            to_measure[other] |= verdict->values[other].concept == own->concept;
        }
    }
    return doubts;
}

/* The images that have labels already, and are read as a value to measure: [withheld]. */
static void count_labelled(const ns_observations *o, const bool *to_measure, int *counts)
{
    for (int64_t row = 0; row < o->labelled.rows; row++) {
        bool counts_here = false;
        for (int c = 0; c < o->concepts; c++)
            counts_here |= o->answers[row * o->concepts + c] != NS_UNKNOWN &&
                           to_measure[ns_read_as(o, &o->labelled, row, c)];
        counts[o->withheld[row]] += counts_here;
    }
}

static void ask_to_measure(picker *p, const bool *to_measure, const bool *wanted, int doubts,
                           double share)
{
    const ns_verdict *verdict = p->verdict;
    int had[2] = {0}, room = MAX_IMAGES - p->asked.count;
    count_labelled(p->o, to_measure, had);
    int all = NS_MIN(IMAGES_PER_VALUE * doubts, MAX_IMAGES);
    int to_withhold = (int)lround(share * all), to_train = all - to_withhold - had[false];
    to_withhold -= had[true];
    if (2 * (had[false] + had[true]) >= all) {
        bool promising = verdict->basis == NS_BY_NOTHING
                             ? verdict->kind == NS_AMBIGUOUS
                             : verdict->accuracy.value >= NS_PROMISING_ACCURACY;
        to_train = 0;
        to_withhold = promising && share > 0 ? WITHHELD_PER_VALUE * doubts - had[true] : 0;
        to_withhold = to_withhold > doubts ? to_withhold : 0;
    }
    to_withhold = NS_MIN(to_withhold, room);
    row_pool training = gather_pool(p, to_measure, share, 1);
    row_pool measuring = gather_pool(p, to_measure, 0, share);
    ask_at_centres(p, training, NS_MIN(to_train, room - NS_MAX(to_withhold, 0)), wanted);
    ask_at_random(p, measuring, to_withhold, wanted);
    pool_free(&training);
    pool_free(&measuring);
}

void ns_choose_questions(ns_verdict *verdict, const ns_observations *o,
                         const ns_surrogate *surrogate, const ns_split *train,
                         double withheld_share, double error)
{
    picker p = {verdict, o, surrogate, train, error, .open = NS_NEW(bool, o->train.rows)};
    for (int row = 0; row < o->train.rows; row++) {
        int32_t image = o->train.image_of[row];
        p.open[row] = image != NS_PADDING && !ns_is_labelled(train->given, o->concepts, image) &&
                      !ns_is_labelled(train->withheld, o->concepts, image);
    }
    bool *to_measure = NS_NEW(bool, o->values), *wanted = NS_NEW(bool, o->concepts);
    int doubts = mark_doubts(verdict, o->rebound, to_measure, wanted);
    if (verdict->rivals.sources > 0 && verdict->cause >= NS_CAUSE_TIED)
        ask_to_name(&p, to_measure);
    int64_t parting = o->rebound && doubts == 0 ? find_clearest(&p, NULL, o->rebound) : NS_UNKNOWN;
    if (parting != NS_UNKNOWN)
        ask_one_concept(&p, parting);
    ask_to_measure(&p, to_measure, wanted, doubts, withheld_share);
    ns_interner_free(&p.asked);
    free(p.open);
    free(to_measure);
    free(wanted);
}
