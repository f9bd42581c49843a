#include "grounding/asking.h"

#include "core/memory.h"

typedef struct {
    ns_naming *naming;
    const ns_contest *home; /* of the best map */
    const int32_t *best;
    /* For each picture, its examples that the best map explains, less twice those it does not. */
    int32_t *support;
} interview;

static int32_t *corroborate(const ns_contest *home, const int32_t *best)
{
    const ns_knowledge *knowledge = home->evidence.knowledge;
    int objects = knowledge->vocabulary.objects;
    int32_t *support = NS_NEW(int32_t, home->proxies->pictures);
    int32_t *assignment = NS_NEW(int32_t, knowledge->diagram.slots);
    for (int64_t example = 0; example < home->train->examples; example++) {
        bool kept = ns_contest_explains(home, best, example, assignment);
        const int32_t *pictures = home->train->picture_of + example * objects;
        for (int object = 0; object < objects && pictures[object] != NS_PADDING; object++)
            support[pictures[object]] += kept ? 1 : -2;
    }
    free(assignment);
    return support;
}

static int concept_count(const interview *v)
{
    return v->home->evidence.knowledge->vocabulary.concepts;
}

static int32_t reading(const ns_contest *contest, const int32_t *map, ns_question question)
{
    return map[ns_source_of(contest->proxies, question.concept, question.picture)];
}

/* Higher for a picture that is less likely to be in the wrong cluster; −∞ if it has its label. */
static double merit(const interview *v, ns_question question)
{
    const ns_proxy *proxy = &v->home->proxies[question.concept];
    const int32_t *given = v->home->train->given;
    int64_t picture = question.picture;
    if (given && given[picture * concept_count(v) + question.concept] != NS_UNKNOWN)
        return -INFINITY;
    return v->support[picture] +
           (double)proxy
               ->responsibilities[picture * proxy->clusters + ns_proxy_cluster(proxy, picture)];
}

/* Maps of one binding. */
typedef struct {
    const ns_contest *contest;
    const int32_t *maps;
    int count;
} rivals;

static int parted(const interview *v, rivals r, ns_question question)
{
    if (r.count == 0)
        return 0;
    int32_t value = reading(v->home, v->best, question), count = 0;
    const int32_t *read =
        r.maps + ns_source_of(r.contest->proxies, question.concept, question.picture);
    for (int64_t i = 0; i < r.count; i++)
        count += read[i * v->naming->clusters] != value;
    return count;
}

/* Asks about the picture that parts the most rivals, and of those the surest. It must be in this
 * cluster or, for NS_UNKNOWN, part some rival. False if there is none, or no room. */
static bool ask_one(interview *v, int source, rivals r)
{
    ns_question chosen = {.picture = NS_UNKNOWN}, q;
    int most_parted = source == NS_UNKNOWN;
    double most_merit = -INFINITY;
    for (q.concept = 0; q.concept < concept_count(v); q.concept ++) {
        for (q.picture = 0; q.picture < v->home->proxies->pictures; q.picture++) {
            if (source != NS_UNKNOWN &&
                ns_source_of(v->home->proxies, q.concept, q.picture) != source)
                continue;
            int count = parted(v, r, q);
            double own = merit(v, q);
            if (count < most_parted || own <= (count == most_parted ? most_merit : -INFINITY))
                continue;
            chosen = q;
            most_parted = count;
            most_merit = own;
        }
    }
    ns_naming *naming = v->naming;
    if (chosen.picture == NS_UNKNOWN || naming->question_count == NS_MOST_QUESTIONS) {
        naming->asking = NS_REMEDY_UNFINISHED;
        return false;
    }
    naming->questions[naming->question_count++] = chosen;
    return true;
}

/* The fewest clusters that part the ties of the best map's own binding. */
static void ask_at_home(interview *v, int64_t budget)
{
    const ns_cluster_map *maps = v->naming->best.maps;
    ns_audit audit = ns_contest_audit(v->home, v->best, budget);
    ns_remedy remedy = ns_labels_to_add(&audit, true);
    /* A search that was cut short may have missed even the tie that is known. */
    for (int source = 0; remedy.count == 0 && maps[1].binding == maps[0].binding &&
                         ns_contest_ties(v->home, maps[1].symbol_of);
         source++) {
        if (v->best[source] == maps[1].symbol_of[source])
            continue;
        remedy.items = ns_resize(remedy.items, ++remedy.count, sizeof *remedy.items);
        remedy.items[0] = source;
    }
    v->naming->asking = remedy.kind;
    for (int i = 0; i < remedy.count; i++)
        ask_one(v, remedy.items[i], (rivals){0});
    free(remedy.items);
}

/* Another binding sorts the pictures into other clusters, so its ties are parted picture by
 * picture, until the answers that the best map expects would leave none. */
static void ask_abroad(interview *v, ns_contest *contest, const int32_t *known_tie, int64_t budget)
{
    ns_naming *naming = v->naming;
    ns_audit audit = ns_contest_audit(contest, NULL, budget);
    for (int pinned = 0, asked = true; asked;) {
        for (; pinned < naming->question_count; pinned++) {
            ns_question q = naming->questions[pinned];
            ns_evidence_pin(&contest->evidence,
                            ns_source_of(contest->proxies, q.concept, q.picture),
                            reading(v->home, v->best, q), audit.most_cost + 1);
        }
        ns_shortcuts left = ns_count_shortcuts(&audit, true);
        rivals r = {contest, left.maps, left.listed};
        if (r.count == 0 && known_tie && ns_contest_ties(contest, known_tie))
            r = (rivals){contest, known_tie, 1};
        asked = r.count > 0 && ask_one(v, NS_UNKNOWN, r);
        if (asked && naming->question_count > 1 && naming->asking == NS_REMEDY_FEWEST)
            naming->asking = NS_REMEDY_ENOUGH;
        if (!asked && !left.exact)
            naming->asking = NS_REMEDY_UNFINISHED;
        free(left.maps);
    }
}

void ns_ask(ns_naming *naming, ns_contest *contests, int bindings, int64_t budget)
{
    const ns_cluster_map *best = naming->best.maps, *next = best + 1;
    interview v = {naming, &contests[best->binding], best->symbol_of,
                   corroborate(&contests[best->binding], best->symbol_of)};
    ask_at_home(&v, budget);
    for (int b = 0; b < bindings; b++) {
        if (b != best->binding)
            ask_abroad(&v, &contests[b], b == next->binding ? next->symbol_of : NULL, budget);
    }
    free(v.support);
}
