#include "grounding/search/search.h"

#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "grounding/search/moves.h"

#define EM_ITERATIONS 12
/* Two fits that agree on this share of the images are one candidate. */
#define ALIKE 0.9
/* In nats. An earlier candidate keeps its place against less, so rounding decides nothing. */
#define MIN_GAIN 1e-3
/* In nats of entropy: a reading with so much more tells more values apart. */
#define FINER 0.1
#define WORTH_ANOTHER_ROUND 0.01

static int64_t reading_size(const ns_search_sample *s)
{
    return (int64_t)s->rows * s->concepts;
}

static void drop(ns_search *search, int place)
{
    ns_candidate_free(&search->pool[place]);
    memmove(search->pool + place, search->pool + place + 1,
            (size_t)(--search->count - place) * sizeof *search->pool);
}

/* Takes the candidate over. */
static void offer(ns_search *search, ns_candidate candidate)
{
    int place = 0;
    bool is_new = isfinite(candidate.score);
    for (; place < search->count && candidate.score < search->pool[place].score + MIN_GAIN; place++)
        is_new &= ns_reading_agreement(search->sample, candidate.reading,
                                       search->pool[place].reading, false) < ALIKE;
    if (!is_new || place == NS_POOL_SIZE) {
        ns_candidate_free(&candidate);
        return;
    }
    for (int worse = search->count - 1; worse >= place; worse--) {
        if (ns_reading_agreement(search->sample, candidate.reading, search->pool[worse].reading,
                                 false) >= ALIKE)
            drop(search, worse);
    }
    if (search->count == NS_POOL_SIZE)
        drop(search, NS_POOL_SIZE - 1);
    memmove(search->pool + place + 1, search->pool + place,
            (size_t)(search->count++ - place) * sizeof candidate);
    search->pool[place] = candidate;
}

/* Fills one lane's reading. `parent` is NULL unless the batch has one of its own. */
typedef void proposal(const ns_search *, const int16_t *parent, int lane, ns_random *,
                      int16_t *reading);

/* Ranks and threads share the proposals, each of which has its own random stream. */
static void fit_batch(ns_search *search, proposal *propose, const int16_t *parent)
{
    const ns_search_sample *s = search->sample;
    int16_t *readings = NS_NEW(int16_t, NS_MIXTURES * reading_size(s));
    ns_share share = ns_comm_share(s->context->host, NS_MIXTURES);
#pragma omp parallel for schedule(dynamic) num_threads(s->context->backend->threads)
    for (int64_t lane = share.begin; lane < share.begin + share.count; lane++) {
        ns_random random = {ns_subkey(search->key, (uint64_t)(search->fitted + lane)), 0};
        propose(search, parent, (int)lane, &random, readings + lane * reading_size(s));
    }
    ns_comm_gather_shares(s->context->host, readings, NS_MIXTURES,
                          (size_t)reading_size(s) * sizeof *readings);
    ns_candidate candidates[NS_MIXTURES];
    ns_fit_candidates(s, readings, EM_ITERATIONS, candidates);
    for (int lane = 0; lane < NS_MIXTURES; lane++)
        offer(search, candidates[lane]);
    search->fitted += NS_MIXTURES;
    free(readings);
}

static void propose_start(const ns_search *search, const int16_t *parent NS_UNUSED, int lane,
                          ns_random *random, int16_t *reading)
{
    const ns_search_sample *s = search->sample;
    if (lane == 0) {
        memset(reading, NS_UNKNOWN, (size_t)reading_size(s) * sizeof *reading);
    } else if (lane == 1 && s->labelled.count > 0) {
        ns_start_from_labelled(s, reading);
    } else {
        ns_start_from_clusters(s, random, reading);
        if (lane % 4 != 1)
            ns_move_rename(s, 0, false, random, reading);
    }
}

/* Turn 0 goes on from where the parent's EM stopped. */
static void move(const ns_search_sample *s, const int16_t *parent, int turn, ns_random *random,
                 int16_t *reading)
{
    memcpy(reading, parent, (size_t)reading_size(s) * sizeof *reading);
    if (turn == 0)
        return;
    if (turn == 1) {
        ns_move_rename(s, ns_random_below(random, 2), true, random, reading);
        return;
    }
    if (s->concepts > 1 && turn % 2 == 0)
        ns_move_exchange(s, random, reading);
    else
        ns_move_merge_and_split(s, random, reading);
    ns_move_rename(s, ns_random_below(random, 4) == 0, false, random, reading);
}

static void propose_move(const ns_search *search, const int16_t *parent, int lane,
                         ns_random *random, int16_t *reading)
{
    /* Half of the lanes go to the best candidate, and the others to the next ones. */
    if (!parent && lane >= NS_MIXTURES / 2) {
        parent = search->pool[ns_random_below(random, NS_MIN(search->count, 5))].reading;
        lane = 1 + ns_random_below(random, 5);
    }
    move(search->sample, parent ? parent : search->pool[0].reading, lane, random, reading);
}

void ns_search_start(ns_search *search)
{
    fit_batch(search, propose_start, NULL);
}

bool ns_search_round(ns_search *search)
{
    double before = search->pool[0].score;
    fit_batch(search, propose_move, NULL);
    return search->pool[0].score > before + WORTH_ANOTHER_ROUND;
}

void ns_search_from(ns_search *search, const int16_t *reading)
{
    fit_batch(search, propose_move, reading);
}

const ns_candidate *ns_search_best(const ns_search *search)
{
    const ns_search_sample *s = search->sample;
    const ns_candidate *best = search->pool;
    for (const ns_candidate *other = best + 1; other < search->pool + search->count; other++) {
        if (ns_candidate_lead(s, search->pool, other) < NS_CLEAR_LEAD &&
            ns_reading_entropy(s, other->reading) > ns_reading_entropy(s, best->reading) + FINER)
            best = other;
    }
    return best;
}

void ns_search_free(ns_search *search)
{
    while (search->count > 0)
        drop(search, search->count - 1);
}
