#include "data/images/conformity.h"

#include "core/memory.h"

static int32_t known_value(const ns_dataset *dataset, ns_split_id id, int64_t cell)
{
    const ns_split *split = &dataset->splits[id];
    const int32_t *const tables[] = {dataset->truth[id], split->given, split->withheld};
    for (int i = 0; i < NS_COUNT(tables); i++) {
        if (tables[i] && tables[i][cell] != NS_UNKNOWN)
            return tables[i][cell];
    }
    return NS_UNKNOWN;
}

/* With some values in place of the unknown ones. log_weights[width + nodes] is scratch. */
static bool can_hold(const ns_diagram *d, const int32_t *assignment, const int32_t *label,
                     float *log_weights)
{
    for (int slot = 0; slot < d->slots; slot++) {
        for (int at = d->slot_first[slot]; at < d->slot_first[slot + 1]; at++)
            log_weights[at] =
                assignment[slot] == NS_UNKNOWN || assignment[slot] == at - d->slot_first[slot]
                    ? 0
                    : -INFINITY;
    }
    return ns_diagram_log_mass(d, log_weights, label, log_weights + d->width) > -INFINITY;
}

ns_conformity ns_split_conformity(const ns_dataset *dataset, const ns_knowledge *knowledge,
                                  ns_split_id id)
{
    const ns_split *split = &dataset->splits[id];
    const ns_diagram *diagram = &knowledge->diagram;
    int64_t concepts = knowledge->vocabulary.concepts, objects = knowledge->vocabulary.objects;
    float *log_weights = NS_NEW(float, diagram->width + diagram->nodes);
    int32_t *assignment = NS_NEW(int32_t, diagram->slots);
    ns_conformity counts = {0};
    for (int64_t example = 0; example < split->examples; example++) {
        int known = 0, unknown = 0;
        for (int64_t slot = 0; slot < objects * concepts; slot++) {
            int64_t image = split->image_of[example * objects + slot / concepts];
            assignment[slot] =
                image < 0 ? 0 : known_value(dataset, id, image * concepts + slot % concepts);
            known += image >= 0 && assignment[slot] != NS_UNKNOWN;
            unknown += assignment[slot] == NS_UNKNOWN;
        }
        const int32_t *label = split->labels + example * diagram->label_size;
        counts.known += known > 0;
        counts.contradicting +=
            known > 0 && !(unknown > 0 ? can_hold(diagram, assignment, label, log_weights)
                                       : ns_diagram_holds(diagram, assignment, label));
    }
    free(assignment);
    free(log_weights);
    return counts;
}

ns_conformity ns_dataset_conformity(const ns_dataset *dataset, const ns_knowledge *knowledge)
{
    ns_conformity sum = {0};
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        ns_conformity own = ns_split_conformity(dataset, knowledge, id);
        sum.known += own.known;
        sum.contradicting += own.contradicting;
    }
    return sum;
}
