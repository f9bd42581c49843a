/* Supervision by the few concept labels that the user hands over. */
#ifndef NS_GROUNDING_CONCEPT_SUPERVISION_H
#define NS_GROUNDING_CONCEPT_SUPERVISION_H

#include "grounding/classifier.h"
#include "tensor/feed.h"
#include "train/loop.h"

typedef struct {
    const ns_vocabulary *vocabulary;
    int64_t count;         /* labelled images; 0 turns the loss off */
    ns_feed feed;          /* example i is the i-th of them */
    const int32_t *values; /* device, [count][values of all concepts]: 1 at a label, else 0 */
    float weight;
} ns_concept_supervision;

/* `feed` is that of the split. */
ns_concept_supervision ns_concept_supervision_new(const ns_split *train,
                                                  const ns_vocabulary *vocabulary,
                                                  const ns_feed *feed, float weight,
                                                  ns_arena *host_memory, ns_arena *device_memory);

/* The cross-entropy of the next 16 labelled images, or of all if they are fewer. The ranks share
 * them. Call it once a step. What the tape draws afterwards is not affected. */
void ns_concept_supervision_loss(const ns_concept_supervision *supervision,
                                 const ns_classifier *classifier, const ns_comm *host,
                                 ns_tape *tape, int64_t step);

#endif
