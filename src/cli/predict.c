#include "cli/predict.h"

static ns_status predict(const ns_invocation *call, ns_error *err)
{
    ns_workspace workspace;
    ns_outputs outputs = {0};
    ns_status status = ns_workspace_of_run(&workspace, call, call->operand, NS_TO_PREDICT, err);
    if (status == NS_OK && workspace.family != &ns_grounding_family &&
        call->flags[NS_FLAG_PROBABILITIES])
        status = ns_fail(err, NS_BAD_INPUT,
                         "%s: is a NeuroRule run; --probabilities is for grounding", call->operand);
    if (status == NS_OK)
        status = workspace.family == &ns_grounding_family
                     ? ns_predict_concepts(&workspace, &outputs, err)
                     : ns_predict_scenes(call, &outputs, err);
    if (status == NS_OK)
        status = ns_outputs_commit(&outputs, err);
    ns_outputs_close(&outputs);
    ns_workspace_free(&workspace);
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
    .flags = 1U << NS_FLAG_OUT | 1U << NS_FLAG_FORMAT | 1U << NS_FLAG_TOP |
             1U << NS_FLAG_THRESHOLD | 1U << NS_FLAG_FEATURES | 1U << NS_FLAG_PROBABILITIES,
    .help =
        "Applies the model in the run folder RUN, and needs nothing of its training data.\n"
        "\n"
        "A grounding run prints each object's concepts with their confidences, and each example's\n"
        "label. An INPUT is a manifest, a picture, a .npy file or a folder. --format is csv or\n"
        "json. --out writes predictions.csv and predictions.jsonl instead. --probabilities\n"
        "adds each concept's whole distribution.\n"
        "\n"
        "A NeuroRule run prints a JSON line with the entities and the 20 best triplets of each\n"
        "image. An INPUT is a COCO file of entities or a file of detections; for a model with\n"
        "vision also a picture or a folder, whose entities get masks. --format is json, csv or\n"
        "dot. --out writes graphs.jsonl, triples.csv and graphs.dot instead.",
    .run = run_predict,
};
