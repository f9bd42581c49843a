#include "grounding/predictor.h"

#include "core/memory.h"
#include "grounding/input_shape.h"
#include "grounding/model_file.h"
#include "logic/labels.h"

ns_status ns_concept_reader_open(ns_concept_reader *reader, const char *folder,
                                 const ns_config *config, ns_backend *backend, ns_error *err)
{
    *reader = (ns_concept_reader){0};
    NS_TRY(ns_knowledge_from_config(&reader->knowledge, config, err));
    NS_TRY(ns_picture_shape_read(&reader->shape, folder, config, err));
    NS_TRY(ns_classifier_declare_from(&reader->classifier, config, folder, &reader->shape,
                                      &reader->knowledge, err));
    ns_safetensors *file;
    NS_TRY(ns_model_open(&file, folder, err));
    snprintf(reader->verdict.text, sizeof reader->verdict.text, "%s", ns_model_verdict(file));
    ns_status status =
        ns_classifier_load(&reader->classifier, &reader->extractor, backend, file, err);
    ns_safetensors_close(file);
    return status;
}

void ns_concept_reader_close(ns_concept_reader *reader)
{
    ns_extractor_close(&reader->extractor);
    ns_net_free(&reader->classifier.net);
    ns_knowledge_free(&reader->knowledge);
}

static ns_split as_split(const ns_input_chunk *chunk)
{
    return (ns_split){chunk->examples, chunk->picture_of, .pictures = chunk->pictures};
}

ns_readout ns_read_chunk(const ns_concept_reader *reader, const ns_context *context,
                         const ns_input_chunk *chunk)
{
    ns_split split = as_split(chunk);
    if (reader->classifier.extracted)
        split.features = ns_extract(&reader->extractor, context, &split.pictures);
    ns_readout readout = ns_classify(&reader->classifier, context, &split);
    ns_pictures_free(&split.features);
    return readout;
}

ns_prediction ns_predict_example(const ns_concept_reader *reader, const ns_input_chunk *chunk,
                                 const ns_readout *readout, int64_t example)
{
    const ns_knowledge *knowledge = &reader->knowledge;
    const ns_vocabulary *vocabulary = &knowledge->vocabulary;
    const ns_diagram *d = &knowledge->diagram;
    ns_split split = as_split(chunk);
    int64_t first = example * vocabulary->objects;
    ns_prediction prediction = {vocabulary,
                                chunk->ids[example],
                                chunk->objects[example],
                                chunk->origins + chunk->picture_of[first],
                                ns_instance_beliefs(readout, vocabulary, &split, first),
                                reader->shape.features,
                                .probability = NAN,
                                reader->verdict.text};
    if (prediction.objects < vocabulary->objects - vocabulary->optional_objects)
        return prediction;
    float *beliefs = NS_NEW(float, d->width + d->nodes);
    int32_t *label = NS_NEW(int32_t, d->label_size);
    ns_example_beliefs(readout, vocabulary, &split, example, beliefs);
    ns_label_blank(knowledge, prediction.objects, label);
    if (ns_readout_label(readout, knowledge, example, beliefs, label)) {
        prediction.label = ns_label_text(knowledge, label, 0);
        prediction.probability =
            fmin(1, exp((double)ns_diagram_log_mass(d, beliefs, label, beliefs + d->width)));
    }
    free(label);
    free(beliefs);
    return prediction;
}
