/* The loss of Efficient Generative Proxies (EGP), from "Towards Overcoming Reasoning Shortcuts in
 * Neurosymbolic Learning via Efficient Generative Proxies". Equation numbers are that paper's.
 *
 * An example has instances x = (x_1 … x_n), hidden symbols z and a label y. The classifier is
 * q_θ(z_i | x_i). Training maximises the evidence lower bound
 *
 *     ln Σ_z q_θ(z | x) p(y | z)  +  E_q ln p(x | z)  −  KL[q_θ(z | x, y) ‖ p(z)]            (5)
 *          weak supervision         reconstruction       dropped: the paper takes it as constant
 *
 * EGP reconstructs no pixels. A frozen proxy (proxy.h) says only how likely two instances are,
 * given whether they share a symbol, c_ij = [z_i = z_j]:
 *
 *     E_q ln p(x | z) ≈ Σ_{i≠j} E_{q_θ(z_i | x_i) q_θ(z_j | x_j)} ln p(x_i, x_j | c_ij)        (6)
 *
 * With K concepts each has its own proxy and c_ij^k, and their sums (6) add up: equation (7).
 * EGP-Direct takes minus (6) as its loss. EGP-PM (posterior matching) takes instead
 *
 *     BCE(q_θ(c_ij | x_i, x_j), p_GMM(c_ij | x_i, x_j))                                     (13)
 *
 * EGP-Sampling has no loss. It weights the method's samples of z by p(x_i, x_j | c_ij)^γ, over the
 * pairs within an example (Section 3.4, Appendix B.2).
 *
 *     (5), as a whole    step_loss in trainer.c
 *     (5), first term    ns_semantic_loss, which is (1); or the method's estimate of it
 *     (6) and (13)       ns_egp_loss_forward; kernels/grounding/egp.h has their closed forms
 *     (7)                one ns_egp_loss for each concept, added up in step_loss
 *     EGP-Sampling       ns_egp_affinities
 *
 * As in the paper, i and j run over the instances of a batch. Where it sums over the pairs, we take
 * their mean times a weight λ (egp.weight), and drop what is constant in θ. */
#ifndef NS_GROUNDING_EGP_EGP_LOSS_H
#define NS_GROUNDING_EGP_EGP_LOSS_H

#include "grounding/egp/proxy.h"
#include "logic/vocabulary.h"

/* For one concept. Each rank records [q, r] of its instances, one all-gather brings it everyone's,
 * and it runs its own rows against all of them. Nothing is sent back. */
typedef struct {
    ns_comm *comm; /* over device memory; a single rank's keeps the pairs local */
    ns_egp_form form;
    int symbols, clusters;
    float prior_logit;             /* logit(S) */
    const float *responsibilities; /* device, [all images][clusters]: r */
    float *records; /* device, [ranks][micro_steps][instances] records; made on first use */
    ns_arena memory;
} ns_egp_loss;

/* logit(S), where S = Σ_m π_m² is the proxy's prior p(c_ij = 1). */
float ns_egp_prior_logit(const ns_proxy *proxy);

ns_egp_loss ns_egp_loss_new(ns_backend *backend, ns_comm *comm, ns_egp_form form,
                            const ns_proxy *proxy, int symbols);
void ns_egp_loss_free(ns_egp_loss *egp);

/* Sets the step's egp_scale to λ / (B (B − 1)), for the B instances that are paired. */
void ns_egp_loss_plan(const ns_egp_loss *egp, double weight, int64_t own_images,
                      ns_step_plan *plan);

/* log_q[instances][symbols] and images[instances] belong to this micro-batch. With several
 * micro-batches, all must be recorded before the first loss. */
void ns_egp_loss_record(ns_egp_loss *egp, ns_tape *tape, const ns_batch *batch,
                        const ns_tensor *log_q, const int32_t *images);

/* Adds this micro-batch's rows i of the loss to the tape. Collective in the first micro-batch. */
void ns_egp_loss_forward(ns_egp_loss *egp, ns_tape *tape, const ns_batch *batch, ns_tensor *log_q);

/* For EGP-Sampling, from losses[concepts] and images[rows][objects]. The weight γ is the
 * step's egp_scale, and no pair of objects gains or loses more than `limit` in a concept. */
ns_affinities ns_egp_affinities(const ns_egp_loss *losses, const ns_vocabulary *vocabulary,
                                ns_tape *tape, const int32_t *images, int rows, float limit);

#endif
