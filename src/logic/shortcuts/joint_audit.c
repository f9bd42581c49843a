#include "logic/shortcuts/joint_audit.h"

#include "core/memory.h"

#define MAX_EXAMPLES 64
#define MAX_HEARD 2000

typedef struct {
    ns_joint_audit *audit;
    int heard;
    uint64_t changed[NS_LISTED_JOINT_MAPS]; /* a bit for each concept, modulo 64 */
    int ranks[NS_LISTED_JOINT_MAPS];
} listing;

/* The plainest shortcut changes few sources, and trades two concepts in them. */
static bool list_map(void *self, const int32_t *map, bool verified)
{
    listing *l = self;
    ns_joint_audit *audit = l->audit;
    const ns_joint_problem *p = &audit->problem;
    if ((l->heard >= MAX_HEARD && audit->listed > 0) || !ns_joint_map_mixes(p, map))
        return true;
    l->heard++;
    uint64_t changed = 0;
    int rank = 0, at = 0;
    for (int source = 0; source < p->sources; source++) {
        rank += map[source] != source ? 100 : 0;
        for (int c = 0; c < p->values.knowledge->vocabulary.concepts && map[source] != source; c++)
            changed |= (uint64_t)(ns_joint_value(&p->values, source)[c] !=
                                  ns_joint_value(&p->values, map[source])[c])
                       << c % 64;
    }
    rank += abs(__builtin_popcountll(changed) - 2) + (verified ? 0 : 1 << 30);
    while (at < audit->listed && l->changed[at] != changed)
        at++;
    at = NS_MIN(at, NS_LISTED_JOINT_MAPS - 1);
    if (at < audit->listed && l->ranks[at] <= rank)
        return true;
    audit->listed = NS_MAX(audit->listed, at + 1);
    int64_t size = p->sources;
    for (; at > 0 && l->ranks[at - 1] > rank; at--) {
        memcpy(audit->maps + at * size, audit->maps + (at - 1) * size, (size_t)size * sizeof *map);
        l->ranks[at] = l->ranks[at - 1];
        l->changed[at] = l->changed[at - 1];
        audit->verified[at] = audit->verified[at - 1];
    }
    memcpy(audit->maps + at * size, map, (size_t)size * sizeof *map);
    l->ranks[at] = rank;
    l->changed[at] = changed;
    audit->verified[at] = verified;
    return true;
}

typedef struct {
    ns_joint_problem *problem;
    ns_remedy remedy;
    bool all_needed; /* each label so far removes a shortcut that changes its source alone */
    bool found;
    int32_t *map;
} remedy_search;

/* Pins a source of each shortcut as it is found, which the rest of the same walk obeys. */
static bool pin_a_source(void *self, const int32_t *map, bool verified NS_UNUSED)
{
    remedy_search *h = self;
    ns_joint_problem *p = h->problem;
    int64_t concepts = p->values.knowledge->vocabulary.concepts;
    size_t bytes = (size_t)concepts * sizeof *p->pins;
    int32_t first = -1, changed = 0;
    for (int32_t source = p->sources - 1; source >= 0; source--) {
        if (map[source] == source)
            continue;
        if (memcmp(p->pins + source * concepts, ns_joint_value(&p->values, source), bytes) == 0)
            return true;
        first = source;
        changed++;
    }
    memcpy(p->pins + first * concepts, ns_joint_value(&p->values, first), bytes);
    NS_GROW(h->remedy.items, h->remedy.count);
    h->remedy.items[h->remedy.count++] = first;
    h->all_needed &= changed == 1;
    return true;
}

static ns_remedy labels_to_add(const ns_joint_problem *problem, int64_t budget)
{
    ns_joint_problem p = *problem;
    p.pins = ns_duplicate(p.pins, (int64_t)p.sources * p.values.knowledge->vocabulary.concepts,
                          sizeof *p.pins);
    remedy_search h = {&p, .all_needed = true};
    ns_joint_count left = ns_count_joint_maps(&p, pin_a_source, &h, &budget);
    bool whole = left.finished && p.all_values && (!p.worlds || p.sources == p.values.known.count);
    h.remedy.kind = !whole         ? NS_REMEDY_UNFINISHED
                    : h.all_needed ? NS_REMEDY_FEWEST
                                   : NS_REMEDY_ENOUGH;
    free(p.pins);
    return h.remedy;
}

static bool take_first(void *self, const int32_t *map, bool verified NS_UNUSED)
{
    remedy_search *h = self;
    memcpy(h->map, map, (size_t)h->problem->sources * sizeof *map);
    h->found = true;
    return false;
}

/* Adds a world of sources alone whose label the map loses. False if none is listed. */
static bool add_example(remedy_search *h, const ns_worlds *worlds)
{
    ns_joint_problem *p = h->problem;
    int64_t size = ns_joint_row_size(p);
    h->remedy.items = ns_resize(h->remedy.items, (h->remedy.count + 1) * size, sizeof(int32_t));
    int32_t *row = h->remedy.items + h->remedy.count * size;
    int32_t *assignment = NS_NEW(int32_t, p->values.knowledge->diagram.slots);
    bool lost = false;
    for (int64_t world = 0; world < worlds->count && !lost; world++)
        lost =
            ns_joint_row(p, worlds->rows + world * ns_evidence_row_size(worlds->evidence), row) &&
            !ns_joint_map_keeps(p, h->map, row, assignment);
    free(assignment);
    if (lost)
        ns_joint_add_row(p, row);
    h->remedy.count += lost;
    return lost;
}

/* Whether the map only changes sources to values that no label tells from them. */
static bool stays_in_classes(const ns_joint_problem *p, const int32_t *map)
{
    bool stays = true;
    for (int source = 0; source < p->sources; source++)
        stays &= p->class_of[map[source]] == p->class_of[source];
    return stays;
}

/* The problem keeps them. */
static ns_remedy examples_to_add(ns_joint_problem *p, const ns_evidence *evidence, int64_t budget)
{
    ns_worlds worlds = ns_worlds_new(evidence, p->value_of, true);
    remedy_search h = {p, {NS_REMEDY_UNFINISHED, .count = 0}, .map = NS_NEW(int32_t, p->sources)};
    do {
        h.found = false;
        bool exact = ns_count_joint_maps(p, take_first, &h, &budget).exact;
        if (!h.found && exact)
            h.remedy.kind = h.remedy.count == 1 ? NS_REMEDY_FEWEST : NS_REMEDY_ENOUGH;
    } while (h.found && h.remedy.count < MAX_EXAMPLES && add_example(&h, &worlds));
    if (h.found && h.remedy.count < MAX_EXAMPLES &&
        (worlds.complete || stays_in_classes(p, h.map))) {
        h.remedy.kind = NS_REMEDY_IMPOSSIBLE;
        h.remedy.count = 0;
    }
    free(h.map);
    ns_worlds_free(&worlds);
    return h.remedy;
}

ns_joint_audit ns_audit_joint_maps(ns_joint_problem problem, const ns_evidence *evidence,
                                   int64_t budget)
{
    ns_joint_audit audit = {
        problem, .maps = NS_NEW(int32_t, (int64_t)NS_LISTED_JOINT_MAPS * problem.sources)};
    audit.found = ns_count_joint_maps(&audit.problem, list_map, &(listing){.audit = &audit},
                                      &(int64_t){budget});
    if (audit.listed > 0) {
        audit.labels = labels_to_add(&audit.problem, budget);
        if (problem.all_values)
            audit.examples = examples_to_add(&audit.problem, evidence, budget);
        else
            audit.examples.kind = NS_REMEDY_UNFINISHED;
    }
    audit.problem.worlds = NULL;
    audit.problem.value_of = NULL;
    return audit;
}

void ns_joint_audit_free(ns_joint_audit *audit)
{
    ns_joint_problem_free(&audit->problem);
    free(audit->maps);
    free(audit->labels.items);
    free(audit->examples.items);
    *audit = (ns_joint_audit){0};
}
