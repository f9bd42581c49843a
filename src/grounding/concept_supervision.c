#include "grounding/concept_supervision.h"

#include "core/memory.h"

#define IMAGES_PER_STEP 16

ns_concept_supervision ns_concept_supervision_new(const ns_split *train,
                                                  const ns_vocabulary *vocabulary,
                                                  const ns_feed *feed, float weight,
                                                  ns_arena *host_memory, ns_arena *device_memory)
{
    ns_concept_supervision supervision = {vocabulary, .weight = weight};
    if (!train->given || weight == 0)
        return supervision;
    int64_t concepts = vocabulary->concepts, width = ns_first_value(vocabulary, (int)concepts);
    int32_t *images = ns_arena_take(host_memory, (size_t)train->images.count * sizeof(int32_t));
    for (int32_t image = 0; image < train->images.count; image++) {
        bool labelled = false;
        for (int c = 0; c < concepts; c++)
            labelled |= train->given[image * concepts + c] != NS_UNKNOWN;
        if (labelled)
            images[supervision.count++] = image;
    }
    if (supervision.count == 0)
        return supervision;
    /* A file is often sorted by concept, and a step takes neighbours. */
    ns_shuffle(images, supervision.count, 0);
    int32_t *values = NS_NEW(int32_t, supervision.count * width);
    for (int64_t at = 0; at < supervision.count * concepts; at++) {
        int32_t value = train->given[images[at / concepts] * concepts + at % concepts];
        if (value != NS_UNKNOWN)
            values[at / concepts * width + ns_first_value(vocabulary, (int)(at % concepts)) +
                   value] = 1;
    }
    supervision.values =
        ns_device_copy(device_memory, values, (size_t)(supervision.count * width) * sizeof *values);
    free(values);
    supervision.feed = ns_feed_regrouped(*feed, images, supervision.count, 1, device_memory);
    return supervision;
}

void ns_concept_supervision_loss(const ns_concept_supervision *supervision,
                                 const ns_classifier *classifier, const ns_comm *host,
                                 ns_tape *tape, int64_t step)
{
    if (supervision->count == 0)
        return;
    int64_t taken = NS_MIN(supervision->count, IMAGES_PER_STEP);
    ns_share share = ns_comm_share(host, taken);
    int rows = (int)ns_ceil_div(taken, host->size);
    int32_t chosen[IMAGES_PER_STEP];
    for (int row = 0; row < rows; row++)
        chosen[row] = row < share.count
                          ? (int32_t)((step * taken + share.begin + row) % supervision->count)
                          : NS_PADDING;
    const int32_t *examples =
        ns_device_copy(&tape->device_memory, chosen, (size_t)rows * sizeof *chosen);
    const uint64_t *row_keys = tape->row_keys;
    uint64_t dropout_calls = tape->dropout_calls;
    ns_instances loaded = ns_feed_load(tape, &supervision->feed, examples, chosen, rows);
    ns_classifier_output output = {.pixels = loaded.pixels, .owners = loaded.owners};
    ns_classifier_forward(classifier, tape, &output);
    tape->row_keys = row_keys;
    tape->dropout_calls = dropout_calls;
    ns_tensor *log_q = ns_joined_log_probs(tape, supervision->vocabulary, output.logits);
    ns_marked_loss(tape, log_q, examples, supervision->values, supervision->weight / (float)taken);
}
