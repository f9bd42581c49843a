#include "cli/scene_input.h"
#include "core/file.h"
#include "core/log.h"
#include "core/memory.h"
#include "data/scenes/load.h"
#include "io/images/image_file.h"
#include "neurorule/model.h"
#include "neurorule/output/reasoning.h"
#include "render/svg.h"

#define USUAL_TRIPLETS 3
#define USUAL_RULES 3

typedef struct {
    const ns_invocation *call;
    const char *input; /* NULL for the run's own data */
    ns_triplet_choice choice;
    int max_rules;
    ns_scene_run run;
    ns_scenes scenes;
    ns_scene_input news;
    ns_image image;
    ns_scene_graph graph;
    ns_reasoning reasoning;
} inquiry;

static ns_status read_options(inquiry *q, ns_error *err)
{
    const char *svg = q->call->flags[NS_FLAG_OUT_SVG], *ending = svg ? strrchr(svg, '.') : NULL;
    if (svg && (!ending || strcasecmp(ending, ".svg") != 0))
        return ns_fail(err, NS_BAD_INPUT, "--out is %s; expected a file that ends in .svg", svg);
    if (svg)
        NS_TRY(ns_check_replaceable(NULL, svg, NS_SVG_MARK, err));
    if (q->call->flags[NS_FLAG_FEATURES] && !q->input)
        return ns_fail(err, NS_BAD_INPUT, "--features needs an INPUT of detections");
    if (!q->call->flags[NS_FLAG_IMAGE] && !q->input)
        return ns_fail(err, NS_BAD_INPUT, "nesy explain needs --image ID, or a picture as INPUT");
    return ns_flag_int(q->call, NS_FLAG_RULES, 0, NS_MAX_RULES, &q->max_rules, err);
}

static ns_status load_own_data(inquiry *q, ns_error *err)
{
    NS_TRY(ns_scenes_load(&q->scenes, q->run.workspace.config, q->call->world, err));
    if (ns_scene_predictor_accepts(&q->run.predictor, &q->scenes, err) != NS_OK)
        return ns_fail(err, NS_BAD_INPUT, "%s: the data does not fit its model: %s",
                       q->call->operand, err->message);
    return NS_OK;
}

static ns_status find_image(inquiry *q, ns_error *err)
{
    const char *id = q->call->flags[NS_FLAG_IMAGE];
    if (q->input && q->news.count == 0)
        return ns_fail(err, NS_BAD_INPUT, "%s has no image", q->input);
    if (!id && q->news.count != 1)
        return ns_fail(err, NS_BAD_INPUT, "%s has %s; choose one with --image ID", q->input,
                       ns_plural(q->news.count, "image").text);
    q->graph.detected =
        q->input ? q->news.detected : ns_task_uses_detections(q->run.workspace.config);
    ns_suggestion suggestion = {.word = id};
    for (int split = NS_TEST; split >= (q->input ? NS_TEST : NS_TRAIN); split--) {
        q->graph.source = q->input ? q->input : ns_split_names[split];
        for (int64_t i = 0; i < (q->input ? q->news.count : q->scenes.counts[split]); i++) {
            q->graph.scene =
                q->input ? ns_scene_input_at(&q->news, i) : ns_scene_at(&q->scenes, split, i);
            if (!id || strcmp(q->graph.scene.id, id) == 0)
                return NS_OK;
            ns_suggest(&suggestion, q->graph.scene.id);
        }
    }
    return ns_fail(err, NS_BAD_INPUT, "%s has no image %.200s; did you mean %.200s?",
                   q->input ? q->input : "the run's data", id, suggestion.nearest);
}

static ns_status draw(inquiry *q, const char *path, ns_error *err)
{
    if (ns_scene_predictor_has_vision(&q->run.predictor)) {
        NS_TRY(ns_image_read(&q->image, q->graph.scene.image, false, err));
        ns_image_apply_levels(&q->image,
                              ns_scene_predictor_model(&q->run.predictor)->extractor->levels);
        q->graph.image = &q->image;
    }
    ns_output output;
    NS_TRY(ns_output_open(&output, path, err));
    ns_write_reasoning_svg(output.stream, &q->reasoning);
    return ns_output_commit(&output, err);
}

static ns_status inquire(inquiry *q, ns_error *err)
{
    const ns_invocation *call = q->call;
    NS_TRY(read_options(q, err));
    NS_TRY(ns_scene_run_open(&q->run, call, "explain", false, err));
    NS_TRY(ns_scene_run_choice(&q->run, USUAL_TRIPLETS, &q->choice, err));
    NS_TRY(q->input ? ns_scene_input_open(&q->news, &q->run, q->input, err)
                    : load_own_data(q, err));
    NS_TRY(find_image(q, err));
    NS_TRY(ns_scene_run_read(&q->run, &q->graph, NULL, err));
    if (ns_choose_triplets(&q->graph, &q->choice, err) != NS_OK)
        return ns_fail(err, NS_BAD_INPUT, "--triplet: %s", err->message);
    NS_TRY(ns_reasoning_trace(&q->reasoning, &q->graph, &q->run.predictor.book, q->max_rules, err));
    if (call->flags[NS_FLAG_OUT_SVG])
        NS_TRY(draw(q, call->flags[NS_FLAG_OUT_SVG], err));
    if (call->flags[NS_FLAG_JSON])
        ns_write_reasoning_json(stdout, &q->reasoning);
    else
        ns_write_reasoning_text(stdout, &q->reasoning);
    return NS_OK;
}

static ns_status explain(const ns_invocation *call, ns_error *err)
{
    inquiry q = {.call = call, .input = call->operands[1], .max_rules = USUAL_RULES};
    ns_status status = inquire(&q, err);
    ns_reasoning_free(&q.reasoning);
    free(q.graph.triplets);
    free(q.image.pixels);
    ns_scenes_free(&q.scenes);
    ns_scene_input_free(&q.news);
    ns_scene_run_close(&q.run);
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
    .flags = 1U << NS_FLAG_IMAGE | 1U << NS_FLAG_TRIPLET | 1U << NS_FLAG_TOP | 1U << NS_FLAG_RULES |
             1U << NS_FLAG_FEATURES | 1U << NS_FLAG_OUT_SVG,
    .help =
        "Splits the logits of an image's 3 best triplets into their 3 strongest rules, the other\n"
        "rules, perception and biases, with each atom's truth value and the entities on the way.\n"
        "The image is from the data of the run folder RUN, or from INPUT, a file of new scenes.\n"
        "For a model with vision INPUT may be a picture, and --out draws over it.",
    .run = run_explain,
};
