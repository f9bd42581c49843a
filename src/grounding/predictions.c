#include "grounding/predictions.h"

#include "core/memory.h"
#include "logic/labels.h"

void ns_readout_free(ns_readout *readout)
{
    free(readout->log_q);
    free(readout->votes);
    *readout = (ns_readout){0};
}

const float *ns_instance_beliefs(const ns_readout *readout, const ns_vocabulary *vocabulary,
                                 const ns_split *split, int64_t instance)
{
    int64_t row = readout->per_instance ? instance : split->picture_of[instance];
    return readout->log_q + row * ns_first_value(vocabulary, vocabulary->concepts);
}

/* An absent object has the one value 0, whose weight is then 1. */
void ns_example_beliefs(const ns_readout *readout, const ns_vocabulary *vocabulary,
                        const ns_split *split, int64_t example, float *beliefs)
{
    int values = ns_first_value(vocabulary, vocabulary->concepts);
    size_t bytes = (size_t)values * sizeof *beliefs;
    for (int object = 0; object < vocabulary->objects; object++, beliefs += values) {
        int64_t instance = example * vocabulary->objects + object;
        if (split->picture_of[instance] == NS_PADDING)
            memset(beliefs, 0, bytes);
        else
            memcpy(beliefs, ns_instance_beliefs(readout, vocabulary, split, instance), bytes);
    }
}

bool ns_assignment_label(const ns_knowledge *knowledge, const int32_t *assignment, int32_t *label)
{
    const ns_diagram *d = &knowledge->diagram;
    float *certain = NS_NEW(float, d->width);
    for (int slot = 0; slot < d->slots; slot++) {
        for (int at = d->slot_first[slot]; at < d->slot_first[slot + 1]; at++)
            certain[at] = at == d->slot_first[slot] + assignment[slot] ? 0 : -INFINITY;
    }
    bool found = ns_label_predict(knowledge, certain, label);
    free(certain);
    return found;
}

bool ns_readout_label(const ns_readout *readout, const ns_knowledge *knowledge, int64_t example,
                      const float *beliefs, int32_t *label)
{
    if (!readout->votes)
        return ns_label_predict(knowledge, beliefs, label);
    return ns_assignment_label(knowledge, readout->votes + example * knowledge->diagram.slots,
                               label);
}
