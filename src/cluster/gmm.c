#include "cluster/gmm.h"

#include "core/memory.h"

#define DIMS NS_GMM_DIMS
#define KMEANS_ROUNDS 10
#define MAX_EM_ROUNDS 100
#define EM_TOLERANCE 1e-4
#define VARIANCE_FLOOR 1e-6
#define FAR 1e100 /* the distance to no mean */

/* Weighted sums about the component's current mean, which keeps the covariance free of
 * cancellation. */
typedef struct {
    double weight, first[DIMS], second[DIMS][DIMS];
} moments;

static void add_moments(moments *sums, const ns_gaussian *gaussian, const float *point, int dims,
                        double weight)
{
    double gap[DIMS];
    sums->weight += weight;
    for (int i = 0; i < dims; i++) {
        gap[i] = point[i] - gaussian->mean[i];
        sums->first[i] += weight * gap[i];
        for (int j = 0; j <= i; j++)
            sums->second[i][j] += weight * gap[i] * gap[j];
    }
}

/* The M step. The Cholesky factor is inverted row by row as it is found. */
static void fit_gaussian(ns_gaussian *gaussian, const moments *sums, int dims, int64_t points)
{
    double weight = sums->weight + 1e-12, shift[DIMS], factor[DIMS][DIMS];
    gaussian->weight = weight / (double)points;
    gaussian->log_scale = log(gaussian->weight) - 0.5 * dims * log(2 * M_PI);
    for (int i = 0; i < dims; i++) {
        shift[i] = sums->first[i] / weight;
        gaussian->mean[i] += shift[i];
        for (int j = 0; j <= i; j++) {
            double rest = sums->second[i][j] / weight - shift[i] * shift[j];
            for (int k = 0; k < j; k++)
                rest -= factor[i][k] * factor[j][k];
            factor[i][j] = i == j ? sqrt(fmax(rest, 0) + VARIANCE_FLOOR) : rest / factor[j][j];
        }
        for (int j = 0; j <= i; j++) {
            double rest = i == j;
            for (int k = j; k < i; k++)
                rest -= factor[i][k] * gaussian->whiten[k][j];
            gaussian->whiten[i][j] = rest / factor[i][i];
        }
        gaussian->log_scale -= log(factor[i][i]);
    }
}

double ns_gmm_assign(const ns_gmm *mixture, const float *point, double *responsibilities)
{
    double top = -INFINITY, total = 0;
    for (int m = 0; m < mixture->components; m++) {
        const ns_gaussian *gaussian = &mixture->gaussians[m];
        double gap[DIMS], log_density = gaussian->log_scale;
        for (int i = 0; i < mixture->dims; i++) {
            double white = 0;
            gap[i] = point[i] - gaussian->mean[i];
            for (int j = 0; j <= i; j++)
                white += gaussian->whiten[i][j] * gap[j];
            log_density -= 0.5 * white * white;
        }
        responsibilities[m] = log_density;
        top = NS_MAX(top, log_density);
    }
    for (int m = 0; m < mixture->components; m++) {
        double below_top = responsibilities[m] - top;
        total += responsibilities[m] = below_top < -30 ? 0 : exp(below_top);
    }
    for (int m = 0; m < mixture->components; m++)
        responsibilities[m] /= total;
    return top + log(total);
}

static double squared_distance(const float *point, const double *mean, int dims)
{
    double sum = 0;
    for (int i = 0; i < dims; i++)
        sum += (point[i] - mean[i]) * (point[i] - mean[i]);
    return sum;
}

/* Σ of the points' squared distances to their nearest mean, once `mean` joins those so far. */
static double spread_with(const double *mean, const float *x, int64_t points, int dims,
                          const double *distances, double *updated)
{
    double total = 0;
    for (int64_t point = 0; point < points; point++) {
        double distance = squared_distance(x + point * dims, mean, dims);
        distance = NS_MIN(distance, distances[point]);
        if (updated)
            updated[point] = distance;
        total += distance;
    }
    return total;
}

/* Greedy k-means++: each mean is the best of a few points, drawn in proportion to their squared
 * distance from the means so far. */
static void seed_means(ns_gmm *mixture, const float *x, int64_t points, ns_random *random)
{
    int dims = mixture->dims, tries = 2 + (int)log(mixture->components);
    double *distances = NS_NEW(double, points), total = (double)points * FAR;
    for (int64_t point = 0; point < points; point++)
        distances[point] = FAR;
    for (int m = 0; m < mixture->components; m++) {
        double *mean = mixture->gaussians[m].mean, least = INFINITY;
        for (int attempt = 0; attempt < (m == 0 ? 1 : tries); attempt++) {
            double left = total * ns_random_unit(random), candidate[DIMS] = {0};
            int64_t chosen = 0;
            for (; chosen < points - 1 && left >= distances[chosen]; chosen++)
                left -= distances[chosen];
            for (int i = 0; i < dims; i++)
                candidate[i] = x[chosen * dims + i];
            double spread = spread_with(candidate, x, points, dims, distances, NULL);
            if (spread < least) {
                least = spread;
                memcpy(mean, candidate, sizeof candidate);
            }
        }
        total = spread_with(mean, x, points, dims, distances, distances);
    }
    free(distances);
}

static void assign_to_nearest(const ns_gmm *mixture, const float *point, double *responsibilities)
{
    int nearest = 0;
    for (int m = 0; m < mixture->components; m++) {
        responsibilities[m] = squared_distance(point, mixture->gaussians[m].mean, mixture->dims);
        nearest = responsibilities[m] < responsibilities[nearest] ? m : nearest;
    }
    for (int m = 0; m < mixture->components; m++)
        responsibilities[m] = m == nearest;
}

/* One round of k-means or EM. Returns the mean log-likelihood before an EM round. */
static double em_round(ns_gmm *mixture, const float *x, int64_t points, bool hard)
{
    moments *sums = NS_NEW(moments, mixture->components);
    double *responsibilities = NS_NEW(double, mixture->components), total = 0;
    for (const float *point = x; point < x + points * mixture->dims; point += mixture->dims) {
        if (hard)
            assign_to_nearest(mixture, point, responsibilities);
        else
            total += ns_gmm_assign(mixture, point, responsibilities);
        for (int m = 0; m < mixture->components; m++) {
            if (responsibilities[m] > 0)
                add_moments(&sums[m], &mixture->gaussians[m], point, mixture->dims,
                            responsibilities[m]);
        }
    }
    for (int m = 0; m < mixture->components; m++)
        fit_gaussian(&mixture->gaussians[m], &sums[m], mixture->dims, points);
    free(sums);
    free(responsibilities);
    return total / (double)points;
}

static double fit_once(ns_gmm mixture, const float *x, int64_t points, uint64_t key)
{
    seed_means(&mixture, x, points, &(ns_random){key, 0});
    for (int round = 0; round < KMEANS_ROUNDS; round++)
        em_round(&mixture, x, points, true);
    double likelihood = -INFINITY, gain = INFINITY;
    for (int round = 0; round < MAX_EM_ROUNDS && gain > EM_TOLERANCE; round++) {
        double previous = likelihood;
        likelihood = em_round(&mixture, x, points, false);
        gain = likelihood - previous;
    }
    return likelihood;
}

ns_gmm ns_gmm_fit(const ns_context *context, const float *x, int64_t points, int dims,
                  int components, int restarts, uint64_t key)
{
    ns_gaussian *all = NS_NEW(ns_gaussian, (int64_t)restarts * components);
    double *likelihoods = NS_NEW(double, restarts);
    ns_share share = ns_comm_share(context->host, restarts);
#pragma omp parallel for schedule(dynamic) num_threads(context->backend->threads)
    for (int64_t restart = share.begin; restart < share.begin + share.count; restart++) {
        ns_gmm attempt = {components, dims, .gaussians = all + restart * components};
        likelihoods[restart] = fit_once(attempt, x, points, ns_subkey(key, (uint64_t)restart));
    }
    ns_comm_gather_shares(context->host, all, restarts, (size_t)components * sizeof *all);
    ns_comm_gather_shares(context->host, likelihoods, restarts, sizeof *likelihoods);
    int64_t best = 0;
    for (int restart = 1; restart < restarts; restart++)
        best = likelihoods[restart] > likelihoods[best] ? restart : best;
    ns_gmm mixture = {components, dims,
                      ns_duplicate(all + best * components, components, sizeof *all),
                      likelihoods[best]};
    free(all);
    free(likelihoods);
    return mixture;
}
