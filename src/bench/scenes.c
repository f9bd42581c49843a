#include "bench/bench.h"
#include "core/memory.h"
#include "neurorule/vision/settings.h"
#include "selftest/mask_problem.h"
#include "selftest/rule_problem.h"

/* About PSG's. */
#define MASK_CLASSES 133
#define MASKS 12
#define MASK_STEPS 3

#define MAX_PAIRS 65536

typedef struct {
    ns_rule_problem *problem;
    bool soft;
    ns_tape_mode mode;
} rule_pass;

static void run_rules(void *work)
{
    const rule_pass *pass = work;
    ns_rule_problem *problem = pass->problem;
    ns_tape_restart(&problem->tape, pass->mode);
    ns_tensor *logits = ns_rule_problem_run(problem, pass->soft, false);
    if (pass->mode == NS_TAPE_TRAIN)
        ns_relation_loss(&problem->tape, logits, problem->targets);
    ns_tape_backward(&problem->tape);
}

/* Every rank runs a scene of its own. */
static ns_status time_rules(ns_bench *b, bool soft, ns_tape_mode mode, double *milliseconds,
                            ns_error *err)
{
    int32_t entities = (int32_t)ns_config_int(b->config, "bench.entities");
    int64_t steps = ns_config_int(b->config, "bench.steps");
    ns_rule_problem_size size = {.predicates = 50,
                                 .classes = 150,
                                 .rules = NS_MAX_RULES,
                                 .scenes = 1,
                                 .entities = &entities,
                                 .temperature = 0.1f,
                                 .pairs_per_entity =
                                     (int)ns_config_int(b->config, "bench.pairs_per_entity")};
    size.conditions = size.pairs_per_entity > 0;
    int partners = size.conditions ? NS_MIN(2 * size.pairs_per_entity, entities) : entities;
    if (entities * partners > MAX_PAIRS)
        return ns_config_fail(b->config, "bench.entities", err,
                              "makes over %d pairs; lower it, or set bench.pairs_per_entity",
                              MAX_PAIRS);
    ns_rule_problem *problem = ns_rule_problem_new(b->context.backend, size, &b->random);
    double seconds = ns_time_passes(&b->clock, run_rules, &(rule_pass){problem, soft, mode}, steps);
    ns_rule_problem_free(problem);
    *milliseconds = 1e3 * seconds;
    return NS_OK;
}

ns_status ns_time_rule_step(ns_bench *b, double *milliseconds, ns_error *err)
{
    return time_rules(b, true, NS_TAPE_TRAIN, milliseconds, err);
}

ns_status ns_time_soft_rules(ns_bench *b, double *milliseconds, ns_error *err)
{
    return time_rules(b, true, NS_TAPE_INFER, milliseconds, err);
}

ns_status ns_time_hard_rules(ns_bench *b, double *milliseconds, ns_error *err)
{
    return time_rules(b, false, NS_TAPE_INFER, milliseconds, err);
}

static ns_status mask_sizes(const ns_bench *b, ns_mask2former_sizes *model,
                            ns_mask_problem_size *size, ns_error *err)
{
    ns_vision_settings vision = ns_vision_settings_from(b->config);
    NS_TRY(ns_comm_agree(b->context.host, ns_mask2former_sizes_from(model, b->config, err), err));
    model->classes = MASK_CLASSES;
    int side = (int)ns_config_int(b->config, "bench.side");
    *size = (ns_mask_problem_size){(int)ns_config_int(b->config, "bench.pictures"),
                                   NS_MIN(MASKS, model->queries),
                                   vision.points,
                                   {side, side},
                                   vision.recompute};
    return NS_OK;
}

static void run_masks(void *problem)
{
    ns_mask_problem_step(problem);
}

ns_status ns_time_mask2former(ns_bench *b, double *images_per_s, ns_error *err)
{
    ns_mask2former_sizes model;
    ns_mask_problem_size size;
    NS_TRY(mask_sizes(b, &model, &size, err));
    ns_mask_problem *problem = ns_mask_problem_new(b->context.backend, model, size, &b->random);
    double seconds = ns_time_passes(&b->clock, run_masks, problem, MASK_STEPS);
    *images_per_s = size.images * b->context.host->size / seconds;
    ns_mask_problem_free(problem);
    return NS_OK;
}

ns_status ns_json_scene_sizes(ns_json *json, const ns_bench *b, ns_error *err)
{
    ns_mask2former_sizes model;
    ns_mask_problem_size size;
    NS_TRY(mask_sizes(b, &model, &size, err));
    ns_json_int(json, "entities", ns_config_int(b->config, "bench.entities"));
    ns_json_int(json, "pairs_per_entity", ns_config_int(b->config, "bench.pairs_per_entity"));
    ns_json_object(json, "vision");
    ns_json_int(json, "pictures", size.images);
    ns_json_int(json, "side", size.size.height);
    ns_json_int(json, "masks", size.masks);
    ns_json_int(json, "points", size.points);
    ns_json_int(json, "classes", model.classes);
    ns_json_int(json, "patch", model.swin.patch);
    ns_json_int(json, "swin_width", model.swin.width);
    ns_json_int(json, "window", model.swin.window);
    ns_json_ints(json, "depths", model.swin.depths, NS_STAGES);
    ns_json_ints(json, "swin_heads", model.swin.heads, NS_STAGES);
    ns_json_int(json, "width", model.width);
    ns_json_int(json, "heads", model.heads);
    ns_json_int(json, "queries", model.queries);
    ns_json_int(json, "pixel_layers", model.pixel_decoder.layers);
    ns_json_int(json, "pixel_mlp", model.pixel_decoder.mlp);
    ns_json_int(json, "query_layers", model.decoder.layers);
    ns_json_int(json, "query_mlp", model.decoder.mlp);
    ns_json_end_object(json);
    return NS_OK;
}
