/* The EGP loss as a loss over the global batch (formulas in kernels/grounding/egp.h).
 *
 * Each rank deposits the records of its instances, one all-gather brings it everyone's, and it runs
 * its own rows against all of them. Nothing is sent back. */
#ifndef NS_GROUNDING_EGP_EGP_LOSS_H
#define NS_GROUNDING_EGP_EGP_LOSS_H

#include "grounding/egp/proxy.h"
#include "logic/vocabulary.h"

typedef struct {
    ns_comm *comm; /* over device memory; a single rank's keeps the term local */
    ns_egp_form mode;
    int symbols, clusters;
    float prior_logit;
    const float *responsibilities; /* device */
    float *records; /* device, [ranks][micro_steps][instances] records; made on first use */
    ns_arena memory;
} ns_egp_loss;

/* logit(S) */
float ns_egp_prior_logit(const ns_proxy *proxy);

ns_egp_loss ns_egp_loss_new(ns_backend *backend, ns_comm *comm, ns_egp_form mode,
                            const ns_proxy *proxy, int symbols);
void ns_egp_loss_free(ns_egp_loss *term);

/* Sets the step's egp_scale, so that the sum over ranks is weight times the mean over pairs. */
void ns_egp_loss_plan(const ns_egp_loss *term, double weight, int64_t own_images,
                      ns_step_plan *plan);

/* log_q[instances][symbols] and images[instances] belong to this micro-batch. With several
 * micro-batches, all must be recorded before the first loss. */
void ns_egp_loss_record(ns_egp_loss *term, ns_tape *tape, const ns_batch *batch,
                        const ns_tensor *log_q, const int32_t *images);

/* Collective in the first micro-batch. */
void ns_egp_loss_forward(ns_egp_loss *term, ns_tape *tape, const ns_batch *batch, ns_tensor *log_q);

/* For a sampler instead, from terms[concepts] and images[rows][objects]. The weight γ is the
 * step's egp_scale, and no pair of objects gains or loses more than `limit` in a concept. */
ns_affinities ns_egp_affinities(const ns_egp_loss *terms, const ns_vocabulary *vocabulary,
                                ns_tape *tape, const int32_t *images, int rows, float limit);

#endif
