#include <errno.h>

#include "api/photographs.h"
#include "api/predict_concepts.h"
#include "api/predict_graphs.h"
#include "api/scene_input.h"
#include "cli/outputs.h"
#include "core/memory.h"
#include "grounding/output/predictions.h"
#include "neurorule/output/graphs.h"

static void write_example_csv(FILE *out, const void *prediction, bool first)
{
    ns_write_prediction_csv(out, prediction, first);
}

static void write_example_json(FILE *out, const void *prediction, bool first NS_UNUSED)
{
    ns_write_prediction_json(out, prediction);
}

static const ns_result_format example_formats[] = {
    {"csv", "predictions.csv", "_confidence,", write_example_csv},
    {"json", "predictions.jsonl", NS_JSON_MARK, write_example_json}};
static const ns_result_kinds examples = {example_formats, NS_COUNT(example_formats), "example",
                                         "csv or json", "predictions.csv and predictions.jsonl"};

static void write_graph_json(FILE *out, const void *graph, bool first NS_UNUSED)
{
    ns_write_graph_json(out, graph);
}

static void write_triples(FILE *out, const void *graph, bool first)
{
    fputs(first ? NS_TRIPLES_HEADER : "", out);
    ns_write_graph_triples(out, graph);
}

static void write_dot(FILE *out, const void *graph, bool first NS_UNUSED)
{
    ns_write_graph_dot(out, graph);
}

static const ns_result_format graph_formats[] = {
    {"json", "graphs.jsonl", NS_JSON_MARK, write_graph_json},
    {"csv", "triples.csv", NS_TRIPLES_HEADER, write_triples},
    {"dot", "graphs.dot", "digraph {\n  label=\"", write_dot}};
static const ns_result_kinds graphs = {graph_formats, NS_COUNT(graph_formats), "image",
                                       "json, csv or dot",
                                       "graphs.jsonl, triples.csv and graphs.dot"};

static ns_status write_example(void *outputs, const ns_prediction *prediction, ns_error *err)
{
    return ns_outputs_write(outputs, prediction, err);
}

static ns_status predict_concepts(const ns_invocation *call, nesy_predictor *predictor,
                                  ns_outputs *outputs, ns_error *err)
{
    ns_inputs *inputs;
    NS_TRY(ns_inputs_open(&inputs, call->operands + 1, call->operand_count - 1,
                          &predictor->concepts.knowledge, &predictor->input, err));
    ns_prediction_sink sink = {write_example, outputs, call->flags[NS_FLAG_PROBABILITIES] != NULL};
    ns_status status = ns_outputs_open(outputs, err);
    if (status == NS_OK)
        status = ns_predict_inputs(predictor, inputs, sink, err);
    ns_inputs_free(inputs);
    return status;
}

static ns_status check_scene_files(const ns_invocation *call, const nesy_predictor *predictor,
                                   ns_error *err)
{
    if (call->flags[NS_FLAG_FEATURES] && call->operand_count > 2)
        return ns_fail(err, NS_BAD_INPUT, "--features belongs to one INPUT, but there are %d",
                       call->operand_count - 1);
    bool images = false;
    for (int i = 1; i < call->operand_count; i++) {
        if (!ns_exists(call->operands[i]))
            return ns_fail(err, NS_BAD_INPUT, "%s: %s", call->operands[i], strerror(errno));
        images |= ns_names_images(call->operands[i]);
    }
    return images ? NS_OK : ns_refuse_detector_keys(predictor, err);
}

typedef struct {
    nesy_config *run;
    nesy_predictor *predictor;
    ns_outputs outputs;
    ns_scene_input input; /* the predictor may be reading ahead in it */
} prediction;

static ns_status predict_file(prediction *p, const char *path, const ns_triplet_choice *choice,
                              ns_error *err)
{
    const ns_scene_input *input = &p->input;
    for (int64_t i = 0; i < input->count; i++) {
        ns_scene_graph graph = {.source = path, .detected = input->detected};
        NS_TRY(ns_scene_input_at(&graph.scene, input, i, p->predictor, err));
        NS_TRY(ns_predict_graph(p->predictor, &graph,
                                i + 1 < input->count ? &input->list[i + 1] : NULL, err));
        ns_status status = ns_choose_triplets(&graph, choice, err);
        if (status == NS_OK)
            status = ns_outputs_write(&p->outputs, &graph, err);
        free(graph.triplets);
        NS_TRY(status);
    }
    return NS_OK;
}

static ns_status predict_graphs(const ns_invocation *call, prediction *p, ns_error *err)
{
    ns_triplet_choice choice = ns_top_triplets(p->predictor, NS_PREDICTED_TRIPLETS);
    NS_TRY(ns_flag_int(call, NS_FLAG_TOP, 1, NS_MAX_TRIPLETS, &choice.top_k, err));
    NS_TRY(ns_flag_share(call, NS_FLAG_THRESHOLD, &choice.min_score, err));
    NS_TRY(check_scene_files(call, p->predictor, err));
    NS_TRY(ns_outputs_open(&p->outputs, err));
    for (int i = 1; i < call->operand_count; i++) {
        ns_scene_input_free(&p->input);
        NS_TRY(ns_scene_input_open(&p->input, p->predictor, call->operands[i],
                                   call->flags[NS_FLAG_FEATURES], err));
        NS_TRY(predict_file(p, call->operands[i], &choice, err));
    }
    ns_detector_log_dropped(p->predictor->detector);
    return NS_OK;
}

static ns_status check_flags(const ns_invocation *call, bool grounding, ns_error *err)
{
    const char *const *flags = call->flags;
    if (grounding && (flags[NS_FLAG_TOP] || flags[NS_FLAG_THRESHOLD] || flags[NS_FLAG_FEATURES]))
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: is a grounding run; --top, --threshold and --features are NeuroRule's",
                       call->operand);
    if (!grounding && flags[NS_FLAG_PROBABILITIES])
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: is a NeuroRule run; --probabilities is for grounding", call->operand);
    return NS_OK;
}

static ns_status predict_all(const ns_invocation *call, prediction *p, ns_error *err)
{
    NS_TRY(ns_take_error(
        nesy_config_load_run(&p->run, call->session, call->operand, call->assignments), err));
    bool grounding = p->run->family == NS_GROUNDING;
    NS_TRY(check_flags(call, grounding, err));
    NS_TRY(ns_outputs_choose(&p->outputs, grounding ? &examples : &graphs, call, err));
    NS_TRY(ns_take_error(nesy_predictor_open(&p->predictor, p->run), err));
    NS_TRY(grounding ? predict_concepts(call, p->predictor, &p->outputs, err)
                     : predict_graphs(call, p, err));
    return ns_outputs_commit(&p->outputs, err);
}

static ns_status predict(const ns_invocation *call, ns_error *err)
{
    prediction p = {0};
    ns_status status = predict_all(call, &p, err);
    nesy_predictor_close(p.predictor);
    ns_scene_input_free(&p.input);
    ns_outputs_close(&p.outputs);
    nesy_config_free(p.run);
    return status;
}

static ns_status run_predict(const ns_invocation *call, ns_error *err)
{
    return ns_on_first_rank(call, predict, err);
}

const ns_command ns_predict_command = {
    .name = "predict",
    .summary = "apply a run's model to new inputs",
    .operand = "RUN INPUT...",
    .flags = NS_BIT(NS_FLAG_OUT) | NS_BIT(NS_FLAG_FORMAT) | NS_BIT(NS_FLAG_TOP) |
             NS_BIT(NS_FLAG_THRESHOLD) | NS_BIT(NS_FLAG_FEATURES) | NS_BIT(NS_FLAG_PROBABILITIES),
    .help =
        "Applies the model in the run folder RUN, and needs nothing of its training data.\n"
        "\n"
        "A grounding run prints each object's concepts with their confidences, and each example's\n"
        "label. An INPUT is a manifest, a picture, a .npy file or a folder. --format is csv or\n"
        "json. --out writes predictions.csv and predictions.jsonl instead. --probabilities\n"
        "adds each concept's whole distribution.\n"
        "\n"
        "A NeuroRule run prints a JSON line with the entities and the 20 best triplets of each\n"
        "image. An INPUT is a COCO file of entities, a file of detections, a picture or a folder.\n"
        "A model without vision finds the entities of pictures with the DETR in the folder that\n"
        "--set detector.weights=FOLDER names. --format is json, csv or dot. --out writes\n"
        "graphs.jsonl, triples.csv and graphs.dot instead.",
    .run = run_predict,
};
