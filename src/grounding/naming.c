#include "grounding/naming.h"

#include "core/intern.h"
#include "core/memory.h"
#include "grounding/task.h"

#define RELIABLE_PER_OBJECT 0.85

const char *const ns_verdict_names[] = {"off", "identified", "ambiguous", "unreliable"};

static ns_cluster_evidence gather_evidence(const ns_proxy *proxy, const ns_split *train,
                                           const ns_knowledge *knowledge)
{
    ns_cluster_evidence e = {.diagram = &knowledge->diagram,
                             .clusters = proxy->clusters,
                             .symbols = ns_symbols(knowledge),
                             .counts = NS_NEW(int64_t, train->examples)};
    int slots = e.diagram->slots, label_size = e.diagram->label_size;
    int64_t *tuple = NS_NEW(int64_t, slots + label_size);
    ns_interner groups = {0};
    for (int64_t example = 0; example < train->examples; example++) {
        for (int slot = 0; slot < slots; slot++)
            tuple[slot] = ns_proxy_cluster(proxy, train->picture_of[example * slots + slot]);
        for (int i = 0; i < label_size; i++)
            tuple[slots + i] = train->labels[example * label_size + i];
        e.counts[ns_intern(&groups, tuple, slots + label_size)]++;
    }
    e.groups = groups.count;
    e.rows = NS_NEW(int32_t, groups.word_count);
    for (int64_t at = 0; at < groups.word_count; at++)
        e.rows[at] = (int32_t)groups.words[at];
    ns_interner_free(&groups);
    free(tuple);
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

/* A lead counts if it passes two deviations of a sign test on the examples where the maps differ,
 * plus a tenth of the unexplained examples: impure clusters can favour a map systematically. */
static bool clearly_leads(const ns_cluster_evidence *e, int64_t examples,
                          const ns_cluster_map *best, const ns_cluster_map *rival)
{
    int32_t *assignment = NS_NEW(int32_t, e->diagram->slots);
    int64_t differing = 0;
    for (int32_t group = 0; group < e->groups; group++) {
        if (ns_map_explains(e, best->symbol_of, group, assignment) !=
            ns_map_explains(e, rival->symbol_of, group, assignment))
            differing += e->counts[group];
    }
    free(assignment);
    return (double)(best->explained - rival->explained) >
           2 * sqrt((double)differing) + 0.1 * (double)(examples - best->explained);
}

static int distinct_names(const ns_naming *naming, int cluster)
{
    bool seen[NS_MOST_SYMBOLS] = {0};
    int names = 0;
    for (int i = 0; i < naming->tied; i++) {
        int32_t symbol = naming->best.maps[i].symbol_of[cluster];
        names += !seen[symbol];
        seen[symbol] = true;
    }
    return names;
}

/* The surest member of a cluster to which the tied maps give the most different names. */
static int32_t deciding_picture(const ns_naming *naming, const ns_proxy *proxy)
{
    int32_t chosen = 0;
    double best = 0;
    for (int64_t picture = 0; picture < proxy->pictures; picture++) {
        int32_t cluster = ns_proxy_cluster(proxy, picture);
        double merit = distinct_names(naming, cluster) +
                       (double)proxy->responsibilities[picture * proxy->clusters + cluster];
        if (merit > best) {
            best = merit;
            chosen = (int32_t)picture;
        }
    }
    return chosen;
}

ns_naming ns_name_clusters(const ns_proxy *proxy, const ns_split *train,
                           const ns_knowledge *knowledge, int64_t budget, uint64_t key)
{
    ns_cluster_evidence evidence = gather_evidence(proxy, train, knowledge);
    ns_naming naming = {.best = ns_search_maps(&evidence, budget, key),
                        .clusters = proxy->clusters,
                        .examples = train->examples,
                        .tied = 1};
    const ns_cluster_map *maps = naming.best.maps;
    while (naming.tied < naming.best.count &&
           !clearly_leads(&evidence, train->examples, &maps[0], &maps[naming.tied]))
        naming.tied++;
    free(evidence.rows);
    free(evidence.counts);

    double share = ns_naming_explained(&naming, 0);
    double chance = chance_share(train, knowledge->diagram.label_size);
    double above_chance = chance < 1 ? fmax(0, share - chance) / (1 - chance) : share;
    naming.per_object = pow(above_chance, 1.0 / knowledge->vocabulary.objects);
    naming.verdict = naming.per_object < RELIABLE_PER_OBJECT ? NS_UNRELIABLE
                     : naming.tied > 1                       ? NS_AMBIGUOUS
                                                             : NS_IDENTIFIED;
    if (naming.verdict == NS_AMBIGUOUS)
        naming.deciding_picture = deciding_picture(&naming, proxy);
    return naming;
}

double ns_naming_explained(const ns_naming *naming, int place)
{
    if (place >= naming->best.count)
        return NAN;
    return (double)naming->best.maps[place].explained / (double)naming->examples;
}

int32_t *ns_named_assignments(const ns_naming *naming, const ns_proxy *proxy, const ns_split *train,
                              int objects)
{
    int32_t *assignments = NS_NEW(int32_t, train->examples * objects);
    for (int64_t at = 0; at < train->examples * objects; at++)
        assignments[at] =
            naming->best.maps[0].symbol_of[ns_proxy_cluster(proxy, train->picture_of[at])];
    return assignments;
}
