/* A grounding that the search has found, judged on examples that its classifier did not see. */
#ifndef NS_GROUNDING_SEARCH_CANDIDATE_H
#define NS_GROUNDING_SEARCH_CANDIDATE_H

#include "grounding/search/sample.h"

typedef struct {
    float *by_example;  /* [examples] the held-out information (information.h) */
    double information; /* its mean */
    double unused;      /* what it loses for values that it hardly uses */
    double score;       /* the information less that, plus the fit to any concept labels */
    int16_t *reading;   /* [rows][concepts] the likeliest values, without the example's label */
    float *probes;      /* [NS_FOLDS][inputs][values]: each fold's classifier; may be NULL */
} ns_candidate;

/* Collective. Fits mixtures from readings[NS_MIXTURES][rows][concepts], and fills
 * candidates[NS_MIXTURES]. */
void ns_fit_candidates(const ns_search_sample *sample, const int16_t *readings, int iterations,
                       ns_candidate *candidates);

/* Collective. Judges a reading[rows][concepts] that has seen the labels, through its probes. */
ns_candidate ns_probe_reading(const ns_search_sample *sample, const int16_t *reading);

/* Collective. Judges a reading[rows][concepts] that no label has shaped, and that may come from
 * better features than the sample's. So it needs no probes. */
ns_candidate ns_judge_reading(const ns_search_sample *sample, const int16_t *reading);

/* Accepts a zeroed one. */
void ns_candidate_free(ns_candidate *candidate);

/* The best of many mixtures has been lucky, so a clear lead is more than two. */
#define NS_CLEAR_LEAD 3.0

/* By how many standard errors of the difference a scores higher than b. */
double ns_candidate_lead(const ns_search_sample *sample, const ns_candidate *a,
                         const ns_candidate *b);

/* The least share of rows, over the concepts, that two readings give one value; if `renamed`, under
 * the best one-to-one renaming. */
double ns_reading_agreement(const ns_search_sample *sample, const int16_t *a, const int16_t *b,
                            bool renamed);

/* Of the values' shares, in nats, as a mean over the concepts. */
double ns_reading_entropy(const ns_search_sample *sample, const int16_t *reading);

/* A cautious estimate of the share of slots that it reads in keeping with the labels: the share of
 * labels that hold, above what shuffled images reach, to the power 1 / slots. */
double ns_reading_reliability(const ns_search_sample *sample, const int16_t *reading);

#endif
