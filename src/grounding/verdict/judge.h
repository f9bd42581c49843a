/* Finds the verdict on a trained model, which is no part of the EGP paper. Nothing here is
 * collective, and nothing reads a true concept but the concept labels. */
#ifndef NS_GROUNDING_VERDICT_JUDGE_H
#define NS_GROUNDING_VERDICT_JUDGE_H

#include "grounding/verdict/verdict.h"

/* It borrows the observations, and `train` is the split that they are of. `budget` is
 * egp.naming_budget. Training withholds the concept labels of `withheld_share` of the images. */
ns_verdict ns_judge(const ns_observations *o, const ns_split *train, double withheld_share,
                    int64_t budget);

/* used[values]: the model reads it in more than a stray few training examples that it explains. */
bool *ns_values_in_use(const ns_observations *o);

#endif
