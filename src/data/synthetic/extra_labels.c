/* An example's margin against a wrong permutation is how much likelier its label holds under the
 * true names than under that permutation, when with probability MISREAD one slot has a wrong value.
 * Each example chosen is the one that most lowers Σ exp(−SHARPNESS · margin so far) over the
 * permutations, so the one that is least refuted counts most. */
#include "data/synthetic/extra_labels.h"

#include <string.h>

#include "core/memory.h"
#include "data/synthetic/assignments.h"

#define MISREAD 0.5f
#define SHARPNESS 3.0f
#define MAX_CANDIDATES 10000

static int count_permutations(const ns_vocabulary *vocabulary)
{
    int count = 1;
    for (int c = 0; c < vocabulary->concepts; c++) {
        for (int factor = 2; factor <= vocabulary->sizes[c]; factor++)
            count *= factor;
    }
    return count;
}

/* Permutation `number` of each concept's values, one concept after another; 0 is the identity. */
static void unrank(const ns_vocabulary *vocabulary, int number, int32_t *map)
{
    for (int c = 0; c < vocabulary->concepts; map += vocabulary->sizes[c++]) {
        for (int value = 0; value < vocabulary->sizes[c]; number /= ++value) {
            int other = value - number % (value + 1);
            map[value] = map[other];
            map[other] = value;
        }
    }
}

/* The probability that the label holds. */
static float holding(const ns_knowledge *knowledge, int32_t *assignment, const int32_t *label)
{
    const ns_diagram *d = &knowledge->diagram;
    int mistakes = 0, harmless = 0;
    for (int slot = 0; slot < d->slots; slot++) {
        int32_t size = d->slot_first[slot + 1] - d->slot_first[slot], own = assignment[slot];
        for (int step = 1; step < size; step++, mistakes++) {
            assignment[slot] = (own + step) % size;
            harmless += ns_diagram_holds(d, assignment, label);
        }
        assignment[slot] = own;
    }
    return (1 - MISREAD) * (float)ns_diagram_holds(d, assignment, label) +
           MISREAD * (float)harmless / (float)mistakes;
}

/* factors[permutations] become exp(−SHARPNESS · margin), or 1 where the label refutes nothing. */
static void weigh(const ns_knowledge *knowledge, const int32_t *truth, const int32_t *label,
                  int permutations, float *factors)
{
    const ns_vocabulary *vocabulary = &knowledge->vocabulary;
    int32_t *map = NS_NEW(int32_t, ns_first_value(vocabulary, vocabulary->concepts));
    int32_t *read = NS_NEW(int32_t, knowledge->diagram.slots);
    float rightly = 0;
    for (int p = 0; p < permutations; p++) {
        unrank(vocabulary, p, map);
        for (int slot = 0; slot < knowledge->diagram.slots; slot++)
            read[slot] = map[ns_first_value(vocabulary, slot % vocabulary->concepts) + truth[slot]];
        if (p == 0)
            rightly = holding(knowledge, read, label);
        factors[p] = ns_diagram_holds(&knowledge->diagram, read, label)
                         ? 1
                         : expf(SHARPNESS * (holding(knowledge, read, label) - rightly));
    }
    free(read);
    free(map);
}

void ns_add_extra_labels(ns_split *split, const int32_t *truth, const ns_knowledge *knowledge,
                         int64_t count, bool at_random)
{
    int64_t slots = knowledge->diagram.slots, size = knowledge->diagram.label_size;
    bool needs_no_choosing = count >= split->examples || count > MAX_CANDIDATES / 10;
    if (at_random || needs_no_choosing) {
        for (int64_t e = 0; e < NS_MIN(count, split->examples); e++)
            ns_complete_label(knowledge, truth + e * slots, split->labels + e * size);
        return;
    }
    int permutations = count_permutations(&knowledge->vocabulary);
    int64_t candidates = NS_MIN(split->examples, MAX_CANDIDATES);
    int32_t *labels = ns_duplicate(split->labels, candidates * size, sizeof *labels);
    float *factors = NS_NEW(float, candidates *permutations);
    for (int64_t e = 0; e < candidates; e++) {
        ns_complete_label(knowledge, truth + e * slots, labels + e * size);
        weigh(knowledge, truth + e * slots, labels + e * size, permutations,
              factors + e * permutations);
    }
    double *doubts = NS_NEW(double, permutations);
    for (int p = 1; p < permutations; p++)
        doubts[p] = 1;
    bool *chosen = NS_NEW(bool, candidates);
    for (; count > 0; count--) {
        int64_t best = 0;
        double least = INFINITY;
        for (int64_t e = 0; e < candidates; e++) {
            double left = 0;
            for (int p = 1; p < permutations; p++)
                left += doubts[p] * factors[e * permutations + p];
            if (!chosen[e] && left < least) {
                least = left;
                best = e;
            }
        }
        chosen[best] = true;
        memcpy(split->labels + best * size, labels + best * size, (size_t)size * sizeof *labels);
        for (int p = 1; p < permutations; p++)
            doubts[p] *= factors[best * permutations + p];
    }
    free(chosen);
    free(doubts);
    free(factors);
    free(labels);
}
