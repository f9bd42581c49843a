/* What a NeuroRule model makes of new scenes. */
#include <errno.h>

#include "cli/predict.h"
#include "cli/scene_input.h"
#include "core/memory.h"
#include "neurorule/output/graphs.h"

#define USUAL_TRIPLETS 20

static void write_json(FILE *out, const void *graph, bool first NS_UNUSED)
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

static const ns_result_format formats[] = {
    {"json", "graphs.jsonl", NS_JSON_MARK, write_json},
    {"csv", "triples.csv", NS_TRIPLES_HEADER, write_triples},
    {"dot", "graphs.dot", "digraph {\n  label=\"", write_dot}};
static const ns_result_kinds kinds = {formats, NS_COUNT(formats), "image", "json, csv or dot",
                                      "graphs.jsonl, triples.csv and graphs.dot"};

typedef struct {
    ns_outputs *outputs;
    ns_triplet_choice choice;
    ns_scene_run run;
    ns_scene_input input;
} prediction;

static ns_status check_inputs(const ns_invocation *call, ns_error *err)
{
    if (call->flags[NS_FLAG_FEATURES] && call->operand_count > 2)
        return ns_fail(err, NS_BAD_INPUT, "--features belongs to one INPUT, but there are %d",
                       call->operand_count - 1);
    for (int i = 1; i < call->operand_count; i++) {
        if (!ns_exists(call->operands[i]))
            return ns_fail(err, NS_BAD_INPUT, "%s: %s", call->operands[i], strerror(errno));
    }
    return NS_OK;
}

static ns_status predict_file(prediction *p, const char *path, ns_error *err)
{
    ns_scene_input *input = &p->input;
    ns_scene_input_free(input);
    NS_TRY(ns_scene_input_open(input, &p->run, path, err));
    for (int64_t i = 0; i < input->count; i++) {
        ns_scene_graph graph = {
            .source = path, .scene = ns_scene_input_at(input, i), .detected = input->detected};
        ns_scene next = ns_scene_input_at(input, NS_MIN(i + 1, input->count - 1));
        NS_TRY(ns_scene_run_read(&p->run, &graph, i + 1 < input->count ? &next : NULL, err));
        ns_status status = ns_choose_triplets(&graph, &p->choice, err);
        if (status == NS_OK)
            status = ns_outputs_write(p->outputs, &graph, err);
        free(graph.triplets);
        NS_TRY(status);
    }
    return NS_OK;
}

static ns_status predict_all(prediction *p, const ns_invocation *call, ns_error *err)
{
    NS_TRY(ns_outputs_choose(p->outputs, &kinds, call, err));
    NS_TRY(ns_scene_run_open(&p->run, call, "predict", false, err));
    NS_TRY(ns_scene_run_choice(&p->run, USUAL_TRIPLETS, &p->choice, err));
    NS_TRY(check_inputs(call, err));
    NS_TRY(ns_outputs_open(p->outputs, err));
    for (int i = 1; i < call->operand_count; i++)
        NS_TRY(predict_file(p, call->operands[i], err));
    return NS_OK;
}

ns_status ns_predict_scenes(const ns_invocation *call, ns_outputs *outputs, ns_error *err)
{
    prediction p = {.outputs = outputs};
    ns_status status = predict_all(&p, call, err);
    ns_scene_run_close(&p.run);
    ns_scene_input_free(&p.input);
    return status;
}
