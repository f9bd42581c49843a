/* Why a model gives a scene's triplets, as text, JSON and SVG (docs/explanations.md). */
#ifndef NS_NEURORULE_OUTPUT_REASONING_H
#define NS_NEURORULE_OUTPUT_REASONING_H

#include "core/text.h"
#include "neurorule/inference/explanation.h"

void ns_write_reasoning_text(FILE *out, const ns_reasoning *reasoning);
void ns_write_reasoning_json(FILE *out, const ns_reasoning *reasoning);
void ns_write_reasoning_svg(FILE *out, const ns_reasoning *reasoning);

/* The wording that text and SVG share. The caller frees what is not a short text. */

/* "wear(person#0, shirt#3)" */
char *ns_triplet_text(const ns_scene_graph *graph, const ns_ranked_triplet *triplet);

/* "probability 0.931, annotated" */
ns_short_text ns_standing_text(const ns_scene_graph *graph, const ns_ranked_triplet *triplet);

/* "weight 2.31 × body 0.412 × gain 0.87" */
ns_short_text ns_factors_text(const ns_reasoning *reasoning, const ns_explanation *explanation,
                              const ns_rule_firing *firing);

/* "perception: logit 2.3 × gain 0.91" */
ns_short_text ns_perception_text(const ns_reasoning *reasoning, const ns_explanation *explanation);

/* "11 other rules" */
ns_short_text ns_others_text(const ns_explanation *explanation);

#endif
