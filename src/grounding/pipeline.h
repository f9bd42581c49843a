/* A grounding run from end to end: search or proxy, naming, classifier, verdict, scores. */
#ifndef NS_GROUNDING_PIPELINE_H
#define NS_GROUNDING_PIPELINE_H

#include "grounding/egp/naming/naming.h"
#include "grounding/eval/mislabelled.h"
#include "grounding/eval/score.h"
#include "grounding/eval/trace.h"
#include "grounding/search/choice.h"
#include "grounding/verdict/verdict.h"

typedef struct {
    bool trained; /* otherwise it holds scores alone */
    ns_job_result training;
    int proxy_count;   /* one a concept; 0 if none was needed */
    ns_proxy *proxies; /* of the binding that the labels chose */
    ns_fitted_proxies fitted;
    bool searched; /* the proxies are the search's choice, and not the paper's */
    ns_choice choice;
    ns_cluster_score *clusters;
    ns_agreement agreement; /* with those proxies */
    ns_trace trace;         /* its rows are NULL without egp.trace */
    ns_naming naming;       /* it has no maps without egp.align */
    ns_observations observations;
    ns_verdict verdict;
    double label_noise; /* the rate that training ended with */
    ns_suspects suspects;
    ns_score scores[NS_SPLITS]; /* all but the training split's */
} ns_outcome;

typedef void ns_naming_listener(const ns_grounding_task *task, const ns_outcome *outcome);

/* Collective. Loads the task and checks all that a run will need. Free it on failure too. */
ns_status ns_grounding_prepare(ns_grounding_task *task, const ns_config *config, ns_comm *host,
                               ns_error *err);

/* The same with NS_DATA_OUTLINE. */
ns_status ns_grounding_outline(ns_grounding_task *task, const ns_config *config, ns_comm *host,
                               ns_error *err);

/* Collective. Trains, judges the model, saves it into the run and scores it. `on_named` is called
 * before the classifier trains. Free the outcome on failure too. */
ns_status ns_grounding_train(ns_grounding_task *task, ns_run *run, ns_naming_listener *on_named,
                             ns_outcome *outcome, ns_error *err);

/* Collective. Scores a saved model. */
ns_status ns_grounding_evaluate(ns_grounding_task *task, const ns_context *context,
                                const char *folder, ns_outcome *outcome, ns_error *err);

/* Collective. Judges a saved model again, for an outcome without scores. Concept labels that it has
 * not learned measure it. Free the outcome on failure too. */
ns_status ns_grounding_judge(ns_grounding_task *task, const ns_context *context, const char *folder,
                             ns_outcome *outcome, ns_error *err);

void ns_outcome_free(ns_outcome *outcome);

#endif
