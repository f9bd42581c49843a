/* The phrases that an explanation's text and its drawing share. The caller frees what is a pointer.
 */
#ifndef NS_NEURORULE_OUTPUT_REASONING_WORDS_H
#define NS_NEURORULE_OUTPUT_REASONING_WORDS_H

#include "core/text.h"
#include "neurorule/inference/explanation.h"

/* "Image 17 (test)" */
char *ns_scene_title(const ns_scene_graph *graph);

/* "wear(person#0, shirt#3)" */
char *ns_triplet_text(const ns_scene_graph *graph, const ns_ranked_triplet *triplet);

/* "not wear(_, shirt#3): the strongest other is person#2, at 0.10" */
char *ns_ground_literal_text(const ns_scene_graph *graph, const ns_rule_firing *firing, int place);

/* "probability 0.931, annotated" */
ns_short_text ns_probability_text(const ns_scene_graph *graph, const ns_ranked_triplet *triplet);

/* "weight 2.31 × body 0.412 × gain 0.87" */
ns_short_text ns_factors_text(const ns_reasoning *reasoning, const ns_explanation *explanation,
                              const ns_rule_firing *firing);

/* "without it: probability 0.402, still predicted"; NULL if that is not known. */
char *ns_ablation_text(const ns_scene_graph *graph, const ns_explanation *explanation,
                       const ns_rule_firing *firing);

typedef struct {
    double value;
    ns_short_text text;
} ns_logit_term;

#define NS_SUMMED_TERMS 5

/* Lists the terms that follow the rules shown, and returns their count. */
int ns_summed_terms(const ns_reasoning *reasoning, const ns_explanation *explanation,
                    ns_logit_term terms[NS_SUMMED_TERMS]);

#endif
