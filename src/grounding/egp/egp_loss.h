/* The EGP pair term as a loss over the global batch (formulas in kernels/grounding/egp.h).
 *
 * Each rank deposits the records of its instances, one all-gather brings it everyone's, and it runs
 * its own rows against all of them. Nothing is sent back. */
#ifndef NS_GROUNDING_EGP_EGP_LOSS_H
#define NS_GROUNDING_EGP_EGP_LOSS_H

#include "comm/comm.h"
#include "grounding/egp/proxy.h"

typedef struct {
    ns_comm *comm; /* over device memory; a single rank's keeps the term local */
    ns_pair_mode mode;
    int symbols, clusters;
    float prior_logit;
    const float *responsibilities; /* device */
    float *records; /* device, [ranks][pieces][instances] records; made on first use */
    ns_arena memory;
} ns_pair_term;

/* logit(S) */
float ns_pair_prior_logit(const ns_proxy *proxy);

ns_pair_term ns_pair_term_new(ns_backend *backend, ns_comm *comm, ns_pair_mode mode,
                              const ns_proxy *proxy, int symbols);
void ns_pair_term_free(ns_pair_term *term);

/* Sets the step's pair_scale, so that the sum over ranks is weight times the mean over pairs. */
void ns_pair_term_plan(const ns_pair_term *term, double weight, int64_t own_pictures,
                       ns_step_plan *plan);

/* log_q[instances][symbols] and pictures[instances] belong to this micro-batch. With several
 * micro-batches, all must be deposited before the first loss. */
void ns_pair_term_deposit(ns_pair_term *term, ns_tape *tape, const ns_batch *batch,
                          const ns_tensor *log_q, const int32_t *pictures);

/* Collective in the first micro-batch. */
void ns_pair_term_loss(ns_pair_term *term, ns_tape *tape, const ns_batch *batch, ns_tensor *log_q);

/* For a sampler instead, from terms[concepts] and pictures[rows][objects]. The weight γ is the
 * step's pair_scale, and no pair of objects gains or loses more than `limit` in a concept. */
ns_affinities ns_pair_affinities(const ns_pair_term *terms, const ns_vocabulary *vocabulary,
                                 ns_tape *tape, const int32_t *pictures, int rows, float limit);

#endif
