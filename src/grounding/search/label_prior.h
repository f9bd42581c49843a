/* P(z | y) of a grounding: which of a label's assignments occur, and how often.
 *
 *     P(z | y)    ∝ [z ⊨ y] Π_s θ_{y,s}(z_s)
 *     P(z | x, y) ∝ [z ⊨ y] Π_s q(z_s | x_s) θ_{y,s}(z_s) / π(z_s)
 *
 * A shortcut can fit the labels better than the truth does, but through assignments that the
 * grounding never uses. Under these weights they no longer pay. */
#ifndef NS_GROUNDING_SEARCH_LABEL_PRIOR_H
#define NS_GROUNDING_SEARCH_LABEL_PRIOR_H

#include "comm/comm.h"
#include "data/images/dataset.h"
#include "logic/knowledge.h"

/* Fills log_q[diagram.width] for an example, with 0 for an absent object. Must be thread-safe. */
typedef struct {
    void (*read)(const void *self, int64_t example, float *log_q);
    const void *self;
} ns_log_prob_source;

/* Collective. Fits θ by EM, given q and its means π[values of all concepts]. Returns ln θ / π as
 * [examples][diagram.width], at most 0, and all 0 for a rare label. The caller frees it. */
float *ns_fit_label_prior(const ns_context *context, const ns_knowledge *knowledge,
                          const ns_split *train, ns_log_prob_source q, const float *shares);

#endif
