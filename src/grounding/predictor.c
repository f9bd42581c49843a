#include "grounding/predictor.h"

#include <float.h>

#include "core/memory.h"
#include "grounding/input_shape.h"
#include "grounding/methods/list.h"
#include "grounding/model_file.h"
#include "logic/inference.h"
#include "logic/labels.h"

ns_status ns_concept_predictor_open(ns_concept_predictor *predictor, const char *folder,
                                    const ns_config *config, ns_backend *backend, ns_error *err)
{
    *predictor =
        (ns_concept_predictor){ns_grounding_settings_from(config, ns_chosen_method(config)),
                               .folder = ns_format("%s", folder)};
    ns_grounding_settings *settings = &predictor->settings;
    if (*settings->model.pretrained)
        settings->model.pretrained = predictor->folder;
    NS_TRY(ns_knowledge_from_config(&predictor->knowledge, config, err));
    NS_TRY(ns_input_shape_read(&predictor->shape, folder, &settings->data, err));
    NS_TRY(ns_classifier_declare(&predictor->classifier, settings, &predictor->shape,
                                 &predictor->knowledge, err));
    ns_safetensors *file;
    NS_TRY(ns_model_open(&file, folder, err));
    snprintf(predictor->verdict.text, sizeof predictor->verdict.text, "%s", ns_model_verdict(file));
    ns_status status =
        ns_classifier_load(&predictor->classifier, &predictor->frozen_backbone, backend, file, err);
    ns_safetensors_close(file);
    return status;
}

void ns_concept_predictor_close(ns_concept_predictor *predictor)
{
    ns_frozen_backbone_close(&predictor->frozen_backbone);
    ns_net_free(&predictor->classifier.net);
    ns_knowledge_free(&predictor->knowledge);
    ns_grounding_settings_free(&predictor->settings);
    free(predictor->folder);
}

static ns_split as_split(const ns_input_chunk *chunk)
{
    return (ns_split){chunk->examples, chunk->image_of, .images = chunk->images};
}

/* A lone picture has no position. */
static void keep_allowed_values(const ns_knowledge *knowledge, const ns_input_chunk *chunk,
                                ns_predictions *predictions)
{
    const ns_vocabulary *vocabulary = &knowledge->vocabulary;
    const ns_variables *v = &knowledge->reasoner.variables;
    ns_split split = as_split(chunk);
    for (int64_t example = 0; example < chunk->examples; example++) {
        float *log_q = (float *)ns_instance_log_probs(predictions, vocabulary, &split,
                                                      example * vocabulary->objects);
        int objects = chunk->objects[example];
        for (int slot = 0; objects > 1 && slot < objects * vocabulary->concepts; slot++) {
            double sum = DBL_MIN;
            bool limited = false;
            for (int at = v->first[slot]; at < v->first[slot + 1]; at++) {
                limited |= v->log_priors[at] != 0;
                sum += exp((double)log_q[at] + v->log_priors[at]);
            }
            for (int at = v->first[slot]; limited && at < v->first[slot + 1]; at++)
                log_q[at] += v->log_priors[at] - (float)log(sum);
        }
    }
}

ns_predictions ns_predict_chunk(const ns_concept_predictor *predictor, const ns_context *context,
                                const ns_input_chunk *chunk)
{
    ns_split split = as_split(chunk);
    if (predictor->classifier.extracted)
        split.features = ns_extract_features(&predictor->frozen_backbone, context, &split.images);
    ns_predictions predictions = ns_classify(&predictor->classifier, context, &split);
    ns_image_set_free(&split.features);
    keep_allowed_values(&predictor->knowledge, chunk, &predictions);
    return predictions;
}

ns_prediction ns_predict_example(const ns_concept_predictor *predictor, const ns_input_chunk *chunk,
                                 const ns_predictions *predictions, int64_t example)
{
    const ns_knowledge *knowledge = &predictor->knowledge;
    const ns_vocabulary *vocabulary = &knowledge->vocabulary;
    const ns_diagram *d = &knowledge->diagram;
    ns_split split = as_split(chunk);
    int64_t first = example * vocabulary->objects;
    ns_prediction prediction = {vocabulary,
                                chunk->ids[example],
                                chunk->objects[example],
                                chunk->origins + chunk->image_of[first],
                                ns_instance_log_probs(predictions, vocabulary, &split, first),
                                predictor->shape.features,
                                .probability = NAN,
                                predictor->verdict.text,
                                .is_estimate = !knowledge->is_exact,
                                .has_rows = chunk->has_rows};
    if (prediction.objects < vocabulary->objects - vocabulary->optional_objects)
        return prediction;
    float *log_probs = NS_NEW(float, d->width);
    int32_t *label = NS_NEW(int32_t, d->label_size);
    ns_example_log_probs(predictions, vocabulary, &split, example, log_probs);
    ns_label_blank(knowledge, prediction.objects, label);
    if (ns_predicted_label(predictions, knowledge, example, log_probs, label)) {
        prediction.label = ns_label_text(knowledge, label, 0);
        prediction.probability =
            fmin(1, exp((double)ns_host_log_prob(d, &knowledge->reasoner, log_probs, label, 0)));
    }
    free(label);
    free(log_probs);
    return prediction;
}
