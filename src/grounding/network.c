#include "grounding/network.h"

#include "tensor/trace.h"

static void add_parameters(ns_trace *trace, const ns_params *params)
{
    for (int i = 0; i < params->count; i++) {
        const ns_param *param = &params->list[i];
        ns_trace_add_parameter(trace, &param->tensor, param->name, param->fixed);
    }
}

static ns_tensor *blank_input(ns_tape *tape, const ns_image_set *like)
{
    ns_tensor *x =
        ns_tape_tensor(tape, (ns_shape){4, {1, like->height, like->width, like->channels}}, false);
    tape->backend->fill(tape->backend, x->data, 0, ns_bytes(x));
    NS_TRACE(tape, x, .name = "input");
    return x;
}

/* As in ns_classify, the object stands in for the others of a joined image. */
static ns_tensor **lone_log_probs(const ns_concept_predictor *predictor, ns_tape *tape)
{
    const ns_classifier *classifier = &predictor->classifier;
    ns_tensor *x = blank_input(tape, &predictor->shape);
    if (classifier->extracted)
        x = ns_backbone_features(&predictor->frozen_backbone.backbone, tape, x);
    ns_classifier_output output = {.pixels = x};
    for (int object = 1; object < classifier->joined; object++)
        output.pixels = ns_join_rows(tape, output.pixels, x);
    ns_classifier_forward(classifier, tape, &output);
    return ns_log_probs_by_concept(tape, &predictor->knowledge.vocabulary,
                                   classifier->joined > 1 ? ns_slice_rows(tape, output.logits, 0, 1)
                                                          : output.logits);
}

ns_status ns_write_network(ns_json *json, FILE *arrays, const ns_concept_predictor *predictor,
                           ns_backend *backend, ns_error *err)
{
    const ns_vocabulary *vocabulary = &predictor->knowledge.vocabulary;
    const ns_method *method = predictor->settings.method;
    if (method->refine && vocabulary->objects - vocabulary->optional_objects <= 1)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: one object is a whole example here, and %s predicts an example by "
                       "counting samples, so no network gives its probabilities",
                       predictor->folder, method->name);
    ns_trace trace = {json, .arrays = arrays};
    add_parameters(&trace, &predictor->frozen_backbone.params);
    add_parameters(&trace, &predictor->classifier.net.params);
    ns_tape tape = ns_tape_new(backend, NULL, NULL);
    ns_tape_restart(&tape, NS_TAPE_INFER);
    tape.trace = &trace;
    ns_json_array(json, "nodes");
    ns_tensor **log_q = lone_log_probs(predictor, &tape);
    ns_json_end_array(json);
    ns_json_object(json, "outputs");
    for (int c = 0; c < vocabulary->concepts; c++)
        ns_json_int(json, vocabulary->names[c], log_q[c]->node);
    ns_json_end_object(json);
    ns_tape_free(&tape);
    ns_trace_free(&trace);
    if (trace.gap)
        return ns_fail(err, NS_FAILED, "%s: its network has an op without NS_TRACE before a %s",
                       predictor->folder, trace.gap);
    return NS_OK;
}
