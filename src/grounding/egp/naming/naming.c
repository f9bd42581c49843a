#include "grounding/egp/naming/naming.h"

#include "core/memory.h"
#include "grounding/egp/naming/map_evidence.h"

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

static double per_object(const ns_naming *naming, const ns_split *train,
                         const ns_vocabulary *vocabulary, int label_size)
{
    double share = ns_naming_explained(naming, 0), chance = chance_share(train, label_size);
    double above_chance = chance < 1 ? fmax(0, share - chance) / (1 - chance) : share, objects = 0;
    for (int64_t at = 0; at < train->examples * vocabulary->objects; at++)
        objects += train->image_of[at] != NS_PADDING;
    return pow(above_chance, (double)train->examples / (objects * vocabulary->concepts));
}

static ns_map_evidence *gather_evidence(ns_bindings bindings, const ns_split *train,
                                        const ns_knowledge *knowledge)
{
    ns_map_evidence *evidence_of = NS_NEW(ns_map_evidence, bindings.count);
    for (int64_t b = 0; b < bindings.count; b++)
        evidence_of[b] = ns_map_evidence_new(bindings.proxies + b * knowledge->vocabulary.concepts,
                                             train, knowledge);
    return evidence_of;
}

static void set_best_map(ns_map_evidence *evidence_of, int count, const ns_cluster_map *best)
{
    for (int b = 0; b < count; b++)
        ns_map_evidence_set_best(&evidence_of[b], &evidence_of[best->binding], best);
}

static void free_evidence(ns_map_evidence *evidence_of, int count)
{
    for (int b = 0; b < count; b++)
        ns_map_evidence_free(&evidence_of[b]);
    free(evidence_of);
}

/* Every example counts once, whatever its weight in the search. */
static int64_t count_explained(const ns_map_evidence *map_evidence, const int32_t *map)
{
    int32_t *assignment = NS_NEW(int32_t, map_evidence->evidence.knowledge->diagram.slots);
    int64_t explained = 0;
    for (int64_t example = 0; example < map_evidence->train->examples; example++)
        explained += ns_map_evidence_explains(map_evidence, map, example, assignment);
    free(assignment);
    return explained;
}

/* Bindings come in a random order, so that a tie favours none. Fills each one's own best map into
 * leaders[count]. */
static ns_best_maps search(const ns_map_evidence *evidence_of, int count, int64_t budget,
                           uint64_t key, ns_cluster_map *leaders)
{
    ns_best_maps best = {.exact = true};
    int32_t *order = NS_NEW(int32_t, count);
    ns_permutation(order, count, ns_subkey(key, NS_FOR_SHUFFLE));
    for (const int32_t *b = order; b < order + count; b++) {
        ns_best_maps own = ns_search_maps(&evidence_of[*b].evidence, budget, key);
        best.exact &= own.exact;
        for (ns_cluster_map *map = own.maps; map < own.maps + own.count; map++) {
            map->binding = *b;
            map->explained = count_explained(&evidence_of[*b], map->symbol_of);
            ns_offer_map(&best, map, evidence_of->evidence.sources);
        }
        leaders[*b] = own.maps[0];
    }
    free(order);
    return best;
}

static bool ties(const ns_map_evidence *evidence_of, const ns_cluster_map *map)
{
    return ns_map_evidence_ties(&evidence_of[map->binding], map->symbol_of);
}

/* Moves the maps that tie to the front, and counts them. A cheaper map need not tie where a dearer
 * one does, since the margin grows with the examples on which it differs from the best. */
static int gather_ties(ns_best_maps *best, const ns_map_evidence *evidence_of)
{
    int tied = 1;
    for (int place = 1; place < best->count; place++) {
        ns_cluster_map map = best->maps[place];
        if (!ties(evidence_of, &map))
            continue;
        memmove(best->maps + tied + 1, best->maps + tied, (size_t)(place - tied) * sizeof map);
        best->maps[tied++] = map;
    }
    return tied;
}

/* Moves the map that renames nothing to the front, if it ties with the best. False if not. */
static bool keep_names(ns_best_maps *best, ns_map_evidence *map_evidence)
{
    const ns_evidence *e = &map_evidence->evidence;
    ns_cluster_map own = {0};
    for (int source = 1; source < e->sources; source++)
        own.symbol_of[source] =
            e->concept_of[source] == e->concept_of[source - 1] ? own.symbol_of[source - 1] + 1 : 0;
    if (!ns_map_evidence_ties(map_evidence, own.symbol_of))
        return false;
    own.cost = ns_map_losses(e, own.symbol_of) + ns_map_objections(e, own.symbol_of);
    own.explained = count_explained(map_evidence, own.symbol_of);
    int place = 0;
    while (place < best->count && memcmp(best->maps[place].symbol_of, own.symbol_of,
                                         (size_t)e->sources * sizeof(int32_t)) != 0)
        place++;
    place = NS_MIN(place, NS_KEPT_MAPS - 1);
    best->count = NS_MAX(best->count, place + 1);
    memmove(best->maps + 1, best->maps, (size_t)place * sizeof own);
    best->maps[0] = own;
    ns_map_evidence_set_best(map_evidence, map_evidence, best->maps);
    return true;
}

ns_cluster_map ns_best_naming(ns_bindings bindings, const ns_split *train,
                              const ns_knowledge *knowledge, int64_t budget, uint64_t key)
{
    ns_map_evidence *evidence_of = gather_evidence(bindings, train, knowledge);
    ns_cluster_map *leaders = NS_NEW(ns_cluster_map, bindings.count);
    ns_best_maps best =
        search(evidence_of, bindings.count, ns_ceil_div(budget, bindings.count), key, leaders);
    free(leaders);
    free_evidence(evidence_of, bindings.count);
    return best.maps[0];
}

ns_naming ns_name_clusters(ns_bindings bindings, const ns_split *train,
                           const ns_knowledge *knowledge, int64_t budget, uint64_t key)
{
    budget = ns_ceil_div(budget, bindings.count);
    ns_map_evidence *evidence_of = gather_evidence(bindings, train, knowledge);
    ns_cluster_map *leaders = NS_NEW(ns_cluster_map, bindings.count);
    ns_naming naming = {.best = search(evidence_of, bindings.count, budget, key, leaders),
                        .clusters = evidence_of->evidence.sources,
                        .bindings = bindings.count,
                        .examples = train->examples};
    set_best_map(evidence_of, bindings.count, naming.best.maps);
    naming.renames = bindings.named && !keep_names(&naming.best, evidence_of);
    naming.tied = gather_ties(&naming.best, evidence_of);
    for (int b = 0; b < bindings.count; b++) {
        if (!ties(evidence_of, &leaders[b]))
            continue;
        naming.tied_bindings++;
        if (b != naming.best.maps[0].binding)
            naming.rebound = leaders[b];
    }
    free(leaders);

    const ns_map_evidence *home = &evidence_of[naming.best.maps[0].binding];
    naming.rare = home->labels[NS_RARE_LABEL];
    naming.rare_lost = home->best_loses[NS_RARE_LABEL];
    naming.per_object =
        per_object(&naming, train, &knowledge->vocabulary, knowledge->diagram.label_size);
    free_evidence(evidence_of, bindings.count);
    return naming;
}

void ns_keep_only_binding(ns_naming *naming)
{
    int binding = naming->best.maps[0].binding;
    *naming = (ns_naming){.best.exact = naming->best.exact,
                          .bindings = naming->bindings,
                          .tied_bindings = naming->tied_bindings,
                          .rebound = naming->rebound};
    naming->best.maps[0].binding = binding;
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
    const int32_t *map = naming->best.maps[0].symbol_of;
    int concepts = vocabulary->concepts;
    int64_t slots = train->examples * vocabulary->objects * concepts;
    int32_t *assignments = NS_NEW(int32_t, slots);
    for (int64_t at = 0; at < slots; at++) {
        int32_t image = train->image_of[at / concepts];
        if (image != NS_PADDING)
            assignments[at] = map[ns_source_of(proxies, (int)(at % concepts), image)];
    }
    return assignments;
}
