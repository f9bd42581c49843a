#include "grounding/methods/stability.h"

#define ACCURATE_ENOUGH 0.9

void ns_stability_open(ns_stability *s, const ns_vocabulary *vocabulary, const ns_split *validation,
                       ns_checkpoint *checkpoint, ns_arena *host_memory)
{
    int64_t count = validation->examples * vocabulary->objects * vocabulary->concepts;
    *s = (ns_stability){vocabulary, validation,
                        .predicted = ns_arena_take(host_memory, (size_t)count * sizeof(int32_t))};
    for (int64_t at = 0; at < count; at++)
        s->predicted[at] = NS_UNKNOWN;
    for (int age = 0; age < NS_STABILITY_WINDOW; age++)
        s->history.changes[age] = 1;
    ns_checkpoint_track(checkpoint, "stability", "predicted", NS_ON_HOST, NS_I32, count,
                        s->predicted);
    ns_checkpoint_track(checkpoint, "stability", "history", NS_ON_HOST, NS_F64,
                        sizeof s->history / sizeof(double), &s->history);
}

static bool update_object(ns_stability *s, const ns_predictions *predictions, int64_t instance)
{
    const ns_vocabulary *vocabulary = s->vocabulary;
    const float *log_q = ns_instance_log_probs(predictions, vocabulary, s->validation, instance);
    int32_t *predicted = s->predicted + instance * vocabulary->concepts;
    bool changed = false;
    for (int c = 0; c < vocabulary->concepts; log_q += vocabulary->sizes[c++]) {
        int32_t value = ns_argmax(log_q, vocabulary->sizes[c]);
        changed |= value != predicted[c];
        predicted[c] = value;
    }
    return changed;
}

void ns_stability_observe(ns_stability *s, const ns_predictions *predictions)
{
    int objects = s->vocabulary->objects;
    int64_t changes = 0;
    for (int64_t example = 0; example < s->validation->examples; example++) {
        bool changed = false;
        for (int64_t at = example * objects; at < (example + 1) * objects; at++)
            changed |=
                s->validation->image_of[at] != NS_PADDING && update_object(s, predictions, at);
        changes += changed;
    }
    for (int age = NS_STABILITY_WINDOW - 1; age > 0; age--)
        s->history.changes[age] = s->history.changes[age - 1];
    s->history.changes[0] = (double)changes / (double)s->validation->examples;
}

bool ns_stability_prefers(ns_stability *s, ns_validation now, const ns_validation *kept)
{
    double change = 0;
    for (int age = 0; age < NS_STABILITY_WINDOW; age++)
        change += s->history.changes[age] / NS_STABILITY_WINDOW;
    s->history.best_accuracy = fmax(s->history.best_accuracy, now.accuracy);
    double least = ACCURATE_ENOUGH * s->history.best_accuracy;
    /* The margin keeps the order of a sum from breaking a tie. */
    bool better = !kept || (now.accuracy >= least &&
                            (kept->accuracy < least || change < s->history.kept_change - 1e-12));
    if (better)
        s->history.kept_change = change;
    return better;
}
