/* Gaussian mixtures with full covariances in a few dimensions, fitted by EM. */
#ifndef NS_CLUSTER_GMM_H
#define NS_CLUSTER_GMM_H

#include "comm/comm.h"

#define NS_GMM_DIMS 16

typedef struct {
    double weight;
    double mean[NS_GMM_DIMS];
    double whiten[NS_GMM_DIMS][NS_GMM_DIMS]; /* L⁻¹, where L Lᵀ is the covariance */
    double log_scale;                        /* ln weight − ln det L − (dims / 2) ln 2π */
} ns_gaussian;

typedef struct {
    int components, dims;
    ns_gaussian *gaussians; /* the caller frees them */
    double log_likelihood;  /* the mean over the points fitted */
} ns_gmm;

/* Collective; ranks and threads share the k-means++ restarts, and all get the likeliest result. */
ns_gmm ns_gmm_fit(const ns_context *context, const float *x, int64_t points, int dims,
                  int components, int restarts, uint64_t key);

/* Fills responsibilities[components] for one point, and returns its log-density. */
double ns_gmm_assign(const ns_gmm *mixture, const float *point, double *responsibilities);

#endif
