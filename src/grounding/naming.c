#include "grounding/naming.h"

#include "core/memory.h"

#define RELIABLE_PER_OBJECT 0.85

const char *const ns_verdict_names[] = {"off", "identified", "ambiguous", "unreliable"};

/* Fills clusters[concepts]. */
static void find_clusters(const ns_proxy *proxies, int concepts, int32_t picture, int32_t *clusters)
{
    for (int c = 0, first = 0; c < concepts; first += proxies[c++].clusters)
        clusters[c] =
            picture == NS_PADDING ? NS_PADDING : first + ns_proxy_cluster(&proxies[c], picture);
}

static void fill_row(const ns_proxy *proxies, const ns_split *train, const ns_knowledge *knowledge,
                     int64_t example, int32_t *row)
{
    int objects = knowledge->vocabulary.objects, concepts = knowledge->vocabulary.concepts;
    int label_size = knowledge->diagram.label_size;
    for (int object = 0; object < objects; object++, row += concepts)
        find_clusters(proxies, concepts, train->picture_of[example * objects + object], row);
    memcpy(row, train->labels + example * label_size, (size_t)label_size * sizeof *row);
}

/* A lead counts if it passes two deviations of a sign test on the examples where the maps differ,
 * plus a tenth of the unexplained examples: impure clusters can favour a map systematically. */
static double doubt(int64_t differing, int64_t unexplained)
{
    return 2 * sqrt((double)differing) + 0.1 * (double)unexplained;
}

/* A concept label outweighs that doubt while under 30% of the examples are unexplained. So it
 * decides a tie, and one picture in a wrong cluster does not overturn a clear lead. */
static ns_evidence gather_evidence(const ns_proxy *proxies, const ns_split *train,
                                   const ns_knowledge *knowledge)
{
    int64_t concepts = knowledge->vocabulary.concepts;
    int32_t clusters[NS_MOST_SOURCES];
    for (int c = 0; c < concepts; c++)
        clusters[c] = proxies[c].clusters;
    ns_evidence e = ns_evidence_new(knowledge, clusters);
    int32_t *row = NS_NEW(int32_t, ns_evidence_row_size(&e));
    for (int64_t example = 0; example < train->examples; example++) {
        fill_row(proxies, train, knowledge, example, row);
        ns_evidence_add(&e, row, 1);
    }
    free(row);
    int64_t weight = (int64_t)doubt(e.examples, 3 * e.examples / 10) + 1;
    for (int64_t at = 0; train->given && at < proxies->pictures * concepts; at++) {
        if (train->given[at] == NS_UNKNOWN)
            continue;
        find_clusters(proxies, (int)concepts, (int32_t)(at / concepts), clusters);
        ns_evidence_pin(&e, clusters[at % concepts], train->given[at], weight);
    }
    return e;
}

/* What guessing explains: Σ_y p(y)², for guesses as frequent as the labels. */
static double chance_share(const ns_split *train, int label_size)
{
    int64_t *counts = NS_NEW(int64_t, train->examples), *tuple = NS_NEW(int64_t, label_size);
    ns_interner labels = {0};
    for (int64_t example = 0; example < train->examples; example++) {
        for (int i = 0; i < label_size; i++)
            tuple[i] = train->labels[example * label_size + i];
        counts[ns_intern(&labels, tuple, label_size)]++;
    }
    double chance = 0;
    for (int32_t label = 0; label < labels.count; label++)
        chance += pow((double)counts[label] / (double)train->examples, 2);
    ns_interner_free(&labels);
    free(counts);
    free(tuple);
    return chance;
}

typedef struct {
    ns_evidence evidence;
    const ns_cluster_map *best;
} contest;

static bool is_tied(const void *self, const int32_t *rival, int64_t *budget)
{
    const contest *c = self;
    const ns_evidence *e = &c->evidence;
    const ns_diagram *diagram = &e->knowledge->diagram;
    int32_t *assignment = NS_NEW(int32_t, diagram->slots);
    int64_t differing = 0, cost = ns_map_objections(e, rival);
    for (int32_t group = 0; group < e->groups; group++) {
        const int32_t *row = ns_evidence_row(e, group);
        bool kept = ns_map_keeps(diagram, rival, row, assignment);
        cost += kept ? 0 : e->counts[group];
        if (kept != ns_map_keeps(diagram, c->best->symbol_of, row, assignment))
            differing += e->counts[group];
    }
    free(assignment);
    *budget -= 2 * ns_check_price(diagram) * e->groups;
    return (double)(cost - c->best->cost) <= doubt(differing, e->examples - c->best->explained);
}

static ns_audit audit_of(const contest *c, int64_t budget)
{
    int64_t examples = c->evidence.examples;
    return (ns_audit){&c->evidence,
                      c->best->symbol_of,
                      c->best->cost + (int64_t)doubt(examples, examples - c->best->explained),
                      is_tied,
                      c,
                      budget};
}

/* For each picture, its examples that the best map explains, less twice those that it does not. */
static int32_t *corroborate(const contest *c, const ns_proxy *proxies, const ns_split *train)
{
    const ns_knowledge *knowledge = c->evidence.knowledge;
    int objects = knowledge->vocabulary.objects;
    int32_t *support = NS_NEW(int32_t, proxies->pictures);
    int32_t *row = NS_NEW(int32_t, ns_evidence_row_size(&c->evidence));
    int32_t *assignment = NS_NEW(int32_t, knowledge->diagram.slots);
    for (int64_t example = 0; example < train->examples; example++) {
        fill_row(proxies, train, knowledge, example, row);
        bool kept = ns_map_keeps(&knowledge->diagram, c->best->symbol_of, row, assignment);
        const int32_t *pictures = train->picture_of + example * objects;
        for (int object = 0; object < objects && pictures[object] != NS_PADDING; object++)
            support[pictures[object]] += kept ? 1 : -2;
    }
    free(row);
    free(assignment);
    return support;
}

/* The member that is least likely to be in the wrong cluster, and has no label yet. */
static ns_question surest_member(const ns_evidence *e, const ns_proxy *proxies,
                                 const ns_split *train, const int32_t *support, int source)
{
    ns_question question = {NS_UNKNOWN, e->concept_of[source]};
    const ns_proxy *proxy = &proxies[question.concept];
    int64_t concepts = e->knowledge->vocabulary.concepts, cluster = source;
    for (int c = 0; c < question.concept; c++)
        cluster -= proxies[c].clusters;
    double most = -INFINITY;
    for (int32_t picture = 0; picture < proxy->pictures; picture++) {
        double merit =
            support[picture] +
            (double)proxy->responsibilities[(int64_t)picture * proxy->clusters + cluster];
        if (merit > most && ns_proxy_cluster(proxy, picture) == cluster &&
            (!train->given || train->given[picture * concepts + question.concept] == NS_UNKNOWN)) {
            most = merit;
            question.picture = picture;
        }
    }
    return question;
}

static void ask(ns_naming *naming, const contest *c, const ns_proxy *proxies, const ns_split *train,
                int64_t budget)
{
    ns_audit audit = audit_of(c, budget);
    ns_remedy remedy = ns_labels_to_add(&audit, true);
    /* A search that was cut short may have missed even the tie that is known. */
    for (int source = 0; remedy.count == 0; source++) {
        if (c->best->symbol_of[source] == naming->best.maps[1].symbol_of[source])
            continue;
        remedy.items = ns_resize(remedy.items, ++remedy.count, sizeof *remedy.items);
        remedy.items[0] = source;
    }
    int32_t *support = corroborate(c, proxies, train);
    for (int i = 0; i < remedy.count && naming->question_count < NS_MOST_QUESTIONS; i++) {
        ns_question question =
            surest_member(&c->evidence, proxies, train, support, remedy.items[i]);
        if (question.picture != NS_UNKNOWN)
            naming->questions[naming->question_count++] = question;
    }
    naming->asking = naming->question_count < remedy.count ? NS_REMEDY_UNFINISHED : remedy.kind;
    free(support);
    free(remedy.items);
}

static void check_given(ns_naming *naming, const ns_proxy *proxies, const ns_split *train,
                        int concepts)
{
    int32_t clusters[NS_MOST_SOURCES];
    for (int64_t at = 0; train->given && at < proxies->pictures * concepts; at++) {
        if (train->given[at] == NS_UNKNOWN)
            continue;
        find_clusters(proxies, concepts, (int32_t)(at / concepts), clusters);
        naming->given++;
        naming->contradicted +=
            naming->best.maps[0].symbol_of[clusters[at % concepts]] != train->given[at];
    }
}

static double per_object(const ns_naming *naming, const ns_split *train,
                         const ns_vocabulary *vocabulary, int label_size)
{
    double share = ns_naming_explained(naming, 0), chance = chance_share(train, label_size);
    double above_chance = chance < 1 ? fmax(0, share - chance) / (1 - chance) : share, objects = 0;
    for (int64_t at = 0; at < train->examples * vocabulary->objects; at++)
        objects += train->picture_of[at] != NS_PADDING;
    return pow(above_chance, (double)train->examples / (objects * vocabulary->concepts));
}

ns_naming ns_name_clusters(const ns_proxy *proxies, const ns_split *train,
                           const ns_knowledge *knowledge, int64_t budget, uint64_t key)
{
    contest c = {.evidence = gather_evidence(proxies, train, knowledge)};
    ns_naming naming = {.best = ns_search_maps(&c.evidence, budget, key),
                        .clusters = c.evidence.sources,
                        .examples = train->examples,
                        .tied = 1};
    c.best = naming.best.maps;
    while (naming.tied < naming.best.count &&
           is_tied(&c, naming.best.maps[naming.tied].symbol_of, &(int64_t){0}))
        naming.tied++;
    check_given(&naming, proxies, train, knowledge->vocabulary.concepts);
    naming.per_object =
        per_object(&naming, train, &knowledge->vocabulary, knowledge->diagram.label_size);
    naming.verdict = naming.per_object < RELIABLE_PER_OBJECT ? NS_UNRELIABLE
                     : naming.tied > 1                       ? NS_AMBIGUOUS
                                                             : NS_IDENTIFIED;
    if (naming.verdict == NS_AMBIGUOUS)
        ask(&naming, &c, proxies, train, budget);
    ns_evidence_free(&c.evidence);
    return naming;
}

ns_shortcuts ns_count_ties(const ns_naming *naming, const ns_proxy *proxies, const ns_split *train,
                           const ns_knowledge *knowledge, int64_t budget, bool injective)
{
    contest c = {gather_evidence(proxies, train, knowledge), naming->best.maps};
    ns_audit audit = audit_of(&c, budget);
    ns_shortcuts ties = ns_count_shortcuts(&audit, injective);
    ties.count = NS_MAX(ties.count, naming->tied);
    ns_evidence_free(&c.evidence);
    return ties;
}

double ns_naming_explained(const ns_naming *naming, int place)
{
    if (place >= naming->best.count)
        return NAN;
    return (double)naming->best.maps[place].explained / (double)naming->examples;
}

int32_t *ns_named_assignments(const ns_naming *naming, const ns_proxy *proxies,
                              const ns_split *train, const ns_vocabulary *vocabulary)
{
    int64_t instances = train->examples * vocabulary->objects, concepts = vocabulary->concepts;
    int32_t *assignments = NS_NEW(int32_t, instances * concepts);
    for (int64_t at = 0; at < instances; at++) {
        int32_t *values = assignments + at * concepts;
        find_clusters(proxies, (int)concepts, train->picture_of[at], values);
        for (int c = 0; c < concepts; c++)
            values[c] = values[c] == NS_PADDING ? 0 : naming->best.maps[0].symbol_of[values[c]];
    }
    return assignments;
}
