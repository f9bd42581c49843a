#include "api/backdrop.h"
#include "api/photographs.h"
#include "api/predict_graphs.h"
#include "api/scene_input.h"
#include "cli/command.h"
#include "core/file.h"
#include "core/log.h"
#include "core/memory.h"
#include "data/scenes/load.h"
#include "neurorule/inference/ablation.h"
#include "neurorule/model.h"
#include "neurorule/output/reasoning.h"
#include "neurorule/output/reasoning_svg.h"
#include "render/svg.h"

#define USUAL_TRIPLETS 3
#define USUAL_RULES 3

typedef struct {
    const ns_invocation *call;
    const char *input; /* NULL for the run's own data */
    ns_triplet_choice choice;
    int max_rules;
    nesy_config *run;
    nesy_predictor *predictor;
    ns_scenes scenes;
    ns_scene_input new_scenes;
    ns_image image;
    ns_scene_graph graph;
    ns_reasoning reasoning;
} explanation;

static ns_status read_options(explanation *e, ns_error *err)
{
    const char *svg = e->call->flags[NS_FLAG_OUT_SVG], *ending = svg ? strrchr(svg, '.') : NULL;
    if (svg && (!ending || strcasecmp(ending, ".svg") != 0))
        return ns_fail(err, NS_BAD_INPUT, "--out is %s; expected a file that ends in .svg", svg);
    if (svg)
        NS_TRY(ns_check_replaceable(NULL, svg, NS_SVG_MARK, err));
    if (e->call->flags[NS_FLAG_FEATURES] && !e->input)
        return ns_fail(err, NS_BAD_INPUT, "--features needs an INPUT of detections");
    if (!e->call->flags[NS_FLAG_IMAGE] && !e->input)
        return ns_fail(err, NS_BAD_INPUT, "nesy explain needs --image ID, or a picture as INPUT");
    return ns_flag_int(e->call, NS_FLAG_RULES, 0, NS_MAX_RULES, &e->max_rules, err);
}

static ns_status load_own_data(explanation *e, ns_error *err)
{
    NS_TRY(ns_scenes_load(&e->scenes, e->predictor->workspace.config, e->call->world, err));
    if (ns_scene_predictor_accepts(&e->predictor->scenes, &e->scenes, err) != NS_OK)
        return ns_fail(err, NS_BAD_INPUT, "%s: the data does not fit its model: %s",
                       e->call->operand, err->message);
    return NS_OK;
}

static ns_status find_image(explanation *e, ns_error *err)
{
    const char *id = e->call->flags[NS_FLAG_IMAGE];
    if (e->input && e->new_scenes.count == 0)
        return ns_fail(err, NS_BAD_INPUT, "%s has no image", e->input);
    if (!id && e->new_scenes.count != 1)
        return ns_fail(err, NS_BAD_INPUT, "%s has %s; choose one with --image ID", e->input,
                       ns_plural(e->new_scenes.count, "image").text);
    e->graph.detected = e->input
                            ? e->new_scenes.detected
                            : ns_scene_predictor_settings(&e->predictor->scenes)->mode == NS_SGDET;
    ns_suggestion suggestion = {.word = id};
    for (int split = NS_TEST; split >= (e->input ? NS_TEST : NS_TRAIN); split--) {
        e->graph.source = e->input ? e->input : ns_split_names[split];
        for (int64_t i = 0; i < (e->input ? e->new_scenes.count : e->scenes.counts[split]); i++) {
            e->graph.scene = e->input ? e->new_scenes.list[i] : ns_scene_at(&e->scenes, split, i);
            if (!id || strcmp(e->graph.scene.id, id) == 0)
                return e->input ? ns_scene_input_at(&e->graph.scene, &e->new_scenes, i,
                                                    e->predictor, err)
                                : NS_OK;
            ns_suggest(&suggestion, e->graph.scene.id);
        }
    }
    return ns_fail(err, NS_BAD_INPUT, "%s has no image %.200s; did you mean %.200s?",
                   e->input ? e->input : "the run's data", id, suggestion.nearest);
}

static ns_status draw(explanation *e, const char *path, ns_error *err)
{
    NS_TRY(ns_backdrop_read(&e->image, e->predictor, &e->graph.scene, err));
    e->graph.image = e->image.pixels ? &e->image : NULL;
    ns_output output;
    NS_TRY(ns_output_open(&output, path, err));
    ns_write_reasoning_svg(output.stream, &e->reasoning);
    return ns_output_commit(&output, err);
}

static ns_status trace(explanation *e, ns_error *err)
{
    const ns_invocation *call = e->call;
    NS_TRY(read_options(e, err));
    NS_TRY(ns_take_error(
        nesy_config_load_run(&e->run, call->session, call->operand, call->assignments), err));
    NS_TRY(ns_expect_family(call->operand, e->run->family, NS_NEURORULE, "nesy explain", err));
    NS_TRY(ns_predictor_open(&e->predictor, e->run, NS_TO_EXPLAIN, err));
    e->choice = ns_top_triplets(e->predictor, USUAL_TRIPLETS);
    e->choice.pattern = call->flags[NS_FLAG_TRIPLET];
    NS_TRY(ns_flag_int(call, NS_FLAG_TOP, 1, NS_MAX_TRIPLETS, &e->choice.top_k, err));
    if (!e->input || !ns_names_images(e->input))
        NS_TRY(ns_refuse_detector_keys(e->predictor, err));
    NS_TRY(e->input ? ns_scene_input_open(&e->new_scenes, e->predictor, e->input,
                                          call->flags[NS_FLAG_FEATURES], err)
                    : load_own_data(e, err));
    NS_TRY(find_image(e, err));
    ns_detector_log_dropped(e->predictor->detector);
    NS_TRY(ns_predict_graph(e->predictor, &e->graph, NULL, err));
    if (ns_choose_triplets(&e->graph, &e->choice, err) != NS_OK)
        return ns_fail(err, NS_BAD_INPUT, "--triplet: %s", err->message);
    NS_TRY(ns_reasoning_trace(&e->reasoning, &e->graph, &e->predictor->scenes.rule_base,
                              e->max_rules, err));
    ns_triplet_choice predicted =
        ns_top_triplets(e->predictor, NS_MAX(e->choice.top_k, NS_PREDICTED_TRIPLETS));
    ns_ablate_rules(&e->reasoning, &e->predictor->scenes, &predicted);
    if (call->flags[NS_FLAG_OUT_SVG])
        NS_TRY(draw(e, call->flags[NS_FLAG_OUT_SVG], err));
    if (call->flags[NS_FLAG_JSON])
        ns_write_reasoning_json(stdout, &e->reasoning);
    else
        ns_write_reasoning_text(stdout, &e->reasoning);
    return NS_OK;
}

static ns_status explain(const ns_invocation *call, ns_error *err)
{
    explanation e = {.call = call, .input = call->operands[1], .max_rules = USUAL_RULES};
    ns_status status = trace(&e, err);
    ns_reasoning_free(&e.reasoning);
    free(e.graph.triplets);
    free(e.image.pixels);
    ns_scenes_free(&e.scenes);
    ns_scene_input_free(&e.new_scenes);
    nesy_predictor_close(e.predictor);
    nesy_config_free(e.run);
    return status;
}

static ns_status run_explain(const ns_invocation *call, ns_error *err)
{
    return ns_on_first_rank(call, explain, err);
}

const ns_command ns_explain_command = {
    .name = "explain",
    .summary = "show a NeuroRule model's reasoning for one image",
    .operand = "RUN [INPUT]",
    .flags = NS_BIT(NS_FLAG_IMAGE) | NS_BIT(NS_FLAG_TRIPLET) | NS_BIT(NS_FLAG_TOP) |
             NS_BIT(NS_FLAG_RULES) | NS_BIT(NS_FLAG_FEATURES) | NS_BIT(NS_FLAG_OUT_SVG),
    .help =
        "Splits the logits of an image's 3 best triplets into their 3 strongest rules, the other\n"
        "rules, class priors and perception, and says what would be predicted without each rule.\n"
        "The image is from the data of the run folder RUN, or from INPUT, a file of new scenes.\n"
        "INPUT may also be a picture, for a model with vision or with --set "
        "detector.weights=FOLDER.\n"
        "--out draws over the image's picture, if there is one.",
    .run = run_explain,
};
