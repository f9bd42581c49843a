/* What a grounding model makes of new images. */
#include "cli/predict.h"
#include "cli/workspace.h"
#include "core/log.h"
#include "core/memory.h"
#include "data/levels.h"
#include "grounding/output/predictions.h"

static void write_csv(FILE *out, const void *prediction, bool first)
{
    ns_write_prediction_csv(out, prediction, first);
}

static void write_json(FILE *out, const void *prediction, bool first NS_UNUSED)
{
    ns_write_prediction_json(out, prediction);
}

static const ns_result_format formats[] = {{"csv", "predictions.csv", "_confidence,", write_csv},
                                           {"json", "predictions.jsonl", NS_JSON_MARK, write_json}};
static const ns_result_kinds kinds = {formats, NS_COUNT(formats), "example", "csv or json",
                                      "predictions.csv and predictions.jsonl"};

/* The confidences do not show a wrong naming. */
static void warn_of_verdict(const char *verdict)
{
    if (!*verdict)
        ns_log("warning: this model was saved without a verdict, so its concepts may be wrong "
               "however confident they are; nesy audit judges it");
    else if (strcmp(verdict, "identified") != 0)
        ns_log("warning: this run's naming is %.20s, so its concepts may be wrong however "
               "confident they are; see nesy audit",
               verdict);
}

static ns_status predict_chunks(const ns_concept_predictor *predictor, const ns_context *context,
                                ns_inputs *inputs, bool distributions, ns_outputs *outputs,
                                ns_error *err)
{
    ns_input_chunk chunk;
    ns_status status = ns_inputs_next(inputs, &chunk, err);
    while (status == NS_OK && chunk.examples > 0) {
        ns_predictions predictions = ns_predict_chunk(predictor, context, &chunk);
        for (int64_t example = 0; status == NS_OK && example < chunk.examples; example++) {
            ns_prediction prediction = ns_predict_example(predictor, &chunk, &predictions, example);
            prediction.distributions = distributions;
            status = ns_outputs_write(outputs, &prediction, err);
            free(prediction.label);
        }
        ns_predictions_free(&predictions);
        if (status == NS_OK)
            status = ns_inputs_next(inputs, &chunk, err);
    }
    return status;
}

static ns_status predict(ns_workspace *w, ns_concept_predictor *predictor, ns_inputs **inputs,
                         ns_outputs *outputs, ns_error *err)
{
    const ns_invocation *call = w->call;
    if (call->flags[NS_FLAG_TOP] || call->flags[NS_FLAG_THRESHOLD] || call->flags[NS_FLAG_FEATURES])
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: is a grounding run; --top, --threshold and --features are NeuroRule's",
                       call->operand);
    NS_TRY(ns_outputs_choose(outputs, &kinds, call, err));
    NS_TRY(ns_context_open(&w->context, w->config, call->world, err));
    NS_TRY(ns_concept_predictor_open(predictor, call->operand, w->config, w->context.backend, err));
    NS_TRY(ns_check_levels(w->config, err));
    ns_input_settings settings = {predictor->shape, ns_levels_of_config(w->config),
                                  ns_config_bool(w->config, "data.skip_bad_pictures"),
                                  w->context.backend->threads};
    NS_TRY(ns_inputs_open(inputs, call->operands + 1, call->operand_count - 1,
                          &predictor->knowledge, &settings, err));
    NS_TRY(ns_outputs_open(outputs, err));
    warn_of_verdict(predictor->verdict.text);
    return predict_chunks(predictor, &w->context, *inputs, call->flags[NS_FLAG_PROBABILITIES],
                          outputs, err);
}

ns_status ns_predict_concepts(ns_workspace *workspace, ns_outputs *outputs, ns_error *err)
{
    ns_concept_predictor predictor = {0};
    ns_inputs *inputs = NULL;
    ns_status status = predict(workspace, &predictor, &inputs, outputs, err);
    ns_inputs_free(inputs);
    ns_concept_predictor_close(&predictor);
    return status;
}
