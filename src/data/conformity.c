#include "data/conformity.h"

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

ns_conformity ns_split_conformity(const ns_dataset *dataset, const ns_knowledge *knowledge,
                                  ns_split_id id)
{
    const ns_split *split = &dataset->splits[id];
    const ns_diagram *diagram = &knowledge->diagram;
    int64_t concepts = knowledge->vocabulary.concepts, objects = knowledge->vocabulary.objects;
    int32_t *assignment = NS_NEW(int32_t, diagram->slots);
    ns_conformity counts = {0};
    for (int64_t example = 0; example < split->examples; example++) {
        bool known = true;
        for (int64_t slot = 0; known && slot < objects * concepts; slot++) {
            int64_t picture = split->picture_of[example * objects + slot / concepts];
            assignment[slot] =
                picture < 0 ? 0 : known_value(dataset, id, picture * concepts + slot % concepts);
            known = assignment[slot] != NS_UNKNOWN;
        }
        counts.known += known;
        counts.contradicting +=
            known &&
            !ns_diagram_holds(diagram, assignment, split->labels + example * diagram->label_size);
    }
    free(assignment);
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
