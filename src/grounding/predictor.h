/* A finished run's classifier and knowledge, applied to new examples. Not collective. */
#ifndef NS_GROUNDING_PREDICTOR_H
#define NS_GROUNDING_PREDICTOR_H

#include "data/images/inputs.h"
#include "grounding/classifier.h"

typedef struct {
    ns_grounding_settings settings;
    char *folder; /* the run's, which stands for any model.pretrained */
    ns_knowledge knowledge;
    ns_image_set shape;
    ns_classifier classifier;
    ns_frozen_backbone frozen_backbone; /* if the classifier takes extracted features */
    ns_short_text verdict;              /* empty if the model has none */
} ns_concept_predictor;

/* Needs the run folder alone. The config must outlive the predictor, which must not move.
 * Close it on failure too. */
ns_status ns_concept_predictor_open(ns_concept_predictor *predictor, const char *folder,
                                    const ns_config *config, ns_backend *backend, ns_error *err);
void ns_concept_predictor_close(ns_concept_predictor *predictor);

typedef struct {
    const ns_vocabulary *vocabulary;
    const char *id;
    int objects;
    const ns_image_origin *origins; /* [objects] */
    const float *log_q;             /* [objects][values of all concepts] */
    bool features;
    char *label;        /* NULL if the objects make no whole example, or have no label; free it */
    double probability; /* of that label, over all assignments */
    const char *verdict;
    bool distributions; /* to be written with every value's probability */
    bool is_estimate;   /* `probability` is */
    bool has_rows;      /* as in its chunk */
} ns_prediction;

ns_predictions ns_predict_chunk(const ns_concept_predictor *predictor, const ns_context *context,
                                const ns_input_chunk *chunk);

ns_prediction ns_predict_example(const ns_concept_predictor *predictor, const ns_input_chunk *chunk,
                                 const ns_predictions *predictions, int64_t example);

#endif
